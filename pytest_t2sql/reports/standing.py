"""Say how a run stands, so that only a whole run that met its thresholds looks green."""

from __future__ import annotations

from pytest_t2sql.core.text import count, listing
from pytest_t2sql.reports.results import RunResult, Standing, SuiteResult, is_unchecked

TITLES: dict[Standing, str] = {
    "failed": "Failed",
    "incomplete": "Incomplete",
    "sample": "Sample only",
    "passed": "Passed",
}


def of_run(run: RunResult) -> str:
    """One or two sentences to stand beside the title."""
    if run.problems:
        return "The run is broken or ended early, so it proves nothing."
    if not run.suites:
        return "No suite ran."
    if len(run.suites) == 1:
        return of_suite(run.suites[0])
    standings = [suite.status for suite in run.suites]
    verbs = {"failed": "failed", "incomplete": "not fully checked", "sample": "passed on a sample"}
    parts = [f"{n} {verbs.get(each, each)}" for each in TITLES if (n := standings.count(each))]
    return f"Of {count(len(standings), 'suite')}, {listing(parts)}."


def of_suite(suite: SuiteResult) -> str:
    gates = count(len(suite.gates), "gate")
    parts = []
    if failed := sum(gate.status == "failed" for gate in suite.gates):
        parts.append(f"{failed} of {gates} failed.")
    if suite.failed:
        parts.append(f"{count(len(suite.failed), 'item')} failed outright.")
    if unchecked := sum(map(is_unchecked, suite.gates)):
        parts.append(f"{unchecked} of {gates} went unchecked.")
    if not parts:
        parts.append(f"{len(suite.gates)} of {gates} passed.")
    if suite.sample:
        parts.append(f"This is a sample: {suite.sample.cases:,} of {suite.sample.of:,} cases.")
    return " ".join(parts)
