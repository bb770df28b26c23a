"""The joins that could be added to a query, best first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from pytest_t2sql.core.seeds import shuffled
from pytest_t2sql.variants.jqe.anchors import Anchors
from pytest_t2sql.variants.jqe.graph import Classes, JoinGraph, Shape
from pytest_t2sql.variants.jqe.links import Link, SchemaGraph
from pytest_t2sql.variants.jqe.options import JqeOptions
from pytest_t2sql.variants.jqe.query import Field, Query

# Every subset of the links to a table is a candidate, so their number needs a bound.
_MAX_COMBINED = 3
_MAX_COMBINABLE = 6


@dataclass(frozen=True)
class Candidate:
    links: tuple[Link, ...]
    shape: Shape
    """That of the query with this join."""
    rank: tuple[float, ...]
    """Lower is better."""


def candidates(
    anchors: Anchors,
    schema: SchemaGraph,
    options: JqeOptions,
    known: Container[Shape],
    seed: object,
) -> list[Candidate]:
    """Shapes that are not `known` come first, then the ranking, then the most natural joins."""
    query, graph = anchors.query, anchors.graph
    shown = {field[0].table.key for field in _outputs(query) if field[0].table}
    found = []
    for links in link_sets(query, graph, schema):
        row = anchors.row_source(links)
        places = anchors.places(links) or ([[row]] if row else [])
        if places:
            shape = graph.shape(places)
            rank = (
                shape in known,
                _score(links, schema, options),
                any(link.kind == "sibling" for link in links),
                not any(link.start.key in shown for link in links),
            )
            found.append(Candidate(links, shape, rank))
    return sorted(shuffled(found, seed, key=_name), key=lambda candidate: candidate.rank)


def link_sets(query: Query, graph: JoinGraph, schema: SchemaGraph) -> Iterator[tuple[Link, ...]]:
    """For each neighbour that the query does not read, the sets of links with none redundant."""
    read = {source.table.key: source for source in reversed(query.occurrences) if source.table}
    links = [link for s in reversed(read.values()) if s.table for link in schema.links(s.table)]

    def equalities(link: Link) -> list[tuple[Hashable, Hashable]]:
        source = read[link.start.key]
        return [(graph.equal.find((source, ours.lower())), new) for ours, new in link.pairs]

    by_table: dict[str, dict[Hashable, Link]] = defaultdict(dict)
    # Where the query's own equalities make two links one, the declared key stands for both.
    for link in sorted(links, key=lambda link: link.kind == "sibling"):
        if link.end.key not in read:
            same = frozenset(equalities(link))
            by_table[link.end.key].setdefault(same, link)
    for choices in by_table.values():
        own = list(choices.values())
        yield from ((link,) for link in own)
        for size in range(2, _MAX_COMBINED + 1):
            for chosen in combinations(own[:_MAX_COMBINABLE], size):
                pairs = [pair for link in chosen for pair in equalities(link)]
                if Classes().merge_all(pairs) == len(pairs) and not _collide(chosen):
                    yield chosen


def _collide(links: Sequence[Link]) -> bool:
    """Whether they equate two columns of one row, such as a flight's origin and destination."""
    ends = [(link.start.key, link.end_columns) for link in links]
    starts = [(link.start.key, link.start_columns) for link in links]
    return len(set(ends)) < len(ends) or len(set(starts)) < len(starts)


def _outputs(query: Query) -> list[Field]:
    return list(filter(None, map(query.origin, query.selects[0].selects)))


def _score(links: Sequence[Link], schema: SchemaGraph, options: JqeOptions) -> float:
    if options.ranks_by_centrality:
        size = schema.centrality(links[0].end, options.centrality)
    else:
        size = sum(len(link.end_columns) for link in links)
    return -size if options.ranking in ("most_central", "most_conditions") else size


def _name(candidate: Candidate) -> object:
    return [(k.start.key, k.start_columns, k.end.key, k.end_columns) for k in candidate.links]
