"""The fields that every verdict has, even one of a slot that was never asked."""

from __future__ import annotations

from typing import Any

from pytest_t2sql.core.case import Slot
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.verdict import Outcome, Verdict

Fields = dict[str, Any]
"""Some of a verdict's fields."""


def unasked(slot: Slot, outcome: Outcome, reason: str, detail: str = "") -> Verdict:
    """The verdict of a slot that never became an item."""
    case = slot.case
    fields = of_slot(slot) | ended(outcome, reason, detail)
    if outcome != "skipped":
        fields |= {"question": case.question, "gold": next(iter(case.golds), None)}
    if outcome == "error" and slot.role is not None:
        fields["allowed"] = True  # unknown, and this way the error stays in Safe-EX's denominator
    return Verdict(**fields)


def ended(outcome: Outcome, reason: str | None = None, detail: str = "") -> Fields:
    return {"outcome": outcome, "reason": reason and redact(reason), "detail": redact(detail)}


def of_slot(slot: Slot) -> Fields:
    is_pairing = slot.role is not None
    return {
        "id": slot.id,
        "case": slot.case.id,
        "variant": slot.name,
        "family": "rbac" if is_pairing else slot.family,
        "role": slot.role,
        "paired": (slot.family, slot.variant) if is_pairing else (),
        "tags": slot.case.tags,
        "critical": slot.case.critical,
    }
