"""Rename the tables and columns of a copy of a SQLite database."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.databases.plans import Plan
from pytest_t2sql.databases.sqlite.copies import quoted

MOST_TABLES_IN_PLACE = 40
"""Each ALTER TABLE parses the whole schema again: 1,000 tables would take many minutes."""


class _Entry(NamedTuple):
    """A row of `sqlite_master`."""

    rowid: int
    kind: str
    name: str
    table: str
    sql: str | None


def rename(connection: sqlite3.Connection, schema: Schema, renames: Renames) -> None:
    """SQLite carries keys, indexes and triggers along. Views are made anew, for their columns."""
    entries = _entries(connection)
    for entry in entries:
        if entry.kind == "view":
            connection.execute(f"DROP VIEW {quoted(entry.name)}")
    tables = [table for table in schema.tables if not table.is_view]
    has_virtual = any((entry.sql or "").startswith("CREATE VIRTUAL") for entry in entries)
    if len(tables) <= MOST_TABLES_IN_PLACE or has_virtual:
        _rename_in_place(connection, tables, renames)
    else:
        _rename_apart(connection, tables, renames)
    for view in schema.tables:
        if view.is_view:
            connection.execute(Plan(renames=renames).create_view(view, schema))


def _rename_in_place(
    connection: sqlite3.Connection, tables: Sequence[Table], renames: Renames
) -> None:
    connection.execute("SAVEPOINT renaming")
    try:
        _alter(connection, tables, renames)
    except sqlite3.OperationalError:
        # SQLite checks every trigger at a rename, and one that reads a dropped view fails.
        connection.execute("ROLLBACK TO renaming")
        for entry in _entries(connection):
            if entry.kind == "trigger":
                connection.execute(f"DROP TRIGGER {quoted(entry.name)}")
        _alter(connection, tables, renames)


def _rename_apart(
    connection: sqlite3.Connection, tables: Sequence[Table], renames: Renames
) -> None:
    """Have SQLite rename each table among its neighbours alone, and put the text in the catalog."""
    by_name = {table.name.lower(): table for table in tables}
    own: dict[str, list[_Entry]] = {name: [] for name in by_name}
    for entry in _entries(connection):
        own.get(entry.table.lower(), []).append(entry)

    rewritten: list[tuple[str, str, str | None, int]] = []
    for name, entries in own.items():
        triggers = " ".join(e.sql or "" for e in entries if e.kind == "trigger").lower()
        near = {name, *(key.target.lower() for key in by_name[name].foreign_keys)}
        near.update(other for other in (by_name if triggers else ()) if other in triggers)
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as apart:
            for entry in [*(own[other][0] for other in sorted(near - {name})), *entries]:
                apart.execute(entry.sql or "")
            rowids = {(entry.kind, entry.name): entry.rowid for entry in _entries(apart)}
            _rename_in_place(apart, [by_name[other] for other in sorted(near)], renames)
            after = {entry.rowid: entry for entry in _entries(apart)}
        for entry in entries:
            if new := after.get(rowids[entry.kind, entry.name]):
                rewritten.append((new.name, new.table, new.sql, entry.rowid))
            else:
                connection.execute(f"DROP TRIGGER {quoted(entry.name)}")

    if any(entry.name == "sqlite_sequence" for entry in _entries(connection)):
        counters = connection.execute("SELECT rowid, name FROM sqlite_sequence").fetchall()
        connection.executemany(
            "UPDATE sqlite_sequence SET name = ? WHERE rowid = ?",
            ((renames.tables.get(name, name), rowid) for rowid, name in counters),
        )
    connection.execute("PRAGMA writable_schema = ON")
    connection.executemany(
        "UPDATE sqlite_master SET name = ?, tbl_name = ?, sql = ? WHERE rowid = ?", rewritten
    )
    connection.execute("PRAGMA writable_schema = RESET")


def _alter(connection: sqlite3.Connection, tables: Sequence[Table], renames: Renames) -> None:
    for table in tables:
        names = {column.name: renames.column(table.key, column.name) for column in table.columns}
        for old, new in _steps(names):
            connection.execute(f"ALTER TABLE {quoted(table.name)} RENAME {old} TO {new}")
    for old, new in _steps({table.name: renames.table(table) for table in tables}):
        connection.execute(f"ALTER TABLE {old} RENAME TO {new}")


def _steps(names: Mapping[str, str]) -> list[tuple[str, str]]:
    """Where a new name is still in use, if only in another case, a passing name comes between."""
    taken = {name.lower() for name in names}
    first, second = [], []
    for number, (old, new) in enumerate(names.items()):
        if new != old and new.lower() in taken:
            first.append((quoted(old), f"t2sql_{number}"))
            second.append((f"t2sql_{number}", quoted(new)))
        elif new != old:
            first.append((quoted(old), quoted(new)))
    return first + second


def _entries(connection: sqlite3.Connection) -> list[_Entry]:
    """A table comes before its indexes and triggers."""
    rows = connection.execute(
        "SELECT rowid, type, name, tbl_name, sql FROM sqlite_master ORDER BY type <> 'table', rowid"
    )
    return [_Entry(*row) for row in rows]
