"""Hold any engine's results to the suite's limits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.result import Row
from pytest_t2sql.core.settings import Limits

MB = 2**20
_BYTES_PER_CELL = 8
_GROWTH_IN_MEMORY = 10
"""How many times its size on disk a table may take once it is read."""


def collect(rows: Iterable[Row], limits: Limits) -> list[Row]:
    """Read rows one by one, and stop as soon as they pass a limit."""
    kept: list[Row] = []
    room = limits.result_mb * MB
    for row in rows:
        room -= _size(row)
        if room < 0 or len(kept) == limits.rows:
            kept.clear()  # The error's traceback would keep them.
            raise too_large(limits) if room < 0 else _too_many(limits)
        kept.append(row)
    return kept


def for_contents(limits: Limits, rows: int, size: int) -> Limits:
    """Limits for reading a table after a write: what was there before is not the write's fault."""
    room = limits.result_mb + size * _GROWTH_IN_MEMORY // MB
    return replace(limits, rows=limits.rows + rows, result_mb=room)


def too_large(limits: Limits) -> QueryError:
    return QueryError("too_large", f"the result is over {limits.result_mb:g} MB (limits.result_mb)")


def timed_out(limits: Limits) -> QueryError:
    message = f"the query ran for over {limits.query_seconds:g} s (limits.query_seconds)"
    return QueryError("timeout", message)


def _too_many(limits: Limits) -> QueryError:
    return QueryError("too_large", f"the result has over {limits.rows:,} rows (limits.rows)")


def _size(row: Row) -> int:
    size = _BYTES_PER_CELL * len(row)
    for cell in row:
        if isinstance(cell, (str, bytes)):
            size += len(cell)
        elif isinstance(cell, tuple):
            size += _size(cell)
    return size
