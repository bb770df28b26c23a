"""The JSON report, which is also the baseline's format."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from pytest_t2sql.core.errors import FileError, Problem
from pytest_t2sql.core.files import read_text
from pytest_t2sql.core.verdict import Outcome, Verdict
from pytest_t2sql.reports import figures
from pytest_t2sql.reports.results import RunResult, SuiteResult

VERSION = 1
Baseline = Mapping[str, Sequence[Verdict]]
"""An earlier run's verdicts, by the path of their suite."""


def render(run: RunResult) -> str:
    report = {
        "version": VERSION,
        "passed": run.passed,
        "problems": list(run.problems),
        "suites": [_suite(suite) for suite in run.suites],
    }
    return json.dumps(report, indent=1, allow_nan=False) + "\n"


def read_baseline(path: Path) -> Baseline:
    def broken(message: str, line: int | None = None) -> FileError:
        fix = "Write a new one with --t2sql-report=FILE.json."
        return FileError([Problem(str(path), line, f"{message} {fix}")])

    try:
        report = json.loads(read_text(path, max_mb=2048))
        if report["version"] != VERSION:
            raise broken(f"this report has format {report['version']!r}; this release reads 1.")
        return {
            suite["path"]: [_verdict(item, suite["path"]) for item in suite["items"]]
            for suite in report["suites"]
        }
    except json.JSONDecodeError as error:
        raise broken(f"this is not JSON: {error.msg}.", error.lineno) from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise broken("this is not a pytest-t2sql report.") from None


def verdicts_of(baseline: Baseline, path: str) -> Sequence[Verdict]:
    """A suite that has moved, or is run from another root folder, is found by its file name."""
    if path in baseline:
        return baseline[path]
    alike = [other for other in baseline if PurePosixPath(other).name == PurePosixPath(path).name]
    return baseline[alike[0]] if len(alike) == 1 else ()


def _suite(suite: SuiteResult) -> dict[str, Any]:
    graphs = figures.graphs_before_and_after(suite.verdicts)
    return {
        "path": suite.path,
        "passed": suite.passed,
        "sample": suite.sample and asdict(suite.sample),
        "notes": list(suite.notes),
        "metrics": {name: each.value for name, each in suite.measures.items()},
        "intervals": {name: m.interval for name, m in suite.measures.items() if m.interval},
        "gates": [asdict(gate) for gate in suite.gates],
        "roles": suite.outcomes_by_role(),
        "joins": [asdict(group) for group in figures.accuracy_by_joins(suite.verdicts)],
        "join_graphs": graphs and {"before": asdict(graphs[0]), "after": asdict(graphs[1])},
        "usage": asdict(figures.usage(suite.verdicts)),
        "flipping": [f"{suite.path}::{id_}" for id_ in figures.flipping(suite.verdicts)],
        "baseline": _changes(suite),
        "items": [v.to_dict() | {"id": f"{suite.path}::{v.id}"} for v in suite.verdicts],
    }


def _changes(suite: SuiteResult) -> dict[str, Any] | None:
    changes = suite.changes
    if changes is None:
        return None
    flips = {
        name: [
            {
                "id": f"{suite.path}::{after.id}",
                "before": {"outcome": before.outcome, "predicted": before.predicted},
                "after": {"outcome": after.outcome, "predicted": after.predicted},
            }
            for before, after in pairs
        ]
        for name, pairs in (("broke", changes.broke), ("fixed", changes.fixed))
    }
    counts = {"added": changes.added, "removed": changes.removed, "changed": changes.changed}
    return {"compared": len(changes.compared), **counts, **flips}


def _verdict(item: dict[str, Any], path: str) -> Verdict:
    verdict = Verdict.from_dict(item | {"id": item["id"].removeprefix(f"{path}::")})
    if verdict.outcome not in get_args(Outcome):
        raise ValueError(verdict.outcome)
    return verdict
