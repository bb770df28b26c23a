"""The keys under `variants: {sage: ...}`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Scope = Literal["query", "relevant", "irrelevant"]
_MOST_PER_SCOPE = 20


@dataclass(frozen=True, kw_only=True)
class SageOptions:
    scopes: tuple[Scope, ...] = ("query", "relevant", "irrelevant")
    per_scope: int = 1
    """How many variants of each case every scope has."""

    def __post_init__(self) -> None:
        if not self.scopes or len(set(self.scopes)) < len(self.scopes):
            raise ValueError("list one or more of query, relevant and irrelevant, each once")
        if not 1 <= self.per_scope <= _MOST_PER_SCOPE:
            raise ValueError(f"set per_scope to a number from 1 to {_MOST_PER_SCOPE}")
