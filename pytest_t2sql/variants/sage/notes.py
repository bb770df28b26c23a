"""The perturbations of the schema scopes. All that they say comes from the schema or the data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from pytest_t2sql.core.names import words
from pytest_t2sql.core.schema import Column, ColumnNote, Table
from pytest_t2sql.core.seeds import chance, shuffled
from pytest_t2sql.core.text import listing
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.sage.perturbation import Draft, Kind, Perturbation
from pytest_t2sql.variants.sage.values import Sample, sample

_EXAMPLES = 3
_MOST_LISTED = 6
# The user's own words stay whole inside a frame: no rule can tell which of them matter.
_DESCRIBED = (
    "For each row of {table}, this field records the following: {text}",
    "A field of {table}, which the data dictionary explains as: {text}",
    "{text} (as recorded in {table})",
)
_UNDESCRIBED = (
    "The value recorded as {text} for each row of {table}",
    "Every entry in {table} keeps its {text} value in this field",
    "One of the attributes of {table}, known as {text}",
)


def column_perturbations(
    table: Table, column: Column, context: Context
) -> tuple[Perturbation, ...]:
    key = ("sage", "perturbations", table.key, column.name)
    return context.once(key, lambda: tuple(_perturbations(table, column, context)))


def _perturbations(table: Table, column: Column, context: Context) -> Iterator[Perturbation]:
    subject = f"{table.key}.{column.name}"
    note = partial(ColumnNote, table.key, column.name)

    def step(kind: Kind, new: ColumnNote) -> Perturbation:
        return Perturbation(kind, subject, partial(Draft.noted, note=new))

    yield step("description", note(description=_description(table, column, context.seed)))
    values = sample(table, column, context)
    if value_notes := _value_notes(table, column, values):
        yield step("value notes", note(value_notes=value_notes))
    shown = {example.strip("'") for example in column.examples}
    unseen = [literal for literal in values.literals if literal.strip("'") not in shown]
    if examples := shuffled(unseen, context.seed, subject)[:_EXAMPLES]:
        yield step("examples", note(examples=tuple(examples)))


def _description(table: Table, column: Column, seed: int) -> str:
    if text := re.sub(r"(?<=\w{4})\.$", "", column.description.strip()):
        frames = _DESCRIBED
    elif table.primary_key == (column.name,):
        return f"Tells one row of {table.name} from all the others"
    elif link := next((key for key in table.foreign_keys if key.columns == (column.name,)), None):
        return f"Links a row of {table.name} to {link.target}, by its {link.target_columns[0]}"
    else:
        frames, text = _UNDESCRIBED, _spoken(column.name)
    frame = frames[int(chance(seed, table.key, column.name) * len(frames))]
    return frame.format(table=table.name, text=text)


def _spoken(name: str) -> str:
    """A name as words, unless it has signs, such as the % of a rate, that they would lose."""
    return " ".join(words(name)).lower() or name if re.fullmatch(r"[\w ]+", name) else name


def _value_notes(table: Table, column: Column, values: Sample) -> str:
    if column.value_notes:
        return f"how to read the stored values: {column.value_notes}"
    if (column.name,) in (table.primary_key, *table.unique):
        return "no value occurs twice"
    if values.is_complete and 0 < len(values.literals) <= _MOST_LISTED:
        return f"where there is a value, it is {listing(values.literals, 'or')}"
    return "" if column.nullable else "never NULL"
