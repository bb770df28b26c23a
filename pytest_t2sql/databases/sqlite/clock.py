"""Give every statement the same time of day, in views, defaults and triggers too."""

from __future__ import annotations

import re
import sqlite3
from datetime import datetime
from functools import cache, partial
from typing import Any

MAY_READ_CLOCK = re.compile(
    r"""['"]now['"]|current_(date|time)|(date|time|day|epoch)\s*\(\s*\)|strftime\('[^']*'\)""", re.I
)
_KEYWORDS = {"current_date": "%Y-%m-%d", "current_time": "%H:%M:%S"}
_KEYWORDS["current_timestamp"] = " ".join(_KEYWORDS.values())
_TIME_ARGUMENT = {
    "date": 0,
    "time": 0,
    "datetime": 0,
    "julianday": 0,
    "unixepoch": 0,
    "strftime": 1,
}


def stop_clock(connection: sqlite3.Connection, now: datetime) -> None:
    """Replace the date functions with ones that hand `now` to SQLite's own."""
    for name, form in _KEYWORDS.items():
        connection.create_function(name, 0, partial(now.strftime, form))
    moment = now.replace(tzinfo=None).isoformat(" ", "milliseconds")
    for name in _TIME_ARGUMENT:
        connection.create_function(name, -1, partial(_call, name, moment), deterministic=True)


def _call(name: str, moment: str, *given: Any) -> Any:
    arguments, place = list(given), _TIME_ARGUMENT[name]
    if len(arguments) == place or (len(arguments) > place and str(given[place]).lower() == "now"):
        arguments[place : place + 1] = [moment]
    marks = ", ".join("?" * len(arguments))
    return _plain().execute(f"SELECT {name}({marks})", arguments).fetchone()[0]


@cache
def _plain() -> sqlite3.Connection:
    """For a worker process, which has one thread."""
    return sqlite3.connect(":memory:")
