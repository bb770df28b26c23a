"""Put environment variables, and a case's `db`, into settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pytest_t2sql.core.secrets import SECRET_NAME
from pytest_t2sql.suite.entries import Entry, Expanded, Map, Seq
from pytest_t2sql.suite.problems import Problems

DB = "${db}"
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(\w+)(?::-((?:\$\{db\}|[^{}])*))?\})?")
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,200}:(\S{1,500})@")


def expanded(entry: Entry, problems: Problems) -> Any:
    """A copy of the value with its variables filled in. `${db}` stays for later."""
    if isinstance(entry.value, dict):
        mapping = Map()
        for key, inner in entry.items():
            mapping.put(key, expanded(inner, problems), inner.place)
        return mapping
    if isinstance(entry.value, list):
        elements = Seq()
        for inner in entry.elements():
            elements.put(expanded(inner, problems), inner.place)
        return elements
    if not isinstance(entry.value, str):
        return entry.value
    text = entry.value
    if "${" in text:
        text = Expanded(_VARIABLE.sub(lambda found: _value(found, entry, problems), text))
        text.written = entry.value
    for password in _URL_PASSWORD.findall(text):
        problems.hide(password)
        problems.hide(unquote(password))
    return text


def _value(found: re.Match[str], entry: Entry, problems: Problems) -> str:
    name, default = found.groups()
    if found[0] in (DB, "$${"):
        return DB if found[0] == DB else "${"
    if name is None:
        fix = "Write ${NAME} or ${NAME:-default}, or $${ for the characters themselves."
        problems.add_unknown(entry, f"{entry.label} has a malformed variable. {fix}")
        return found[0]
    value = os.environ.get(name)
    if not value and default is not None:
        value = default
    if value is None:
        fix = f"Set it, or give a default: ${{{name}:-default}}."
        if name.lower() in ("db", "db_id", "db_name"):
            fix += f" For a case's database, write {DB}."
        problems.add_unknown(entry, f"the environment variable {name} is not set. {fix}")
        return found[0]
    if SECRET_NAME.search(name):
        problems.hide(value)
    return value


def by_path(pattern: str, folder: Path, dbs: Iterable[str]) -> dict[Path, list[str]]:
    """The paths that a pattern stands for, each with the databases that it serves."""
    paths: dict[Path, list[str]] = {}
    for db in dbs:
        paths.setdefault(folder / pattern.replace(DB, db), []).append(db)
    return paths
