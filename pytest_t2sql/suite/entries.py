"""Values read from a file, which know where they stand in it.

Readers keep every scalar as the text that was typed, so `id: 001` and a tag `no` stay what they
look like. Only the key that a value belongs to decides whether it is a number or a flag.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pytest_t2sql.core.text import one_line

Key = str | int


class Place(NamedTuple):
    file: Path
    line: int | None = None


class Bare(str):
    """Text written without quotes. In free-form data it may be a number or a flag."""

    __slots__ = ()


class Expanded(str):
    """Text that had variables in it. Messages show it as written, since they may be secret."""

    written: str


class Map(dict[str, Any]):
    """A mapping with the place of each key."""

    __slots__ = ("places",)

    def __init__(self) -> None:
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place


class Seq(list[Any]):
    """A list with the place of each element."""

    __slots__ = ("places",)

    def __init__(self) -> None:
        self.places: list[Place] = []

    def put(self, value: Any, place: Place) -> None:
        self.append(value)
        self.places.append(place)


class Entry(NamedTuple):
    """A value, its place, and the keys that lead to it. An absent value is None."""

    value: Any
    place: Place
    path: tuple[Key, ...] = ()

    @property
    def folder(self) -> Path:
        """Where a relative path in this value starts."""
        return self.place.file.parent

    @property
    def label(self) -> str:
        """How messages name this entry, such as `limits.rows`."""
        if len(self.path) == 2 and self.path[0] == "cases":
            return "this case"
        keys = [key for key in self.path if isinstance(key, str)]
        return f"`{one_line('.'.join(keys), 100)}`" if keys else "this"

    @property
    def shown(self) -> str:
        """How messages name this value."""
        if isinstance(self.value, dict | list):
            size = "a" if self.value else "an empty"
            return f"{size} {'mapping' if isinstance(self.value, dict) else 'list'}"
        if self.value is None:
            return "empty"
        return repr(one_line(str(getattr(self.value, "written", self.value)), 80))

    def has(self, key: Key) -> bool:
        if isinstance(self.value, list):
            return isinstance(key, int) and key < len(self.value)
        return isinstance(self.value, dict) and key in self.value

    def child(self, key: Key) -> Entry:
        if not self.has(key):
            return Entry(None, self.place, (*self.path, key))
        places = getattr(self.value, "places", None)
        return Entry(self.value[key], places[key] if places else self.place, (*self.path, key))

    def items(self) -> Iterator[tuple[str, Entry]]:
        """The keys and entries of a mapping. Anything else has none."""
        if isinstance(self.value, dict):
            yield from ((str(key), self.child(key)) for key in self.value)

    def elements(self) -> Iterator[Entry]:
        """The entries of a list. Any other value stands for a list of itself alone."""
        if isinstance(self.value, list):
            yield from map(self.child, range(len(self.value)))
        elif self.value is not None:
            yield self

    def holding(self, value: Any) -> Entry:
        return Entry(value, self.place, self.path)
