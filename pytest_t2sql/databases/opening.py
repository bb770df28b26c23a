"""Open what a suite names under `database`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.settings import Limits
from pytest_t2sql.databases.base import Database
from pytest_t2sql.databases.sqlite.database import SQLite

OpenHook = Callable[[str, Limits], Database | None]
_DEFAULT_LIMITS = Limits()


def open_database(
    location: str | Path,
    *,
    folder: Path = Path(),
    limits: Limits = _DEFAULT_LIMITS,
    dialect: str | None = None,
    app_url: str | None = None,
    scratch_url: str | None = None,
    hook: OpenHook | None = None,
) -> Database:
    """Open a file or a URL. A relative path starts at `folder`.

    Raises T2SQLError, whose message says what to fix, or FileError for a fault inside a script.
    """
    location = str(location)
    if "://" in location and hook and (database := hook(location, limits)):
        return database
    if "://" in location and not location.startswith("sqlite:///"):
        raise T2SQLError(f"no engine takes {location.partition('://')[0]!r} URLs.")
    path = folder / location.removeprefix("sqlite:///")
    if not path.is_file():
        raise T2SQLError(f"there is no database file {str(path)!r}.")
    if path.suffix.lower() == ".sql":
        return SQLite.from_script(path, limits)
    return SQLite.from_file(path, limits)
