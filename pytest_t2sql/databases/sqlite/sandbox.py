"""Run a model's SQL on a SQLite connection, so that it changes nothing and ends in time."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from pytest_t2sql.core.errors import OutageError, QueryError
from pytest_t2sql.core.result import Result
from pytest_t2sql.core.settings import Limits
from pytest_t2sql.databases.limits import collect, timed_out, too_large

WRITING = frozenset({sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE})
_READING = frozenset({sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE})
_READING_PRAGMAS = frozenset(
    {"data_version", "foreign_key_list", "index_info", "index_list", "table_info", "table_xinfo"}
)
_UNSAFE_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer"})
_OUTAGES = frozenset(
    {
        sqlite3.SQLITE_BUSY,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_NOTADB,
    }
)
_STEPS_BETWEEN_CHECKS = 1000


def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    """Deny what a read-only file still allows: ATTACH, VACUUM INTO, temp tables and settings.

    Plain writes pass, since `json_each` and other virtual tables prepare some of their own. A
    read-only connection stops them when they run.
    """
    if action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in _UNSAFE_FUNCTIONS
    elif action == sqlite3.SQLITE_PRAGMA:
        allowed = (first or "").lower() in _READING_PRAGMAS
    else:
        allowed = action in _READING or action in WRITING
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def fetch(connection: sqlite3.Connection, sql: str, limits: Limits) -> Result:
    """Run one query under the limits."""
    with guarded(connection, limits):
        connection.text_factory = str
        try:
            return _fetch(connection, sql, limits)
        except sqlite3.OperationalError as error:
            if "decode" not in str(error):
                raise
        connection.text_factory = lenient_text
        return _fetch(connection, sql, limits)


def lenient_text(data: bytes) -> str:
    """Text that is not UTF-8 keeps its bytes, so that different values stay different."""
    return data.decode("utf-8", "surrogateescape")


@contextmanager
def guarded(connection: sqlite3.Connection, limits: Limits) -> Iterator[None]:
    """Bound time and the size of values, and turn SQLite's errors into ours."""
    deadline = time.monotonic() + limits.query_seconds
    connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(int(limits.result_mb * 2**20), 2**31 - 1))
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT and time.monotonic() <= deadline:
            # Ctrl-C is raised inside the progress handler, where sqlite3 swallows it.
            raise KeyboardInterrupt from None
        raise _translated(error, code, limits) from None
    except (MemoryError, OverflowError):
        raise too_large(limits) from None
    except ValueError as error:  # a NUL or a lone surrogate in the SQL
        raise QueryError("sql_error", str(error)) from None
    finally:
        connection.set_progress_handler(None, 0)


def _fetch(connection: sqlite3.Connection, sql: str, limits: Limits) -> Result:
    start = time.perf_counter()
    with closing(connection.execute(sql.rstrip("; \t\r\n"))) as cursor:
        if cursor.description is None:
            raise QueryError("sql_error", "the statement is not a query")
        columns = tuple(column[0] for column in cursor.description)
        return Result(columns, collect(cursor, limits), time.perf_counter() - start)


def _translated(error: sqlite3.Error, code: int, limits: Limits) -> Exception:
    if code == sqlite3.SQLITE_INTERRUPT:
        return timed_out(limits)
    if code in (sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_FULL):
        return too_large(limits)
    if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
        return QueryError("not_read_only", "the statement does more than read, so it was not run")
    if code in _OUTAGES:
        return OutageError(f"SQLite failed: {error}")
    return QueryError("sql_error", str(error))
