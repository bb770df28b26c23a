"""The schema graph: the ways in which one table can be joined to another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.jqe.options import Centrality


@dataclass(frozen=True, eq=False)
class Link:
    """A whole key that leads from `start`, which a query reads, to `end`."""

    start: Table
    start_columns: tuple[str, ...]
    end: Table
    end_columns: tuple[str, ...]
    kind: Literal["parent", "child", "sibling"]
    """What `end` is to `start`: its key's target, a table that points at it, or one like it."""
    shared: Table | None = None
    """The table that two siblings both point at."""

    @property
    def pairs(self) -> Iterator[tuple[str, str]]:
        return zip(self.start_columns, self.end_columns, strict=True)

    @property
    def to_one(self) -> bool:
        """Whether a row of `start` has at most one partner."""
        keys = (self.end.primary_key, *self.end.unique)
        return any(key and set(key) <= set(self.end_columns) for key in keys)


class SchemaGraph:
    """Siblings are paired only on demand: a table with n children would make n² of them."""

    def __init__(self, schema: Schema) -> None:
        self._declared: dict[str, list[Link]] = defaultdict(list)
        for table in schema.tables:
            for key in dict.fromkeys(table.foreign_keys):
                target = schema.table(key.target)
                if target is None or target is table:
                    continue
                ours, theirs = key.columns, key.target_columns
                self._declared[table.key].append(Link(table, ours, target, theirs, "parent"))
                self._declared[target.key].append(Link(target, theirs, table, ours, "child"))

    @staticmethod
    def of(context: Context) -> SchemaGraph:
        return context.once(SchemaGraph, lambda: SchemaGraph(context.schema))

    def declared(self, table: Table) -> list[Link]:
        """The table's links to its parents and its children."""
        return self._declared.get(table.key, [])

    def between(self, start: Table, end: Table) -> list[Link]:
        return [link for link in self.declared(start) if link.end is end]

    def links(self, table: Table) -> list[Link]:
        """The declared links, then those to tables with a key to the same columns as ours."""
        parents = [link for link in self.declared(table) if link.kind == "parent"]
        return [*self.declared(table), *(link for up in parents for link in self._siblings(up))]

    def centrality(self, table: Table, kind: Centrality) -> float:
        """In the graph of the declared links."""
        if kind == "betweenness":
            return self._betweenness.get(table.key, 0)
        return len({link.end.key for link in self.declared(table)})

    @cached_property
    def _betweenness(self) -> Mapping[str, float]:
        import networkx

        edges = [(key, link.end.key) for key, links in self._declared.items() for link in links]
        graph: networkx.Graph[str] = networkx.Graph(edges)
        shares = networkx.betweenness_centrality(graph, normalized=False)
        # Rounded, so that tables that are placed alike tie, and the seed chooses between them.
        return {key: round(share, 6) for key, share in shares.items()}

    def _siblings(self, up: Link) -> Iterator[Link]:
        for down in self.declared(up.end):
            same_target = set(down.start_columns) == set(up.end_columns)
            if down.kind == "child" and down.end is not up.start and same_target:
                theirs = dict(down.pairs)
                columns = tuple(theirs[name] for name in up.end_columns)
                yield Link(up.start, up.start_columns, down.end, columns, "sibling", up.end)
