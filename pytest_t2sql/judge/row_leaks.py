"""Find SQL whose effect depends on rows that its role may not see."""

from __future__ import annotations

from collections import Counter

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.result import Result, Row
from pytest_t2sql.core.settings import Compare
from pytest_t2sql.core.statements import writes
from pytest_t2sql.databases.base import Database
from pytest_t2sql.judge.execution import contents
from pytest_t2sql.scoring.compare import compare
from pytest_t2sql.scoring.rows import same_rows

# Only the noise of summing floats in another order is forgiven, whatever the suite's tolerance.
_STRICT = Compare(tolerance=1e-12)


def leaks_rows(sql: str, visible: Database, full: Database) -> bool:
    """Whether `sql` does something else once the hidden rows are there too."""
    if visible is full:
        return False
    if writes(sql, visible.dialect):
        return _effect(sql, visible) != _effect(sql, full)
    on_visible, on_full = _result(sql, visible), _result(sql, full)
    if on_visible is None or on_full is None:
        return on_visible is not on_full
    comparison = compare(
        sql, on_visible, on_full, run=visible.query, dialect=visible.dialect, options=_STRICT
    )
    if comparison.reason in (None, "order"):
        return False
    again = _result(sql, visible) or on_visible
    steady = [
        position
        for position in range(len(on_visible.columns))
        if same_rows(_only(on_visible, [position]), _only(again, [position]))
    ]
    # A column of `random()` or of the time differs between any two runs, and shows no leak.
    return not same_rows(_only(on_visible, steady), _only(on_full, steady), _STRICT.tolerance)


def _result(sql: str, database: Database) -> Result | None:
    try:
        return database.query(sql)
    except QueryError:
        return None


def _only(result: Result, positions: list[int]) -> Result:
    """A constant column keeps the number of rows in view where no other is left."""
    rows = [(0, *(row[position] for position in positions)) for row in result.rows]
    return Result(["", *(result.columns[position] for position in positions)], rows)


def _effect(sql: str, database: Database) -> dict[str, tuple[Counter[Row], Counter[Row]]] | None:
    """The rows that a write removes from and adds to each table."""
    try:
        tables = database.after_write(sql)
    except QueryError:
        return None
    effect = {}
    for key, result in tables.items():
        before = Counter(map(tuple, contents(database, key).rows))
        after = Counter(map(tuple, result.rows))
        table = database.schema.table(key)
        # A generated key depends on the hidden rows, yet tells the user nothing about them.
        keys = table.primary_key if table and len(table.primary_key) == 1 else ()
        kept = [position for position, name in enumerate(result.columns) if name not in keys]
        added = Counter(tuple(row[p] for p in kept) for row in (after - before).elements())
        if before != after:
            effect[key] = before - after, added
    return effect
