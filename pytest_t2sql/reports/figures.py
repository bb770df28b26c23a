"""Figures about a run that are not metrics, and so cannot be gated."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_t2sql.core.verdict import JoinStats, Verdict


@dataclass(frozen=True)
class Usage:
    calls: int
    cache_hits: int
    input_tokens: int
    output_tokens: int
    median_seconds: float | None
    p95_seconds: float | None


@dataclass(frozen=True)
class JoinAccuracy:
    joins: int
    items: int
    ex: float


@dataclass(frozen=True)
class JoinGraphs:
    """Means over the golds' join graphs."""

    joins: float
    degree: float
    cyclic: float


def usage(verdicts: Sequence[Verdict]) -> Usage:
    """Tokens and latency are those of this run's own calls."""
    called = [v for v in verdicts if v.seconds is not None and not v.cached]
    seconds = sorted(v.seconds or 0.0 for v in called)

    def percentile(share: float) -> float | None:
        return seconds[math.ceil(share * len(seconds)) - 1] if seconds else None

    return Usage(
        calls=len(called),
        cache_hits=sum(v.cached for v in verdicts),
        input_tokens=sum(v.input_tokens for v in called),
        output_tokens=sum(v.output_tokens for v in called),
        median_seconds=percentile(0.5),
        p95_seconds=percentile(0.95),
    )


def accuracy_by_joins(verdicts: Sequence[Verdict]) -> list[JoinAccuracy]:
    """Over originals and JQE items."""
    groups = defaultdict(list)
    for verdict in verdicts:
        if verdict.graph and verdict.outcome != "invalid":
            groups[verdict.graph["joins"]].append(verdict.outcome == "correct")
    return [JoinAccuracy(n, len(own), sum(own) / len(own)) for n, own in sorted(groups.items())]


def graphs_before_and_after(verdicts: Sequence[Verdict]) -> tuple[JoinGraphs, JoinGraphs] | None:
    """The originals that JQE expanded, and their expansions."""
    originals = {v.case: v.graph for v in verdicts if v.family == "original" and v.graph}
    expanded = [
        (originals[v.case], v.graph)
        for v in verdicts
        if v.family == "jqe" and v.graph and v.case in originals
    ]
    if not expanded:
        return None
    return _means([pair[0] for pair in expanded]), _means([pair[1] for pair in expanded])


def flipping(verdicts: Sequence[Verdict]) -> list[str]:
    """The ids of the items whose repeats ended in different outcomes."""
    outcomes = defaultdict(set)
    for verdict in verdicts:
        if verdict.outcome != "error":
            outcomes[verdict.id].add(verdict.outcome)
    return [id_ for id_, seen in outcomes.items() if len(seen) > 1]


def _means(graphs: Sequence[JoinStats]) -> JoinGraphs:
    return JoinGraphs(
        joins=sum(graph["joins"] for graph in graphs) / len(graphs),
        degree=sum(graph["degree"] for graph in graphs) / len(graphs),
        cyclic=sum(graph["cyclic"] for graph in graphs) / len(graphs),
    )
