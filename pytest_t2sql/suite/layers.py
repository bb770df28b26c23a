"""Read a suite file, laid over the files that it extends."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_t2sql.suite.entries import Entry, Map, Place
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.readers.files import existing, read_yaml_file
from pytest_t2sql.suite.shapes import KEYS, PLAIN_KEYS, TEXT, VERSION
from pytest_t2sql.suite.validation import read, unknown
from pytest_t2sql.suite.variables import expanded

MAX_FILES = 30
_MERGED = {"cache", "compare", "explore", "foreign_keys", "generator", "limits", "pairing", "roles"}
_MERGED |= {"thresholds", "scores"}
"""Mappings that a file changes key by key. It replaces any other value whole."""


@dataclass(frozen=True)
class Layers:
    root: Entry
    files: frozenset[Path]


def read_layers(path: Path, problems: Problems, *, with_app: bool) -> Layers | None:
    """None if a file cannot be read, since what it lacks would then be reported as missing."""
    reader = _Reader(problems)
    merged = reader.layer(Entry(str(path), Place(path)), path, ())
    if not reader.complete:
        return None
    root = Entry(merged, Place(path, 1))
    for key, entry in list(root.items()):
        if key != "cases" and (with_app or key != "app"):
            merged[key] = expanded(entry, problems)
    return Layers(root, frozenset(reader.files))


class _Reader:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self.files: list[Path] = []
        self.complete = True

    def layer(self, naming: Entry, path: Path, chain: tuple[Path, ...]) -> Map:
        own = None
        with self._problems.caught(naming):
            own = self._own(naming, existing(path) if chain else path, chain)
        if own is None:
            self.complete = False
            return Map()
        merged = Map()
        extends = own.child("extends")
        for entry in extends.holding(expanded(extends, self._problems)).elements():
            if name := read(entry, TEXT, self._problems):
                base = self.layer(entry, entry.folder / name, (*chain, path))
                merged = _merge(merged, Entry(base, entry.place))
            else:
                self.complete = False
        return _merge(merged, own)

    def _own(self, naming: Entry, path: Path, chain: tuple[Path, ...]) -> Entry | None:
        if any(path.samefile(earlier) for earlier in chain):
            circle = " -> ".join(file.name for file in (*chain, path))
            self._problems.add(naming, f"`extends` goes in a circle: {circle}. Remove one link.")
            return None
        if len(self.files) == MAX_FILES:
            self._problems.add(naming, f"`extends` leads to over {MAX_FILES} files. Use fewer.")
            return None
        root = read_yaml_file(path, self._problems)
        self.files.append(path.resolve())
        if root.value is None and chain:
            return root.holding(Map())
        if not isinstance(root.value, dict):
            message = "a suite must be a mapping with `database` and `cases`"
            self._problems.add(root, f"{message}, but this file is {root.shown}.")
            return None
        if not self._is_readable(root.child("version")):
            return None
        for key, entry in root.items():
            if key not in KEYS and not key.startswith("x-"):
                self._problems.add(entry, unknown("key", key, KEYS))
        return root

    def _is_readable(self, version: Entry) -> bool:
        text = str(version.value)
        if text.isascii() and text.isdigit() and float(text) > VERSION:
            message = f"this file has format version {text[:20]}, and this release reads {VERSION}."
            self._problems.add(version, f"{message} Upgrade pytest-t2sql.")
            return False
        if version.value is not None:
            read(version, PLAIN_KEYS["version"], self._problems)
        return True


def _merge(base: Map, over: Entry) -> Map:
    merged = Map()
    merged.update(base)
    merged.places.update(base.places)
    for key, entry in over.items():
        # An empty key changes nothing: commenting out its lines must not drop inherited gates.
        if over.path or (key in KEYS and key != "extends" and entry.value is not None):
            merged.put(key, _changed(base.get(key), entry), entry.place)
    return merged


def _changed(old: Any, new: Entry) -> Any:
    both = isinstance(old, Map) and isinstance(new.value, Map)
    return _merge(old, new) if both and _MERGED.issuperset(new.path) else new.value
