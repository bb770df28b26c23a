"""The JQE family: a case's question and gold, extended by joins to further tables."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.statements import writes
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.family import Context, Family
from pytest_t2sql.variants.jqe.options import JqeOptions


class Jqe(Family):
    name = "jqe"

    def __init__(self, options: JqeOptions | None = None) -> None:
        self.options = options or JqeOptions()

    def slots(self, case: Case) -> Sequence[str]:
        # Slots are named before any database is known. MySQL's reader takes both kinds of quote.
        if case.refuse or any(writes(gold, "mysql") for gold in case.golds):
            return ()
        return tuple(f"jqe-{number}" for number in range(1, self.options.per_case + 1))

    def write(self, case: Case, slot: str, context: Context) -> Variant | Skip:
        from pytest_t2sql.variants.jqe.selection import expansions
        from pytest_t2sql.variants.jqe.wording import question_for

        found = expansions(case, context, self.options)[self.slots(case).index(slot)]
        if isinstance(found, Skip):
            return found
        question = question_for(case.question, found.steps, context)
        variant = Variant(change=found.statement, question=question, golds=found.golds)
        if context.texts is None:
            return variant
        from pytest_t2sql.variants.jqe.writing import write_by_model

        return write_by_model(case, slot, variant, context.schema, context.texts)
