"""Choose, from the real data, what a new table can be asked for."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from sqlglot import exp

from pytest_t2sql.core.names import words
from pytest_t2sql.core.schema import Table
from pytest_t2sql.variants.jqe.links import Link
from pytest_t2sql.variants.jqe.query import Query, Source
from pytest_t2sql.variants.jqe.rewrite import NewTable, among
from pytest_t2sql.variants.jqe.step import Condition

Sample = Mapping[str, Sequence[Any]]
"""Values by column."""

_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 12
_VALUES_PER_COLUMN = 3
_MAX_VALUE_LENGTH = 30

_TEXT_OR_NUMBER = re.compile(
    r"$|.*(char|text|string|enum)|u?(tiny|small|medium|big|huge)?int(?!erval)"
    r"|num|dec|real|float|double",
    re.I,
)
_CLEAN = re.compile(r"[^\W_]+(?:(?:[ ./&-]|\. | & )[^\W_]+)*")
_DATE = re.compile(r"\d+[-/.]\d+")
_NOTHING = frozenset({"null", "none", "nan", "n/a", "na", "nil"})
# A value ends up in a question, and from there in prompts and reports.
_PRIVATE = re.compile(
    r"pass(word|wd|port|code)|secret|token|e?mail|phone|mobile|ssn|iban|salt|hash"
    r"|(api|private|access)key|(card|account|cell|tax|security)(n[ou]|code|id)"
)
_PRIVATE_WORDS = frozenset({"pin", "pwd", "pass", "cvv", "fax"})
_KEY_WORDS = frozenset({"id", "uid", "uuid", "guid", "key"})
_NAME_WORDS = frozenset({"name", "title"})


def usable_columns(table: Table) -> list[str]:
    """Text and number columns that say something of their own: no keys, nothing private."""
    keys = {name for key in table.foreign_keys for name in key.columns}
    if len(table.primary_key) == 1:
        keys.update(table.primary_key)
    usable = []
    for column in table.columns:
        parts = [word.lower() for word in words(column.name)]
        private = _PRIVATE.search("".join(parts)) or _PRIVATE_WORDS.intersection(parts)
        key = column.name in keys or _KEY_WORDS.intersection(parts[-1:])
        if _TEXT_OR_NUMBER.match(column.type) and "[" not in column.type and not (private or key):
            usable.append(column.name)
    return usable[:_SAMPLE_COLUMNS]


def sample_query(query: Query, links: Sequence[Link], place: Sequence[Source]) -> exp.Select:
    """A query for partners of the rows that `place` reads, in an order that never varies.

    It gives the link's own columns, then `usable_columns`.
    """
    new = NewTable(query, links)
    rows = exp.select(*new.partner_keys(place))
    for clause in ("from_", "where"):
        if part := place[0].select.args.get(clause):
            rows.set(clause, part.copy())
    rows.set("joins", [join.copy() for join in place[0].select.args.get("joins") or ()])
    columns = [*new.keys(), *map(new.column, usable_columns(new.table))]
    sample = exp.Select(expressions=columns).from_(new.node(), copy=False)
    sample.where(among(new.keys(), rows), copy=False).limit(_SAMPLE_ROWS, copy=False)
    positions = (exp.Literal.number(position + 1) for position in range(len(columns)))
    sample.set("order", exp.Order(expressions=list(positions)))
    if ctes := query.tree.args.get("with_"):
        sample.set("with_", ctes.copy())
    return sample


def conditions(sample: Sample) -> list[Condition]:
    """Conditions that some of the sampled rows meet and others do not, categories first."""
    columns = sorted(sample, key=lambda name: _unlike_a_category(sample[name]))
    by_column = [_conditions(name, [v for v in sample[name] if v is not None]) for name in columns]
    return [found for rank in zip_longest(*by_column) for found in rank if found]


def columns_to_show(sample: Sample) -> list[str]:
    """The columns that hold something, names first."""
    filled = [name for name, values in sample.items() if any(v not in (None, "") for v in values)]
    return sorted(filled, key=lambda name: _NAME_WORDS.isdisjoint(map(str.lower, words(name))))


def _unlike_a_category(values: Sequence[Any]) -> int:
    if not any(isinstance(value, str) for value in values):
        return 1
    return 0 if len(set(values)) < len(values) else 2


def _conditions(column: str, values: Sequence[Any]) -> list[Condition]:
    if len(set(values)) < 2:
        return []
    if all(isinstance(value, str) for value in values):
        return [Condition(column, "=", text) for text in _common_texts(values)]
    if not all(type(v) in (int, float, Decimal) and math.isfinite(v) for v in values):
        return []
    distinct = sorted(set(values))
    if distinct == [0, 1]:
        return [Condition(column, "=", 1), Condition(column, "=", 0)]
    # A whole number is the same in every engine, whatever the column's precision.
    middle = math.floor(distinct[len(distinct) // 2])
    if middle <= distinct[0] or abs(middle) >= 10**12:
        return []
    return [Condition(column, ">=", middle), Condition(column, "<", middle)]


def _common_texts(values: Sequence[str]) -> list[str]:
    """The commonest values that can be quoted in a sentence, and that have no near twin."""
    counts = Counter(values)
    spellings = Counter(text.strip().casefold() for text in counts)
    clean = [
        text
        for text in counts
        if len(text) <= _MAX_VALUE_LENGTH
        and _CLEAN.fullmatch(text)
        and not _DATE.match(text)
        and text.casefold() not in _NOTHING
        and spellings[text.casefold()] == 1
    ]
    return sorted(clean, key=lambda text: (-counts[text], text))[:_VALUES_PER_COLUMN]
