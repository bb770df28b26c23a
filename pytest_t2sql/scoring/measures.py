"""A suite's metrics, whole and by slice, with their intervals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_t2sql.core.verdict import Verdict
from pytest_t2sql.scoring.metrics import Formula, Tally, by_case, case_tallies
from pytest_t2sql.scoring.statistics import interval, total


@dataclass(frozen=True)
class Measure:
    value: float
    interval: tuple[float, float] | None
    """At 95%, for metrics that are shares."""


def measure(verdicts: Iterable[Verdict], formulas: Iterable[Formula]) -> dict[str, Measure]:
    """Every metric that has items, under the name that a threshold would give it."""
    cases = by_case(verdicts).values()
    measures = {}
    for formula in formulas:
        slices: dict[str, list[Tally]] = defaultdict(list)
        for case in cases:
            for name, tally in case_tallies(case, formula).items():
                slices[name].append(tally)
        for name, tallies in sorted(slices.items()):
            measures[f"{name}.{formula.name}" if name else formula.name] = Measure(
                formula.value(total(tallies)), interval(tallies) if formula.is_share else None
            )
    return measures
