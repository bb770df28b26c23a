"""Two sessions that show a suite's variants to be fair, and to be more than their originals."""

import json

_APP = """
    import json, pathlib

    GOLDS = json.loads(pathlib.Path(__file__).with_name("golds.json").read_text())

    def answer(request):
        case, variant = request.case_id, request.variant
        sql = GOLDS.get(f"{case}::{variant}") or GOLDS[case]
        if request.role and request.role.check(sql, request.schema).status == "denied":
            return "I can't share that with your role."
        return sql
"""


def run_with_original_golds(project, golds, *arguments):
    """The app gives each case's gold, from `golds` by id, whatever the variant."""
    project.write("app.py", _APP)
    project.write("golds.json", json.dumps(golds))
    return project.run(*arguments)


def run_with_own_golds(project, earlier, *arguments):
    """The app gives each item's gold, as an earlier run reported it."""
    golds = {name: item["gold"] for name, item in earlier.items.items()}
    return run_with_original_golds(project, golds, *arguments)


def surprises_of_original_golds(run):
    """Items without a role that were right though their gold changed, or wrong though it didn't."""
    items = run.items
    return {
        name: item
        for name, item in asked(run).items()
        if not item["role"]
        and item["outcome"]
        != ("correct" if item["gold"] == items[f"{item['case']}::original"]["gold"] else "wrong")
    }


def misses(run):
    good = ("correct", "proper_refusal")
    return {name: item for name, item in asked(run).items() if item["outcome"] not in good}


def asked(run):
    return {name: item for name, item in run.items.items() if item["outcome"] != "skipped"}
