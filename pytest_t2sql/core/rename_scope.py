"""What the names in a statement stand for, both before and after a renaming."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from sqlglot import exp

from pytest_t2sql.core.schema import Table

When = Literal["old", "new"]


@dataclass(frozen=True)
class Name:
    """A name in the form in which the dialect compares names, and its new spelling."""

    old: str
    new: str
    spelling: str


@dataclass(frozen=True, eq=False)
class Field:
    """A column that a source or a query offers."""

    name: Name
    source: Source | None = None
    origin: tuple[str, str] | None = None
    """The table's key and the column, if it is one of the schema's."""
    merged: tuple[Field, ...] = ()
    """For a column that USING or NATURAL made of several: those that give its value."""
    split: bool = False
    """Whether that join is now written with ON, so that the column no longer exists."""


@dataclass(eq=False)
class Source:
    """One entry of a FROM clause."""

    name: Name | None
    table: Table | None = None
    fields: list[Field] = field(default_factory=list)
    opaque: bool = False
    """Whether it may have columns that are not known here, as a table function does."""


@dataclass(eq=False)
class Row:
    """What a FROM clause, or a part of one, offers to bare names and to `*`."""

    old: list[Field] = field(default_factory=list)
    new: list[Field] = field(default_factory=list)

    def find(self, name: str, when: When) -> list[Field]:
        return _named(self.old if when == "old" else self.new, name, when)


@dataclass(frozen=True)
class Cte:
    name: Name
    outputs: Callable[[], list[Field]]


@dataclass(eq=False)
class Scope:
    outer: Scope | None = None
    ctes: dict[str, Cte] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    row: Row = field(default_factory=Row)
    aliases: list[Field] = field(default_factory=list)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def cte(self, name: str) -> Cte | None:
        return next((scope.ctes[name] for scope in self.chain() if name in scope.ctes), None)

    def opaque_sources(self) -> list[Source]:
        return [source for scope in self.chain() for source in scope.sources if source.opaque]

    def named_sources(self, name: str) -> list[Source]:
        """Innermost first."""
        sources = (source for scope in self.chain() for source in scope.sources)
        return [source for source in sources if source.name and source.name.old == name]

    def find(self, name: str, when: When) -> list[Field]:
        """What a bare name stands for. More than one means that it is ambiguous."""
        for scope in self.chain():
            if found := scope.row.find(name, when) or _named(scope.aliases, name, when):
                return found
        return []


def branches(query: exp.Expr) -> list[exp.Expr]:
    """The queries that a set operation combines, from left to right."""
    found, stack = [], [query]
    while stack:
        node = stack.pop()
        if isinstance(node, exp.SetOperation):
            stack += [node.expression, node.this]
        elif isinstance(node, exp.Subquery):
            stack.append(node.this)
        else:
            found.append(node)
    return found


def _named(fields: list[Field], name: str, when: When) -> list[Field]:
    if when == "old":
        return [field for field in fields if field.name.old == name]
    return [field for field in fields if field.name.new == name]
