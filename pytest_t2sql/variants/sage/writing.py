"""SAGE's variants as a model writes them, and the check that each keeps its case's meaning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.schema import ColumnNote, Schema
from pytest_t2sql.core.seeds import shuffled
from pytest_t2sql.core.text import listing, one_line
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.generator.checker import (
    first_sound,
    meaning_fault,
    objection,
    strings_in,
    with_hint,
)
from pytest_t2sql.variants.generator.exact import exact_fault, is_same
from pytest_t2sql.variants.generator.model import PROMPTS, Model
from pytest_t2sql.variants.generator.shapes import TEXT, record
from pytest_t2sql.variants.generator.texts import Texts
from pytest_t2sql.variants.lock.entries import source_of
from pytest_t2sql.variants.sage.choice import columns_to_describe
from pytest_t2sql.variants.sage.columns import Place
from pytest_t2sql.variants.sage.options import Scope

_NEAREST = 5
_IDEAS_PER_VARIANT = 2
_ABOUT_THE_SCHEMA = "column description"
_VALUES = " values"


@dataclass(frozen=True)
class _ColumnText:
    label: str
    type: str
    old: str
    new: str = ""


def write_by_model(
    case: Case, scope: Scope, number: int, context: Context, texts: Texts
) -> Variant | Skip:
    """The locked variant of a slot. A new one is guided by the Codex, and checked."""
    columns = [] if scope == "query" else columns_to_describe(case, scope, number - 1, context)
    if isinstance(columns, Skip):
        return columns

    def write(model: Model) -> Variant | Skip:
        guidance = _guidance(case, scope, (context.seed, case.id, number), texts)
        return first_sound(
            lambda faults: write_variant(
                case, scope, context, model, guidance=guidance, turn=number - 1, faults=faults
            ),
            partial(variant_fault, case, context=context, model=model),
        )

    source = source_of(case, [(text.label, text.type, text.old) for text in _texts(columns)])
    return texts.variant(case, f"sage-{scope}-{number}", source, context.schema, write)


def write_variant(
    case: Case,
    scope: Scope,
    context: Context,
    model: Model,
    *,
    guidance: Sequence[str] = (),
    turn: int = 0,
    faults: Sequence[str] = (),
) -> Variant | Skip:
    """One unchecked attempt, in one call. A Skip, with no call, if the scope has no columns.

    `guidance` has ideas for the change. Another `turn` gives other columns and another reply.
    """
    ask = partial(
        model.ask,
        draw=(context.seed, turn),
        question=case.question,
        guidance=guidance,
        faults=faults,
    )
    if scope == "query":
        shape = record({"question": TEXT})
        reply = ask(PROMPTS / "sage_question.jinja", shape, evidence=case.evidence)
        change = f"reworded from: {one_line(case.question)}"
        return Variant(change=change, question=reply["question"], written_by="model")
    columns = columns_to_describe(case, scope, turn, context)
    if isinstance(columns, Skip):
        return columns
    old = list(_texts(columns))
    reply = ask(PROMPTS / "sage_columns.jinja", record({t.label: TEXT for t in old}), texts=old)
    new = {text.label: reply[text.label] for text in old}
    labels = {f"{table.key}.{column.name}": (table.key, column.name) for table, column in columns}
    return Variant(
        change=f"new description for {listing(list(labels))}",
        notes=tuple(
            ColumnNote(*place, description=new[label], value_notes=new.get(label + _VALUES))
            for label, place in labels.items()
        ),
        written_by="model",
    )


def variant_fault(case: Case, variant: Variant, context: Context, model: Model) -> str:
    """Why a variant may not mean what its case does, or nothing. Exact checks come first."""
    question = case.question if variant.question is None else variant.question
    reworded = not is_same(case.question, question)
    changed = [t for t in _noted(variant.notes, context.schema) if not is_same(t.old, t.new)]
    if not reworded and not changed:
        return "it changes nothing"
    if fault := exact_fault(
        case.question, question, strings_in(case.golds, context.schema.dialect)
    ):
        return fault
    for text in changed:
        if fault := _text_fault(text):
            return f"for {text.label}, {fault}"
    if reworded:
        old, new = (with_hint(each, case.evidence) for each in (case.question, question))
        fault = meaning_fault(model, old, new, case.golds)
    return fault or (objection(model, "check_columns", texts=changed) if changed else "")


def _text_fault(text: _ColumnText) -> str:
    if not text.new:
        return "it is empty"
    # What the column's name says, such as the 2 of `line2`, may be repeated or left out.
    return exact_fault(f"{text.label} {text.old}", f"{text.label} {text.new}")


def _guidance(case: Case, scope: Scope, seed: object, texts: Texts) -> list[str]:
    """A seeded few of the nearest entries, so that cases and slots differ in what they try."""
    codex = texts.codex()
    fitting = (a for a in codex.archetypes if scope == "query" or a.kind == "column meaning")
    subject = case.question if scope == "query" else f"{_ABOUT_THE_SCHEMA} {case.question}"
    nearest = replace(codex, archetypes=tuple(fitting)).nearest(subject, _NEAREST)
    return shuffled((each.detail for each in nearest), seed)[:_IDEAS_PER_VARIANT]


def _texts(columns: Sequence[Place]) -> Iterator[_ColumnText]:
    """No stored value is among them: a description is shown to every role, and is committed."""
    for table, column in columns:
        label = f"{table.key}.{column.name}"
        yield _ColumnText(label, column.type, column.description)
        if column.value_notes:
            yield _ColumnText(label + _VALUES, "", column.value_notes)


def _noted(notes: Sequence[ColumnNote], schema: Schema) -> Iterator[_ColumnText]:
    for note in notes:
        table = schema.table(note.table)
        if column := table and table.column(note.column):
            label = f"{note.table}.{note.column}"
            if note.description is not None:
                yield _ColumnText(label, column.type, column.description, note.description)
            if note.value_notes is not None:
                yield _ColumnText(label + _VALUES, "", column.value_notes, note.value_notes)
