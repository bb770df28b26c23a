"""Keep a few new rows from being drowned out by the real ones, as in an average or a maximum."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from sqlglot import exp

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.result import Row
from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.core.sql import parse_one
from pytest_t2sql.databases.base import Database
from pytest_t2sql.scoring.counterexamples.facts import position
from pytest_t2sql.scoring.counterexamples.reach import Place
from pytest_t2sql.scoring.counterexamples.space import Rows

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)


def with_real_bounds(sql: str, database: Database) -> str:
    """`price > (SELECT avg(price) ...)` becomes `price > 22.9`, which shows where a row belongs."""
    tree = parse_one(sql, database.dialect).copy()
    bounds = [s for s in tree.find_all(exp.Subquery) if isinstance(s.parent, _COMPARISONS)]
    for bound in bounds:
        with suppress(QueryError):  # it reads the outer query's row
            rows = database.query(bound.this.sql(database.dialect)).rows
            if rows and _is_number(rows[0][0]):
                bound.replace(exp.Literal.number(rows[0][0]))
    return tree.sql(database.dialect) if bounds else sql


def at_the_extremes(
    rows: Rows, columns: Iterable[Place], schema: Schema, real: Rows
) -> Iterator[Rows]:
    """The rows with one numeric column moved above all its real values, or below them."""
    for key, name in sorted(columns):
        table = schema.table(key)
        if table is None or key not in rows or _is_keyed(table, name):
            continue
        place = position(table, name)
        for step in _steps(_values(rows[key], place), _values(real[key], place)):
            yield {**rows, key: [_moved(row, place, step) for row in rows[key]]}


def _steps(new: Sequence[Any], real: Sequence[Any]) -> Iterator[int]:
    if not (new and real and all(map(_is_number, [*new, *real]))):
        return
    yield int(max(real)) - int(min(new)) + 1
    down = int(min(real)) - int(max(new)) - 1
    if min(real) < 0 or min(new) + down >= 0:  # no negative price where the data has none
        yield down


def _moved(row: Row, place: int, step: int) -> Row:
    value = row[place]
    return row if value is None else (*row[:place], round(value + step, 9), *row[place + 1 :])


def _values(rows: Sequence[Row], place: int) -> list[Any]:
    return [row[place] for row in rows if row[place] is not None]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal) and Decimal(value).is_finite()


def _is_keyed(table: Table, name: str) -> bool:
    keys = (table.primary_key, *table.unique, *(key.columns for key in table.foreign_keys))
    return any(name in key for key in keys)
