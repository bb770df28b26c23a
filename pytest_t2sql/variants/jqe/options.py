"""The suite's keys under `variants: {jqe: ...}`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Ranking = Literal["most_conditions", "fewest_conditions", "most_central", "least_central"]
Centrality = Literal["degree", "betweenness"]

_MAX_PER_CASE = 20
_MAX_DEPTH = 10


@dataclass(frozen=True, kw_only=True)
class JqeOptions:
    per_case: int = 1
    """How many slots each case has."""
    depth: int = 1
    """How many tables a variant adds, as far as the schema and the data allow."""
    ranking: Ranking = "most_conditions"
    """Which joins come first: by their conditions, or by the new table's centrality."""
    centrality: Centrality = "degree"
    """A table's number of neighbours, or its share of the shortest paths between other tables."""
    budget: int | None = None
    """The most variants for one database."""
    per_shape: int | None = None
    """Keep a variant only while fewer queries than this, golds included, have its join shape."""

    def __post_init__(self) -> None:
        for key, most in (("per_case", _MAX_PER_CASE), ("depth", _MAX_DEPTH)):
            if not 1 <= getattr(self, key) <= most:
                raise ValueError(f"{key} must be from 1 to {most}, not {getattr(self, key)}.")
        for key, limit in (("budget", self.budget), ("per_shape", self.per_shape)):
            if limit is not None and limit < 1:
                raise ValueError(f"{key} must be 1 or more. Leave it out for no limit.")
        if self.centrality != "degree" and not self.ranks_by_centrality:
            raise ValueError("centrality needs `ranking: most_central` or `least_central`.")

    @property
    def ranks_by_centrality(self) -> bool:
        return self.ranking in ("most_central", "least_central")
