"""Read `thresholds`. A bound that could only be a slip is refused, since it might never fail."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pytest_t2sql.core.settings import Threshold
from pytest_t2sql.scoring.metrics import METRICS, Formula, Metric
from pytest_t2sql.suite.entries import Entry
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.shapes import BOUNDS, NUMBER
from pytest_t2sql.suite.slices import Slices
from pytest_t2sql.suite.validation import read, unknown

_LIMITS = ("min", "max", "max_drop")


def read_thresholds(
    section: Entry, added: Mapping[str, Metric], slices: Slices, problems: Problems
) -> tuple[Threshold, ...]:
    if not isinstance(section.value, dict | None):
        problems.add(section, "`thresholds` must map metrics to bounds, as in `ex: 0.8`.")
    formulas = {name: metric.formula for name, metric in added.items()} | dict(METRICS)
    thresholds = []
    for key, entry in section.items():
        slice_, dot, metric = key.rpartition(".")
        if dot and (message := slices.why_not_slice(slice_)):
            problems.add(entry, message)
        if metric not in formulas:
            problems.add(entry, unknown("metric", metric, formulas))
        elif (bounds := _bounds(entry, formulas[metric], problems)) is not None:
            for fault in _faults(bounds, formulas[metric]):
                problems.add(entry, f"{entry.label}: {fault}")
            thresholds.append(Threshold(metric=metric, slice=slice_, **bounds))
    return tuple(thresholds)


def _bounds(entry: Entry, formula: Formula, problems: Problems) -> dict[str, float] | None:
    if isinstance(entry.value, dict):
        bounds: dict[str, float] | None = read(entry, BOUNDS, problems)
        return bounds
    if isinstance(entry.value, str) and entry.value.endswith("%"):
        problems.add(entry, f"{entry.label} is a percentage. Write a share, such as 0.8 for 80%.")
        return None
    number = read(entry, NUMBER, problems)
    return None if number is None else {"min" if formula.good == "high" else "max": number}


def _faults(bounds: Mapping[str, float], formula: Formula) -> Iterator[str]:
    limits = {key: bounds[key] for key in _LIMITS if key in bounds}
    if not limits:
        yield "there is no bound. Add `min`, `max` or `max_drop`."
    for key, value in limits.items():
        if formula.is_share and not 0 <= value <= 1:
            fix = f" For {value:g}%, write {value / 100:g}." if 1 < value <= 100 else ""
            yield f"{formula.name} lies between 0 and 1, so {value:g} cannot be a bound.{fix}"
        elif value < 0 and (key == "max_drop" or formula.name in METRICS):
            yield f"`{key}` cannot be negative. Write 0 or more."
    if "min" in limits and "max" in limits and limits["min"] > limits["max"]:
        yield "`min` is above `max`, so nothing can pass. Swap them."
    if "confidence" in bounds and not formula.takes_confidence:
        yield f"{formula.name} takes no `confidence`, since every single one counts. Remove it."
    elif "confidence" in bounds and limits and "max_drop" not in limits:
        yield "`confidence` applies only to `max_drop`. Add that, or remove `confidence`."
