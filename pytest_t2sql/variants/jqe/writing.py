"""Have a model turn an expansion's rule-written question into one that a person would ask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.generator.checker import first_sound, meaning_fault, strings_in
from pytest_t2sql.variants.generator.exact import exact_fault, is_same
from pytest_t2sql.variants.generator.model import PROMPTS, Model
from pytest_t2sql.variants.generator.shapes import TEXT, record
from pytest_t2sql.variants.generator.texts import Texts
from pytest_t2sql.variants.lock.entries import source_of


def write_by_model(
    case: Case, slot: str, by_rules: Variant, schema: Schema, texts: Texts
) -> Variant | Skip:
    draft, golds = by_rules.question or case.question, by_rules.golds or case.golds

    def attempt(model: Model, faults: Sequence[str]) -> Variant:
        template, shape = PROMPTS / "jqe_question.jinja", record({"question": TEXT})
        reply = model.ask(template, shape, gold=golds[0], draft=draft, faults=faults)
        return Variant(change=by_rules.change, question=reply["question"])

    def fault(model: Model, question: str) -> str:
        if is_same(question, case.question):
            return "it leaves out what was added"
        if question == draft:
            return ""
        exact = exact_fault(draft, question, strings_in(golds, schema.dialect))
        return exact or meaning_fault(model, draft, question, golds)

    def write(model: Model) -> Variant | Skip:
        return first_sound(
            lambda faults: attempt(model, faults), lambda new: fault(model, new.question or "")
        )

    locked = texts.variant(case, slot, source_of(case, by_rules.change), schema, write)
    return locked if isinstance(locked, Skip) else replace(locked, golds=locked.golds or golds)
