"""Read a SQLite database's schema."""

from __future__ import annotations

import sqlite3
from dataclasses import replace
from itertools import groupby

from pytest_t2sql.core.schema import Column, ForeignKey, Schema, Table
from pytest_t2sql.databases.catalogs import view_query


def read_schema(connection: sqlite3.Connection) -> Schema:
    entries = connection.execute(
        "SELECT name, type, sql FROM sqlite_master"
        r" WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY rowid"
    ).fetchall()
    tables = []
    for name, kind, sql in entries:
        try:
            tables.append(_table(connection, name, view_query(sql) if kind == "view" else None))
        except sqlite3.OperationalError:
            continue  # a view over a dropped table, or a missing module: no query can read it
    keyless = Schema(tuple(tables), "sqlite", "main")
    keyed = (replace(t, foreign_keys=_foreign_keys(connection, t, keyless)) for t in tables)
    return replace(keyless, tables=tuple(keyed))


def _table(connection: sqlite3.Connection, name: str, view_sql: str | None) -> Table:
    rows = connection.execute(
        'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1', (name,)
    ).fetchall()
    indexes = connection.execute(
        """SELECT name FROM pragma_index_list(?) WHERE "unique" AND NOT partial AND origin <> 'pk'
        ORDER BY name""",
        (name,),
    ).fetchall()
    unique = (
        tuple(row[0] for row in connection.execute("SELECT name FROM pragma_index_info(?)", index))
        for index in indexes
    )
    return Table(
        name,
        tuple(Column(column, kind, not required) for column, kind, required, _ in rows),
        primary_key=tuple(row[0] for row in sorted(rows, key=lambda row: row[3]) if row[3]),
        unique=tuple(columns for columns in unique if None not in columns),
        view_sql=view_sql,
    )


def _foreign_keys(
    connection: sqlite3.Connection, table: Table, schema: Schema
) -> tuple[ForeignKey, ...]:
    rows = connection.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq',
        (table.name,),
    ).fetchall()
    keys = []
    for (_, target_name), group in groupby(rows, key=lambda row: row[:2]):
        parts = list(group)
        if (target := schema.table(target_name)) is None:
            continue
        named = [part[3] for part in parts] if parts[0][3] else target.primary_key
        own = tuple(found.name for part in parts if (found := table.column(part[2])))
        theirs = tuple(found.name for name in named if (found := target.column(name)))
        if len(own) == len(theirs) == len(parts):
            keys.append(ForeignKey(own, target.key, theirs))
    return tuple(dict.fromkeys(keys))
