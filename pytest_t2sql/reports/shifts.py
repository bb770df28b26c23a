"""How the main metrics moved since a baseline, on the items that both runs asked."""

from __future__ import annotations

from dataclasses import dataclass

from pytest_t2sql.core.settings import Threshold
from pytest_t2sql.scoring.baseline import Changes
from pytest_t2sql.scoring.gates import judge_gate
from pytest_t2sql.scoring.metrics import METRICS

_SHOWN = ("ex", "exp", "exr", "retention", "safe_ex", "safe_deny", "violation_rate")


@dataclass(frozen=True)
class Shift:
    name: str
    before: float
    after: float
    p_value: float | None
    """Of a worsening, where there is one and the metric takes a `confidence`."""


def shifts(changes: Changes) -> list[Shift]:
    """Worked out by `max_drop` gates, so that the figures are those that a gate would give."""
    roles = {pair.after.role for pair in changes.compared if pair.after.role}
    has_variants = any(p.after.family not in ("original", "rbac") for p in changes.compared)
    names = [("original", "ex")] * has_variants + [("", metric) for metric in _SHOWN]
    found = []
    for slice_, metric in names:
        formula = METRICS[metric]
        confidence = 0.95 if formula.takes_confidence else None
        threshold = Threshold(metric=metric, slice=slice_, max_drop=0, confidence=confidence)
        gate = judge_gate(threshold, formula, 0.0, changes, roles)
        if gate.baseline is not None and gate.drop is not None:
            after = gate.baseline + (gate.drop if formula.good == "low" else -gate.drop)
            p_value = gate.p_value if gate.drop > 0 else None
            found.append(Shift(gate.name, gate.baseline, round(after, 12) + 0.0, p_value))
    return found
