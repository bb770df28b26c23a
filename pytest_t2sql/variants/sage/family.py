"""The SAGE family: slots for each scope."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.family import Context, Family
from pytest_t2sql.variants.sage.options import SageOptions


class Sage(Family):
    name = "sage"

    def __init__(self, options: SageOptions) -> None:
        self._slots = {
            f"sage-{scope}-{number}": (scope, number)
            for scope in options.scopes
            for number in range(1, options.per_scope + 1)
        }

    def slots(self, case: Case) -> Sequence[str]:
        # With no gold, no column is relevant.
        return [
            slot for slot, (scope, _) in self._slots.items() if case.golds or scope != "relevant"
        ]

    def changes_schema(self, slot: str) -> bool:
        return not slot.startswith("sage-query-")

    def write(self, case: Case, slot: str, context: Context) -> Variant | Skip:
        scope, number = self._slots[slot]
        if context.texts:
            from pytest_t2sql.variants.sage.writing import write_by_model

            return write_by_model(case, scope, number, context, context.texts)
        from pytest_t2sql.variants.sage.choice import write_by_rules

        return write_by_rules(case, scope, number, context)
