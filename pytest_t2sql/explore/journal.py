"""The file in which an unfinished search keeps what it has paid for: a line for each call."""

from __future__ import annotations

import json
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_t2sql.core.secrets import redact

_VERSION = 1
_DAY = 24 * 60 * 60
_LOG = logging.getLogger("pytest_t2sql")


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()

    def read(self, max_age_days: float) -> dict[str, Any]:
        """Lines that are old, cut short by a kill, or in another version are left out."""
        entries = {}
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(LookupError, RecursionError, TypeError, ValueError):
                    entry = json.loads(line)
                    is_fresh = abs(time.time() - entry["written"]) < max_age_days * _DAY
                    if entry["version"] == _VERSION and is_fresh:
                        entries[entry["key"]] = entry["value"]
        return entries

    def add(self, key: str, value: Any) -> None:
        """A value that holds a secret is not kept: masked, it would be another answer."""
        if _holds_a_secret(value):
            return
        entry = {"version": _VERSION, "written": int(time.time()), "key": key, "value": value}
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


def _holds_a_secret(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_holds_a_secret, value))
    return isinstance(value, str) and redact(value) != value
