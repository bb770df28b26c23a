"""Textual query augmentation: the same case under less natural names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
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

        setting, schema = cast(Setting, slot.removeprefix("tqa-")), context.schema
        if context.texts is None:
            renames = context.once((self, "renames"), partial(renames_for, schema, self.options))
            return build_variant(case, setting, renames, context)
        from pytest_t2sql.variants.tqa.writing import renames_by_model, reworded_by_model

        by_model = partial(renames_by_model, schema, case.db, self.options, context.texts)
        renames = context.once((self, "renames"), by_model)
        word = partial(reworded_by_model, texts=context.texts)
        variant = build_variant(case, setting, renames, context, word)
        return variant if isinstance(variant, Skip) else replace(variant, written_by="model")
