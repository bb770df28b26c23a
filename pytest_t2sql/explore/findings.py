"""What a search tried and found, and the paper's two figures for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pytest_t2sql.core.variant import Variant
from pytest_t2sql.core.verdict import Verdict
from pytest_t2sql.explore.shrinking import Change

Ending = Literal["held", "rejected", "unsteady", "exposed"]
"""The app was right; the variant was unfair; its failure did not stand up; it was a discovery."""


@dataclass(frozen=True)
class Discovery:
    causes: Sequence[Change]
    variant: Variant
    """Of the causes alone, which its `change` names."""
    verdict: Verdict
    slot: str | None
    """Its name in the lock; None if it was there already."""


@dataclass(frozen=True)
class Unfair:
    """A failure that the user has rejected in the lock."""

    causes: Sequence[Change]


@dataclass(frozen=True)
class Attempt:
    """One variant that was written."""

    case: str
    round: int
    scope: str
    ending: Ending
    discovery: Discovery | None = None


@dataclass
class Findings:
    """Threads add to it as they go, so that a search that is cut short has one too."""

    cases: Sequence[str]
    correct: list[str] = field(default_factory=list)
    """The cases whose original the app gets right."""
    attempts: list[Attempt] = field(default_factory=list)
    archetypes: dict[str, list[Discovery]] = field(default_factory=dict)
    """By the archetype's summary."""
    outages: list[str] = field(default_factory=list)
    stage: str = ""
    """Where the search is."""

    @property
    def discoveries(self) -> list[Discovery]:
        """In the order of the suite's cases."""
        order = {case: position for position, case in enumerate(self.cases)}
        attempts = sorted(self.attempts, key=lambda attempt: order[attempt.case])
        return [attempt.discovery for attempt in attempts if attempt.discovery]

    def ended(self, ending: Ending) -> int:
        return sum(attempt.ending == ending for attempt in self.attempts)

    def ver(self, attempts: Sequence[Attempt]) -> float | None:
        """The share of the correct cases in which these attempts found a failure."""
        exposed = {attempt.case for attempt in attempts if attempt.discovery}
        return len(exposed) / len(self.correct) if self.correct else None


def apd(attempts: Sequence[Attempt]) -> float | None:
    """Attempts per discovery, rejected ones included. None where there is no discovery."""
    discoveries = sum(attempt.discovery is not None for attempt in attempts)
    return len(attempts) / discoveries if discoveries else None
