"""Write rows, and the tables and views around them, as SQL."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError

from pytest_t2sql.core.ddl_writer import table_sql
from pytest_t2sql.core.names import quote
from pytest_t2sql.core.result import Row
from pytest_t2sql.core.schema import Column, Schema, Table


def insert_statements(rows: Mapping[str, Sequence[Row]], schema: Schema) -> str:
    """One INSERT for each table that has rows, in the order given and in the schema's dialect."""
    tables = ((schema.table(key), values) for key, values in rows.items() if values)
    return "".join(_insert(table, values, schema.dialect) for table, values in tables if table)


def rebuild_script(
    rows: Mapping[str, Sequence[Row]], schema: Schema, collations: Mapping[tuple[str, str], str]
) -> str:
    """Statements that make the schema's tables and views, in its order, with these rows."""
    dialect = schema.dialect
    namespaces = dict.fromkeys(table.namespace for table in schema.tables if table.namespace)
    creates = [f"CREATE SCHEMA IF NOT EXISTS {quote(name, dialect)};\n" for name in namespaces]
    made: dict[str, Table] = {}
    for table in schema.tables:
        if table.is_view:
            names = _names((column.name for column in table.columns), dialect)
            query = (table.view_sql or "").strip().removesuffix(";")
            creates.append(f"CREATE VIEW {table_sql(table, dialect)} ({names}) AS {query}\n;\n")
        else:
            columns = (
                _typed(c, collations.get((table.key, c.name)), dialect) for c in table.columns
            )
            entries = _entries(replace(table, columns=tuple(columns)), made, dialect)
            creates.append(f"CREATE TABLE {table_sql(table, dialect)} ({', '.join(entries)});\n")
            made[table.key] = table
    return "".join(creates) + insert_statements(rows, schema)


def _entries(table: Table, made: Mapping[str, Table], dialect: str) -> Iterator[str]:
    for column in table.columns:
        parts = (quote(column.name, dialect), column.type, "" if column.nullable else "NOT NULL")
        yield " ".join(filter(None, parts))
    if table.primary_key:
        yield f"PRIMARY KEY ({_names(table.primary_key, dialect)})"
    yield from (f"UNIQUE ({_names(names, dialect)})" for names in table.unique)
    for key in table.foreign_keys:
        # Engines take a key only if it points at a declared key of a table that is there.
        target = made.get(key.target)
        if target and key.target_columns in (target.primary_key, *target.unique):
            yield (
                f"FOREIGN KEY ({_names(key.columns, dialect)}) REFERENCES"
                f" {table_sql(target, dialect)} ({_names(key.target_columns, dialect)})"
            )


def _typed(column: Column, collation: str | None, dialect: str) -> Column:
    """A PostgreSQL type of the user's own is not there in an empty database, so text stands in."""
    kind = column.type
    if dialect == "postgres":
        try:
            exp.DataType.build(kind, dialect=dialect, udt=False)
        except SqlglotError:
            kind = "text"
    return replace(column, type=f"{kind} COLLATE {collation}" if collation else kind)


def _insert(table: Table, rows: Sequence[Row], dialect: str) -> str:
    names = _names((column.name for column in table.columns), dialect)
    values = ",\n".join(f"  ({', '.join(_literal(v, dialect) for v in row)})" for row in rows)
    return f"INSERT INTO {table_sql(table, dialect)} ({names}) VALUES\n{values};\n"


def _literal(value: Any, dialect: str) -> str:
    if value is None or isinstance(value, bool | int):
        return "NULL" if value is None else str(value).upper()
    if isinstance(value, float | Decimal) and math.isfinite(value):
        return str(value)
    if isinstance(value, float) and dialect == "sqlite":
        return "9e999" if value > 0 else "-9e999"
    if isinstance(value, bytes):
        forms = {"postgres": "decode('{}', 'hex')", "duckdb": "unhex('{}')"}
        return forms.get(dialect, "X'{}'").format(value.hex())
    if isinstance(value, tuple) and dialect != "postgres":
        return f"[{', '.join(_literal(each, dialect) for each in value)}]"
    return exp.Literal.string(_text(value, dialect)).sql(dialect)


def _text(value: Any, dialect: str) -> str:
    """What the engine reads back as the column's own type."""
    if isinstance(value, tuple):
        return "{" + ",".join(_element(each, dialect) for each in value) + "}"
    if isinstance(value, timedelta) and dialect == "mysql":
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09f}"
    return f"{value.total_seconds()} seconds" if isinstance(value, timedelta) else str(value)


def _element(value: Any, dialect: str) -> str:
    if value is None or isinstance(value, tuple):
        return "NULL" if value is None else _text(value, dialect)
    return '"' + _text(value, dialect).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _names(names: Iterable[str], dialect: str) -> str:
    return ", ".join(quote(name, dialect) for name in names)
