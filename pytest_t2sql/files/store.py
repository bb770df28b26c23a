"""Keep what was paid for between runs, by key.

Each entry is a JSON object with a version. One that is damaged or in another version is a miss,
and one that cannot be written costs only a warning.
"""

from __future__ import annotations

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.secrets import redacted
from pytest_t2sql.files.text import write_atomically

T = TypeVar("T")
Entry = dict[str, Any]

VERSION = 1
_DAY = 24 * 60 * 60
_DAMAGE = (T2SQLError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError)
_LOG = logging.getLogger("pytest_t2sql")


@dataclass(frozen=True)
class Store:
    """A file for each key, written atomically. With no folder, nothing is kept."""

    folder: Path | None
    name: str
    """What a warning calls it."""
    is_readable: bool = False
    """People review its files, so they are indented and keep their accents."""

    def get(self, key: str, read: Callable[[Entry], T]) -> T | None:
        """What `read` makes of the entry. It may raise on one that it cannot use."""
        with suppress(OSError):
            if self.folder:
                return _opened((self.folder / f"{key}.json").read_bytes(), read)
        return None

    def put(self, key: str, entry: Entry) -> None:
        if self.folder is None:
            return
        style: dict[str, Any] = {"indent": 2, "ensure_ascii": False} if self.is_readable else {}
        text = json.dumps({"version": VERSION, **entry}, **style)
        try:
            write_atomically(self.folder / f"{key}.json", text + "\n", sync=False)
        except OSError as error:
            _LOG.warning("Cannot write the %s in %s: %s.", self.name, self.folder, error.strerror)

    def forget(self, key: str) -> None:
        with suppress(OSError):
            if self.folder:
                (self.folder / f"{key}.json").unlink()


class Journal:
    """Entries that are read and cleared all at once, as the lines of one file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()

    def read(self, max_age_days: float) -> dict[str, Any]:
        values = {}

        def keep(entry: Entry) -> None:
            if is_fresh(entry["written"], max_age_days):
                values[entry["key"]] = entry["value"]

        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                _opened(line, keep)
        return values

    def add(self, key: str, value: Any) -> None:
        """A value that holds a secret is not kept: masked, it would be another answer."""
        if json.dumps(redacted(value)) != json.dumps(value):
            return
        entry = {"version": VERSION, "written": int(time.time()), "key": key, "value": value}
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, self._path.open("ab") as file:
                # The newline comes first, to end a line that a kill has cut short.
                file.write(f"\n{json.dumps(entry)}".encode())
        except OSError as error:
            _LOG.warning("Cannot write %s, so exploring cannot resume: %s.", self._path, error)

    def clear(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def is_fresh(written: float, max_age_days: float | None) -> bool:
    """`written` is in seconds since 1970. A time far ahead is as doubtful as one long past."""
    return max_age_days is None or abs(time.time() - written) < max_age_days * _DAY


def _opened(data: bytes, read: Callable[[Entry], T]) -> T | None:
    try:
        entry = json.loads(data)
        return read(entry) if entry["version"] == VERSION else None
    except _DAMAGE:
        return None
