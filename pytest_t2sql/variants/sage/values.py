"""Real values of a column, from a bounded read that gives the same rows every time."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal

from sqlglot import exp

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.names import words
from pytest_t2sql.core.schema import Column, Table
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.databases.base import Database
from pytest_t2sql.variants.family import Context

_ROWS = 200
_LONGEST_VALUE = 40
_STABLE_ROW_ORDER = frozenset({"sqlite", "duckdb"})
_BULKY_TYPE = re.compile(r"blob|binary|bytea|json|xml|geo|array|\[|struct|map|vector", re.I)
_SECRET = re.compile(
    r"passw|passphrase|passcode|secret|token|credential|cookie|(?:api|access|private) ?key"
    r"|\b(?:pass|pwd?|hash(?:ed)?|salt|pin|otp|totp|mfa|jwt|auth|oauth|signature|ssn|cvv|cvc|iban"
    r"|passport|session (?:id|key)|(?:ssh|licen[cs]e|encryption|signing) keys?|social security"
    r"|(?:recovery|reset|security|verification|backup|tax) (?:codes?|answer|id)|credit card"
    r"|(?:card|account|routing) (?:number|num|no)|connection string|dsn|key$)\b"
)


@dataclass(frozen=True)
class Sample:
    literals: tuple[str, ...] = ()
    """Distinct values as SQL literals, sorted."""
    is_complete: bool = False
    """The column holds nothing else, NULL aside."""


def sample(table: Table, column: Column, context: Context) -> Sample:
    key = ("sage", "values", table.key, column.name)
    return context.once(key, lambda: _read(table, column, context.database))


def _read(table: Table, column: Column, database: Database) -> Sample:
    # A view may cost any amount of work before its first row.
    if table.is_view or _BULKY_TYPE.search(column.type) or _may_be_secret(table, column):
        return Sample()
    limit = min(_ROWS, database.limits.rows)
    try:
        rows = database.query(_first_rows(table, column, limit).sql(database.dialect)).rows
    except QueryError:
        return Sample()
    is_all = len(rows) < limit
    if not (is_all or table.primary_key or database.dialect in _STABLE_ROW_ORDER):
        return Sample()
    literals = {_literal(value, database.dialect) for (value,) in rows if value is not None}
    return Sample(tuple(sorted(filter(None, literals))), is_all and None not in literals)


def _may_be_secret(table: Table, column: Column) -> bool:
    names = (" ".join(words(name)).lower() for name in (table.name, column.name))
    return any(map(_SECRET.search, names))


def _first_rows(table: Table, column: Column, limit: int) -> exp.Select:
    source = exp.table_(table.name, db=table.namespace or None, quoted=True)
    query = exp.select(exp.column(column.name, quoted=True)).from_(source).limit(limit)
    if table.primary_key:
        # Bare columns: `order_by` would add NULLS FIRST, which keeps PostgreSQL off the index.
        key = [exp.column(name, quoted=True) for name in table.primary_key]
        query.set("order", exp.Order(expressions=key))
    return query


def _literal(value: object, dialect: str) -> str | None:
    """None for a value that a one-line comment could not show exactly."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float | Decimal):
        return str(value) if math.isfinite(value) else None
    if not isinstance(value, str | date | time):
        return None
    text = str(value)
    if dialect == "mysql" and "\\" in text:  # whether it is an escape depends on `sql_mode`
        return None
    is_exact = text.isprintable() and not re.search("  |\ufffd", text) and redact(text) == text
    return (
        "'{}'".format(text.replace("'", "''")) if is_exact and len(text) <= _LONGEST_VALUE else None
    )
