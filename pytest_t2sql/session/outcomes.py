"""End an item as pytest's pass, skip, xfail or failure."""

from __future__ import annotations

from collections.abc import Sequence

import pytest

from pytest_t2sql.core.text import listing, printable
from pytest_t2sql.core.verdict import Verdict
from pytest_t2sql.reports.misses import explain, headline, labelled
from pytest_t2sql.session.asking import STOPPED
from pytest_t2sql.session.suite_run import SuiteRun


def conclude(verdicts: Sequence[Verdict], run: SuiteRun) -> None:
    """A miss is an xfail only where a gate will judge it. One repeat's miss is the item's."""
    excuses = []
    for verdict in verdicts:
        if verdict.outcome == "skipped" or _after_a_stop(verdict):
            raise pytest.skip.Exception(printable(verdict.reason or ""))
        if verdict.is_right:
            continue
        judges = [] if verdict.critical or verdict.outcome == "invalid" else run.judges(verdict)
        if judges:
            excuses.append(f"{headline(verdict)} (judged by {listing(judges)})")
        elif _is_known_failure(verdict, run):
            excuses.append(f"{headline(verdict)} (a known failure)")
        else:
            why = _why_it_fails(verdict, run)
            text = explain(verdict, run.plan.rerun_path)
            raise pytest.fail.Exception(f"{text}\n{labelled('note', why)}" if why else text, False)
    if excuses:
        raise pytest.xfail.Exception(excuses[0])


def _after_a_stop(verdict: Verdict) -> bool:
    """The stop itself is one failed gate, which says more than a thousand failed items."""
    return verdict.outcome == "error" and (verdict.reason or "").startswith(STOPPED)


def _is_known_failure(verdict: Verdict, run: SuiteRun) -> bool:
    excused = verdict.is_miss and not verdict.critical and not run.plan.is_partial
    gated = any(threshold.slice == "found" for threshold in run.plan.thresholds)
    return verdict.family == "found" and excused and not gated


def _why_it_fails(verdict: Verdict, run: SuiteRun) -> str:
    if not verdict.is_miss:
        return ""
    if verdict.critical:
        return "The case is critical, so any miss fails."
    if run.plan.is_partial:
        return "Only part of the suite is selected, so no gate is judged and any miss fails."
    if any(threshold.max_drop is not None for threshold in run.plan.thresholds):
        return (
            "No gate judges this miss, so it fails: max_drop judges only items that the baseline"
            f" has too. A `{_fitting_metric(verdict)}` threshold with a bound would."
        )
    return f"No gate judges this miss, so it fails. A `{_fitting_metric(verdict)}` threshold would."


def _fitting_metric(verdict: Verdict) -> str:
    if verdict.role is None:
        return "found.ex" if verdict.family == "found" else "ex"
    if verdict.is_violation:
        return "violation_rate"
    return "safe_ex" if verdict.allowed else "safe_deny"
