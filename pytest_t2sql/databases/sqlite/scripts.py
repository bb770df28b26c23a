"""Split and load SQL scripts as SQLite reads them."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from pytest_t2sql.core.errors import FileError, Problem
from pytest_t2sql.core.files import read_text
from pytest_t2sql.core.spaces import with_plain_spaces

_BEFORE_STATEMENT = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/|;)*", re.S)
_SEMICOLON_OR_QUOTED = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|;""", re.S
)


def statements(script: str) -> Iterator[tuple[int, str]]:
    """Each statement, with the offset at which it starts."""
    ends = (found.end() for found in _SEMICOLON_OR_QUOTED.finditer(script) if found[0] == ";")
    start = _skip(script, 0)
    for end in ends:
        if end > start and sqlite3.complete_statement(script[start:end]):
            yield start, script[start:end]
            start = _skip(script, end)
    if start < len(script):
        yield start, script[start:]


def load(path: Path, connection: sqlite3.Connection) -> None:
    script = with_plain_spaces(read_text(path, max_mb=1024))
    start = 0
    try:
        for start, statement in statements(script):  # noqa: B007 - the handler reads it
            connection.execute(statement)
        connection.commit()
    except (sqlite3.Error, ValueError) as error:
        message = f"SQLite cannot run this statement: {error}. Fix it, or name a database file."
        raise FileError([Problem(str(path), script.count("\n", 0, start) + 1, message)]) from None


def _skip(script: str, position: int) -> int:
    found = _BEFORE_STATEMENT.match(script, position)
    return found.end() if found else position
