"""Textual query augmentation: the same case under less natural names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.family import Context, Family
from pytest_t2sql.variants.tqa.options import Setting, TqaOptions


class Tqa(Family):
    name = "tqa"

    def __init__(self, options: TqaOptions | None = None) -> None:
        self.options = options or TqaOptions()

    def slots(self, case: Case) -> Sequence[str]:
        return tuple(f"tqa-{setting}" for setting in self.options.settings)

    def changes_schema(self, slot: str) -> bool:
        return slot.endswith("L")

    def problems(self, schemas: Iterable[Schema]) -> list[str]:
        """What is wrong with `pin` and `exempt`, given all the suite's databases."""
        from pytest_t2sql.variants.tqa.choices import problems

        return problems(self.options, list(schemas))

    def write(self, case: Case, slot: str, context: Context) -> Variant | Skip:
        from pytest_t2sql.variants.tqa.building import build_variant
        from pytest_t2sql.variants.tqa.naming import renames_for

        renames = context.once((self, "renames"), lambda: renames_for(context.schema, self.options))
        return build_variant(case, cast(Setting, slot.removeprefix("tqa-")), renames, context)
