"""What the names at one place in a statement can refer to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from pytest_t2sql.core.schema import Table


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    origin: tuple[str, str] | None = None
    """The table and column that using it reads. A subquery has already paid for its outputs."""


@dataclass(frozen=True, eq=False)
class Source:
    """One item of a FROM clause, or a query's result."""

    name: str = ""
    fields: tuple[Field, ...] = ()
    open: bool = False
    """Whether it may have more columns than `fields`."""
    table: Table | None = None
    locks: tuple[str, ...] = ()
    """The tables that FOR UPDATE would lock through it."""


@dataclass(frozen=True, eq=False)
class Relation:
    """Joined sources. `fields` is what `*` gives: a USING column is there once."""

    sources: tuple[Source, ...] = ()
    fields: tuple[Field, ...] = ()

    @classmethod
    def of(cls, source: Source) -> Relation:
        return cls((source,), source.fields)

    @property
    def open(self) -> bool:
        return any(source.open for source in self.sources)

    def __add__(self, other: Relation) -> Relation:
        return Relation(self.sources + other.sources, self.fields + other.fields)


@dataclass(eq=False)
class Cte:
    """A CTE is read when first used: one that nothing uses needs nothing."""

    node: exp.Expr
    scope: Scope
    recursive: bool
    being_read: bool = False
    anchor: Source | None = None
    """Its columns, once a recursive one's first arm has been read."""


@dataclass(frozen=True, eq=False)
class Scope:
    relation: Relation = Relation()
    outer: Scope | None = None
    ctes: Mapping[str, Cte] = field(default_factory=dict)
    aliases: frozenset[str] = frozenset()
    """Output names, or a lambda's parameters, that are in reach."""

    def inside(self, relation: Relation) -> Scope:
        return Scope(relation, self, self.ctes)

    def levels(self) -> Iterator[Scope]:
        """This scope and those around it, innermost first."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


def named(fields: tuple[Field, ...], name: str) -> list[Field]:
    return [field for field in fields if field.name == name]
