"""A counterexample as people get to see it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.names import always_quote
from pytest_t2sql.core.result import Result
from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.databases.base import Database
from pytest_t2sql.scoring.counterexamples.facts import select_all
from pytest_t2sql.scoring.counterexamples.reach import Place
from pytest_t2sql.scoring.counterexamples.script import rebuild_script
from pytest_t2sql.scoring.counterexamples.separation import Pair
from pytest_t2sql.scoring.counterexamples.space import Part, Rows, Space

_TWINS = {"NOCASE": "A", "RTRIM": "a "}
"""SQLite's collations, each with a text that it alone takes for 'a'."""


@dataclass(frozen=True, kw_only=True)
class Counterexample:
    rows: Rows
    schema: Schema
    """The tables that the rows are for, and the views that the queries read."""
    gold: Result
    other: Result
    script: str
    """SQL that builds this database from nothing."""


def describe(copy: Database, pair: Pair, space: Space, views: Sequence[Table]) -> Counterexample:
    """Rows are read back from the filled copy, which has cast them and computed their columns."""
    dialect = copy.dialect
    tables = list(filter(None, map(_shown, space.parts)))
    rows = {t.key: list(map(tuple, copy.query(select_all(t, dialect)).rows)) for t in tables}
    # A role's row rule on a view is part of that view in the copy.
    own_views = (copy.schema.table(view.key) or view for view in views)
    schema = replace(copy.schema, tables=(*tables, *own_views))
    collations = dict(each for table in tables for each in _collations(table, copy))
    return Counterexample(
        rows=rows,
        schema=schema,
        gold=copy.query(pair.gold),
        other=copy.query(pair.other),
        script=rebuild_script(rows, schema, collations),
    )


def _shown(part: Part) -> Table | None:
    """Without its secret columns, and the keys that they are part of."""
    table, is_open = part.table, part.secret.isdisjoint
    shown = replace(
        table,
        columns=tuple(column for column in table.columns if column.name not in part.secret),
        primary_key=table.primary_key if is_open(table.primary_key) else (),
        unique=tuple(filter(is_open, table.unique)),
    )
    return shown if shown.columns else None


def _collations(table: Table, copy: Database) -> Iterator[tuple[Place, str]]:
    """A schema does not hold them, but SQLite compares a UNION's rows as its first part does."""
    for column in table.columns if copy.dialect == "sqlite" else ():
        name, source = (always_quote(each, "sqlite") for each in (column.name, table.name))
        for collation, twin in _TWINS.items():
            texts = f"SELECT {name} FROM {source} WHERE 0 UNION SELECT 'a' UNION SELECT '{twin}'"
            with suppress(QueryError):
                if len(copy.query(texts).rows) == 1:
                    yield (table.key, column.name), collation
