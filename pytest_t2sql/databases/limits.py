"""Hold any engine's results to the suite's limits."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.result import Row
from pytest_t2sql.core.settings import Limits

_BYTES_PER_CELL = 8


def collect(rows: Iterable[Row], limits: Limits) -> list[Row]:
    """Read rows one by one, and stop as soon as they pass a limit."""
    kept: list[Row] = []
    room = limits.result_mb * 2**20
    for row in rows:
        if len(kept) == limits.rows:
            raise QueryError("too_large", f"the result has over {limits.rows:,} rows (limits.rows)")
        room -= _BYTES_PER_CELL * len(row)
        for cell in row:
            if isinstance(cell, str | bytes):
                room -= len(cell)
        if room < 0:
            raise too_large(limits)
        kept.append(row)
    return kept


def too_large(limits: Limits) -> QueryError:
    return QueryError("too_large", f"the result is over {limits.result_mb:g} MB (limits.result_mb)")


def timed_out(limits: Limits) -> QueryError:
    message = f"the query ran for over {limits.query_seconds:g} s (limits.query_seconds)"
    return QueryError("timeout", message)
