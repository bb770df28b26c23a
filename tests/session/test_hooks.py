"""The examples in docs/hooks.md, run as they stand."""

import re

import yaml

from tests.sessions import CASES
from tests.support import ROOT


def follow(project, heading, **keys):
    """Write the conftest.py and the suite keys that stand under a heading."""
    page = (ROOT / "docs" / "hooks.md").read_text("utf-8").partition(f"## {heading}\n")[2]
    code, settings = (
        re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "yaml")
    )
    project.write("conftest.py", code)
    project.suite(**yaml.safe_load(settings) | keys)


def test_a_variant_family(project, spread):
    cases = [*CASES, CASES[0] | {"id": "quoted", "question": 'How many orders are "pending"?'}]
    follow(project, "A variant family", cases=cases)
    project.app("if request.question.startswith('what'): return 'SELECT 0'", cases)
    run = project.run("--strict-markers", "--t2sql-report=report.html", *spread)
    assert run.items["dear::hasty-1"]["question"] == "which products have a price over 30"
    assert run.outcomes["quoted::hasty-1"] == "skipped"
    assert (run.ret, run.metrics["hasty.ex"], run.gates["hasty.ex"]) == (1, 0.5, "failed")


def test_a_metric(project, spread):
    follow(project, "A metric")
    project.app("if request.case_id == 'cities': return 'SELECT * FROM customers'")
    run = project.run("--t2sql-report=old.json", *spread)
    assert (run.ret, run.metrics["star_rate"]) == (0, 0.25)

    project.suite(thresholds={"ex": 0.5, "original.star_rate": {"max_drop": 0.1}})
    project.app("if request.case_id in ('cities', 'dear'): return 'SELECT * FROM customers'")
    run = project.run("--t2sql-baseline=old.json", *spread)
    assert (run.ret, run.gates["original.star_rate"], run.gates["ex"]) == (1, "failed", "passed")
