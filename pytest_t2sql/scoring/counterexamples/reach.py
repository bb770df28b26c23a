"""The tables, views and columns that some queries read, with views followed to their tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sqlglot import exp

from pytest_t2sql.access.needs import needs
from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.core.sql import parse_one

Place = tuple[str, str]
"""A table's key and the name of one of its columns."""


@dataclass(frozen=True)
class Reach:
    tables: tuple[Table, ...]
    views: tuple[Table, ...]
    """Each comes after those that it reads."""
    columns: frozenset[Place]

    @classmethod
    def of(cls, queries: Iterable[str], schema: Schema) -> Reach:
        """Raises ParseError."""
        seen: set[str] = set()
        views: list[Table] = []
        columns: set[Place] = set()

        def visit(sql: str) -> None:
            needed = needs(sql, schema)
            columns.update(needed.columns)
            keys = set(needed.tables)
            if needed.unresolved:
                named = (table_of(n, schema) for n in parse_one(sql, schema.dialect).walk())
                keys.update(table.key for table in named if table)
            for table in filter(None, map(schema.table, sorted(keys))):
                if needed.unresolved:
                    columns.update((table.key, column.name) for column in table.columns)
                is_new = table.key not in seen
                seen.add(table.key)
                if is_new and table.view_sql:
                    visit(table.view_sql)
                    views.append(table)

        for query in queries:
            visit(query)
        tables = tuple(t for t in schema.tables if t.key in seen and not t.is_view)
        keys = {table.key for table in tables}
        return cls(tables, tuple(views), frozenset(place for place in columns if place[0] in keys))

    @property
    def view_queries(self) -> list[str]:
        return [view.view_sql for view in self.views if view.view_sql]


def table_of(node: exp.Expr, schema: Schema) -> Table | None:
    if not isinstance(node, exp.Table):
        return None
    return schema.table(f"{node.db}.{node.name}" if node.db else node.name)
