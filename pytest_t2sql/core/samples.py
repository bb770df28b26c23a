"""The first rows of a result, as text for a report."""

from __future__ import annotations

from pytest_t2sql.core.result import Result
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.text import shorten
from pytest_t2sql.core.verdict import RowSample

_WIDEST_CELL = 120


def sample(result: Result, rows: int = 5) -> RowSample:
    return {
        "columns": [shorten(redact(name), _WIDEST_CELL) for name in result.columns],
        "rows": [[_cell(value) for value in row] for row in result.rows[:rows]],
        "count": len(result.rows),
    }


def _cell(value: object) -> str:
    """Quoted as in SQL, so that NULL and 'NULL', or 1 and '1', look different."""
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return shorten(f"x'{value[:_WIDEST_CELL].hex()}'", _WIDEST_CELL)
    if isinstance(value, str):
        return f"'{shorten(redact(value), _WIDEST_CELL)}'"
    return shorten(str(value), _WIDEST_CELL)
