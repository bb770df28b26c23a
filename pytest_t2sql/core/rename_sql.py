"""Rewrite SQL for a database whose tables and columns have new names.

The statement's tree says what each name stands for, and the text is edited at those places. So
the SQL stays as its author wrote it, and nothing that sqlglot would generate differently changes.
"""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from pytest_t2sql.core.errors import ParseError
from pytest_t2sql.core.rename_references import References
from pytest_t2sql.core.rename_scope import Scope
from pytest_t2sql.core.rename_writes import StatementWalk
from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.core.sql import WRITES, parse
from pytest_t2sql.core.text import one_line


@dataclass(frozen=True)
class Rewritten:
    """SQL under the new names, and what it mentions, under the old ones."""

    sql: str
    tables: tuple[str, ...]
    columns: tuple[tuple[str, str], ...]
    """Not those that only a star reads."""
    strings: tuple[str, ...]


def rename_sql(sql: str, schema: Schema, renames: Renames) -> str:
    """`sql` for the renamed database. `schema` has the old names. Raises ParseError."""
    return rewrite(sql, schema, renames).sql


def rewrite(sql: str, schema: Schema, renames: Renames) -> Rewritten:
    """Like `rename_sql`, and also tells what the SQL mentions."""
    trees = parse(_replace_as_insert(sql), schema.dialect)
    names = References(sql, trees, schema, renames)
    for tree in trees:
        if not isinstance(tree, (exp.Query, exp.Values, *WRITES)):
            raise ParseError(f"{one_line(sql, 60)!r} is neither a query nor a change of rows")
        try:
            StatementWalk(names).statement(tree, Scope())
        except RecursionError:
            raise ParseError("it is nested too deeply") from None
    used = tuple(names.tables), tuple(names.columns), tuple(names.strings)
    return Rewritten(names.edits.apply(), *used)


def _replace_as_insert(sql: str) -> str:
    """sqlglot does not read REPLACE, which names things as INSERT does. Positions are kept."""
    start = len(sql) - len(sql.lstrip())
    if sql[start : start + 7].upper() == "REPLACE":
        return f"{sql[:start]}INSERT {sql[start + 7 :]}"
    return sql
