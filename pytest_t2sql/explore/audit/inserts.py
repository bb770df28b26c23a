"""Write new rows as INSERT statements that a database takes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pytest_t2sql.core.ddl_writer import table_sql
from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.names import quote
from pytest_t2sql.core.schema import Column, Table
from pytest_t2sql.databases.base import Database
from pytest_t2sql.scoring.counterexamples.facts import position
from pytest_t2sql.scoring.counterexamples.script import insert_statements
from pytest_t2sql.scoring.counterexamples.space import Rows


class Inserts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._writable: dict[str, Table] = {}

    def write(self, rows: Rows) -> str:
        schema, narrowed = self._database.schema, {}
        for table in filter(None, map(schema.table, rows)):
            if table.key not in self._writable:
                self._writable[table.key] = self._without_generated_columns(table)
            places = [position(table, c.name) for c in self._writable[table.key].columns]
            narrowed[table.key] = [tuple(row[p] for p in places) for row in rows[table.key]]
        return insert_statements(narrowed, replace(schema, tables=tuple(self._writable.values())))

    def _without_generated_columns(self, table: Table) -> Table:
        """A schema does not say which they are, but an engine refuses to insert into one."""
        if self._takes(table, table.columns):
            return table
        return replace(table, columns=tuple(c for c in table.columns if self._takes(table, [c])))

    def _takes(self, table: Table, columns: Iterable[Column]) -> bool:
        dialect = self._database.dialect
        name = table_sql(table, dialect)
        names = ", ".join(quote(column.name, dialect) for column in columns)
        no_rows = f"SELECT {names} FROM {name} WHERE 1 = 0"
        try:
            self._database.after_write(f"INSERT INTO {name} ({names}) {no_rows}")
        except QueryError:
            return False
        return True
