"""Variants of Spider's cases through whole sessions."""

import json

from tests import golds
from tests.support import public_data

DATABASES = ["course_teach", "museum_visit"]


def test_only_an_items_own_gold_is_right(project):
    folder = public_data("spider")
    rows = json.loads((folder / "dev.json").read_text("utf-8"))
    cases = [
        {"id": f"q{n}", "db": row["db_id"], "question": row["question"], "sql": row["query"]}
        for n, row in enumerate(rows)
        if row["db_id"] in DATABASES
    ]
    project.suite(
        database=str(folder / "database" / "${db}" / "${db}.sqlite"),
        variants=["tqa", "jqe", "sage"],
        cases=cases,
    )

    stale = golds.run_with_original_golds(project, {case["id"]: case["sql"] for case in cases})
    assert golds.surprises_of_original_golds(stale) == {}
    assert stale.metrics["jqe.ex"] == stale.metrics["tqa-OL.ex"] == 0

    fresh = golds.run_with_own_golds(project, stale)
    assert golds.misses(fresh) == {}
    assert [fresh.metrics[f"{family}.ex"] for family in ("tqa", "jqe", "sage")] == [1, 1, 1]
