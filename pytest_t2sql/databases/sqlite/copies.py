"""Change a copy of a SQLite database: its names, or its rows."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pytest_t2sql.core.names import always_quote
from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.result import Row
from pytest_t2sql.core.schema import Schema, Table


def quoted(name: str) -> str:
    return always_quote(name, "sqlite")


def rename(connection: sqlite3.Connection, schema: Schema, renames: Renames) -> None:
    """SQLite carries keys, indexes and triggers along. Views are made anew, to name their columns."""
    views = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
    for (name,) in views:
        connection.execute(f"DROP VIEW {quoted(name)}")
    for (key, old), new in renames.columns.items():
        if (table := schema.table(key)) and not table.is_view:
            connection.execute(f"ALTER TABLE {quoted(key)} RENAME {quoted(old)} TO {quoted(new)}")
    for key, new in renames.tables.items():
        if (table := schema.table(key)) and not table.is_view:
            connection.execute(f"ALTER TABLE {quoted(key)} RENAME TO {quoted(new)}")
    for view in schema.tables:
        if view.view_sql is not None:
            from pytest_t2sql.core.rename_sql import rename_sql

            columns = ", ".join(quoted(renames.column(view.key, c.name)) for c in view.columns)
            query = rename_sql(view.view_sql, schema, renames)
            connection.execute(f"CREATE VIEW {quoted(renames.table(view))} ({columns}) AS {query}")


def restrict(connection: sqlite3.Connection, schema: Schema, rows: Mapping[str, str]) -> None:
    """Find every hidden row before deleting any, since a predicate may read another table."""
    identity = {
        table.key: _identity(connection, table) for table in schema.tables if table.key in rows
    }
    for number, (key, columns) in enumerate(identity.items()):
        connection.execute(
            f"CREATE TEMP TABLE t2sql_hidden_{number} AS"
            f" SELECT {columns} FROM {quoted(key)} WHERE ({rows[key]}\n) IS NOT TRUE"
        )
    with _without_triggers(connection):
        for number, (key, columns) in enumerate(identity.items()):
            connection.execute(
                f"DELETE FROM {quoted(key)} WHERE ({columns}) IN temp.t2sql_hidden_{number}"
            )


def fill(connection: sqlite3.Connection, schema: Schema, rows: Mapping[str, Sequence[Row]]) -> None:
    with _without_triggers(connection):
        for table in schema.tables:
            if not table.is_view:
                connection.execute(f"DELETE FROM {quoted(table.name)}")
        for key, values in rows.items():
            info = connection.execute("SELECT hidden FROM pragma_table_xinfo(?)", (key,)).fetchall()
            stored = [position for position, (generated,) in enumerate(info) if not generated]
            connection.executemany(
                f"INSERT INTO {quoted(key)} VALUES ({', '.join('?' * len(stored))})",
                ([row[position] for position in stored] for row in values),
            )


def _identity(connection: sqlite3.Connection, table: Table) -> str:
    try:
        connection.execute(f"SELECT _rowid_ FROM {quoted(table.name)} LIMIT 0")
    except sqlite3.OperationalError:  # WITHOUT ROWID
        return ", ".join(map(quoted, table.primary_key))
    return "_rowid_"


@contextmanager
def _without_triggers(connection: sqlite3.Connection) -> Iterator[None]:
    triggers = connection.execute(
        "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
    ).fetchall()
    for name, _ in triggers:
        connection.execute(f"DROP TRIGGER {quoted(name)}")
    yield
    for _, create in triggers:
        connection.execute(create)
