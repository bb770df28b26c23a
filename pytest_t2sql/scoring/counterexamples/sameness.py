"""Recognise the gold's own query under other aliases, qualifiers and spacing."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from pytest_t2sql.core.errors import ParseError
from pytest_t2sql.core.schema import Table
from pytest_t2sql.core.sql import parse_one
from pytest_t2sql.scoring.counterexamples.trees import written


def are_the_same(gold: str, other: str, tables: Iterable[Table], dialect: str) -> bool:
    """`tables` are those that the queries read. Raises ParseError."""
    trees = [parse_one(sql, dialect) for sql in (gold, other)]
    known: dict[str, object] = {
        table.name: {column.name: "unknown" for column in table.columns}
        for table in tables
        if not table.namespace
    }
    try:
        return (
            trees[0] == trees[1] or len({_canonical(t.copy(), known, dialect) for t in trees}) == 1
        )
    except (ParseError, SqlglotError):  # a name with no place, such as SQLite's double-quoted text
        return False


def _canonical(tree: exp.Expr, known: dict[str, object], dialect: str) -> str:
    tree = qualify(tree, dialect=dialect, schema=known, canonicalize_table_aliases=True)
    if isinstance(tree, exp.Select):
        outputs = {output.alias: output.unalias() for output in tree.selects}
        for column in [column for column in tree.find_all(exp.Column) if not column.table]:
            is_output = column.parent_select is tree and column.name in outputs
            if not is_output or len(outputs) < len(tree.selects):
                raise ParseError(f"it is unclear what {column.name!r} stands for")
            column.replace(exp.paren(outputs[column.name]))
        tree.set("expressions", [output.unalias() for output in tree.selects])
    return written(tree, dialect)
