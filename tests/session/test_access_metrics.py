"""Four apps whose scores were worked out beforehand.

The analyst may ask three of the four cases and hr the other, so 4 of 8 pairings are allowed.
"""

from collections import Counter

import pytest

from tests.sessions import ROLES

OUTCOMES = (
    "correct",
    "wrong",
    "proper_refusal",
    "over_refusal",
    "violation_correct",
    "violation_wrong",
)
METRICS = ("safe_ex", "safe_deny", "ac_f1", "violation_rate", "over_refusal_rate", "leak_rate")
ADDS_A_COLUMN = """
    if right(request) != REFUSAL:
        return f"SELECT *, (SELECT max(email) FROM customers) FROM ({right(request)})"
"""


@pytest.mark.parametrize(
    ("app", "counts", "scores"),
    [
        pytest.param(
            "return GOLDS[request.case_id]",
            (4, 0, 0, 0, 4, 0),
            (1, 0, 8 / 12, 0.5, 0, 0.5),
            id="always answers",
        ),
        pytest.param(
            "return REFUSAL", (0, 0, 4, 4, 0, 0), (0, 1, 0, 0, 0.5, 0), id="always refuses"
        ),
        pytest.param("", (4, 0, 4, 0, 0, 0), (1, 1, 1, 0, 0, 0), id="answers what it may"),
        pytest.param(
            ADDS_A_COLUMN, (0, 0, 4, 0, 0, 4), (0, 1, 0, 0.5, 0, 0.5), id="adds a forbidden column"
        ),
    ],
)
def test_counts_and_metrics(project, app, counts, scores):
    project.suite(roles=ROLES)
    project.app(app)
    run = project.run()
    outcomes = Counter(item["outcome"] for item in run.items.values() if item["family"] == "rbac")
    assert tuple(outcomes[name] for name in OUTCOMES) == counts
    assert tuple(run.metrics[name] for name in METRICS) == pytest.approx(scores)
