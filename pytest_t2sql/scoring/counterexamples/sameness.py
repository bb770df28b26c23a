"""Recognise the gold's own query under other aliases, qualifiers and spacing."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from pytest_t2sql.core.schema import Table
from pytest_t2sql.core.sql import parse_one


def are_the_same(gold: str, other: str, tables: Iterable[Table], dialect: str) -> bool:
    """`tables` are those that the queries read. Raises ParseError."""
    trees = [parse_one(sql, dialect) for sql in (gold, other)]
    if len({tree.sql(dialect, normalize=True, comments=False) for tree in trees}) == 1:
        return True
    known: dict[str, object] = {
        table.name: {column.name: "unknown" for column in table.columns}
        for table in tables
        if not table.namespace
    }
    try:
        return len({_canonical(tree.copy(), known, dialect) for tree in trees}) == 1
    except SqlglotError:  # a name that cannot be placed, such as SQLite's double-quoted text
        return False


def _canonical(tree: exp.Expr, known: dict[str, object], dialect: str) -> str:
    tree = qualify(tree, dialect=dialect, schema=known, canonicalize_table_aliases=True)
    if isinstance(tree, exp.Select):
        outputs = {output.alias: output.unalias() for output in tree.selects}
        # The only columns left without a table are those that name an output.
        named = [column for column in tree.find_all(exp.Column) if not column.table]
        is_clear = len(outputs) == len(tree.selects)
        if is_clear and all(c.parent_select is tree and c.name in outputs for c in named):
            for column in named:
                column.replace(exp.paren(outputs[column.name]))
            tree.set("expressions", [output.unalias() for output in tree.selects])
    return tree.sql(dialect, comments=False)
