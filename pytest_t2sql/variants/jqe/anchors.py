"""Which of a query's tables a sentence can extend, so that it has only one reading."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sqlglot import exp

from pytest_t2sql.core.schema import Table
from pytest_t2sql.variants.jqe.links import Link
from pytest_t2sql.variants.jqe.query import Query, Source, aggregates, compares_rows, is_limited
from pytest_t2sql.variants.jqe.step import Filter


class Anchors:
    """`added` holds the keys of the tables that earlier steps joined."""

    def __init__(self, query: Query, added: Collection[str] = ()) -> None:
        self.query = query
        self._added = added
        self._filterable: dict[str, bool] = {}

    def places(self, links: Sequence[Link]) -> list[list[Source]]:
        """Where a filter joins the new table: in each SELECT, the source of each link."""
        starts = [self.query.occurrences_of(link.start) for link in links]
        if not all(self._can_filter(link.start) for link in links):
            return []
        places = [list(sources) for sources in zip(*starts, strict=False)]
        together = all(source.select is place[0].select for place in places for source in place)
        return places if together and all(len(s) == len(places) for s in starts) else []

    def row_source(self, links: Sequence[Link]) -> Source | None:
        """The source that a new output column hangs on, if each result row has one row of it."""
        link, root = links[0], self.query.tree
        if len(links) > 1 or link.kind == "sibling" or not isinstance(root, exp.Select):
            return None
        if root.args.get("distinct") or aggregates(root):
            return None
        found = [source for source in self.query.sources(root) if source.table is link.start]
        return found[0] if len(found) == 1 and not found[0].optional else None

    def filter(self, links: Sequence[Link]) -> Filter:
        """A filter with no condition yet, which knows what its question will have to settle."""
        places, query = self.places(links), self.query
        return Filter(
            first=is_limited(query.tree) or any(map(compares_rows, query.selects)),
            repeated=len(places) > 1,
            empties_groups=any(self._groups_by_another(place) for place in places),
        )

    def _groups_by_another(self, place: Sequence[Source]) -> bool:
        select = place[0].select
        group = select.args.get("group")
        if group is None or len(self.query.sources(select)) == 1:
            return False
        origins = map(self.query.origin, group.expressions)
        return len(place) > 1 or any(not field or field[0] is not place[0] for field in origins)

    def _can_filter(self, table: Table) -> bool:
        if table.key not in self._filterable:
            found = self.query.occurrences_of(table)
            self._filterable[table.key] = (
                not any(source.optional for source in found)
                and len({id(source.select) for source in found}) == len(found) > 0
                and (table.key in self._added or self._is_subject(table))
            )
        return self._filterable[table.key]

    def _is_subject(self, table: Table) -> bool:
        """Whether "consider only these rows" can mean nothing but a filter at each occurrence."""
        query = self.query
        if not self._feeds(query.tree, table) or self._plays_two_parts(table):
            return False
        for select in query.selects:
            sources = query.sources(select)
            # A view or a function may read the table where no filter can reach it.
            if any(s.table.is_view if s.table else s.inner is None for s in sources):
                return False
            # Is "the average order" that of all orders, or that of the remaining customers?
            ours = any(s.table and s.table.key in self._added for s in sources)
            if compares_rows(select) and not ours and not self._feeds(select, table):
                return False
        return True

    def _feeds(self, node: exp.Expr, table: Table) -> bool:
        """Whether every row of this query comes from a row of the table."""
        node = node.unnest()
        if isinstance(node, exp.Select):
            return any(
                source.table is table or (source.inner and self._feeds(source.inner, table))
                for source in self.query.sources(node)
                if not source.optional
            )
        if isinstance(node, exp.Union):
            return self._feeds(node.left, table) and self._feeds(node.right, table)
        if isinstance(node, exp.Intersect):
            return self._feeds(node.left, table) or self._feeds(node.right, table)
        return isinstance(node, exp.Except) and self._feeds(node.left, table)

    def _plays_two_parts(self, table: Table) -> bool:
        """Such as people and their friends: a reader could not tell which of them are meant."""
        for source in self.query.occurrences:
            assert source.table
            keys = {key.columns for key in source.table.foreign_keys if key.target == table.key}
            if source.table is not table and len(keys) > 1:
                return True
        own = {n.lower() for k in table.foreign_keys if k.target == table.key for n in k.columns}
        return bool(own) and any(
            column.name.lower() in own for column in self.query.tree.find_all(exp.Column)
        )
