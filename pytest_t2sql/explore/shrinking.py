"""Reduce the changes that break an app to those that matter, in few calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypeVar

from pytest_t2sql.core.text import listing


@dataclass(frozen=True, kw_only=True)
class Change:
    """One step from a case towards a variant, which can be taken or left by itself."""

    verb: str
    """Such as `renaming`."""
    subject: str
    """Such as `orders.status to stts`."""


C = TypeVar("C", bound=Change)


def shrink(changes: Sequence[C], breaks: Callable[[Sequence[C]], bool]) -> list[C]:
    """Changes that still break the app, of which none can be left out. All of them together do.

    This is delta debugging. Hypothesis's own shrinker would spend hundreds of paid calls where
    this finds a single cause in about two for each halving.
    """
    still_breaks = cache(lambda positions: breaks([changes[n] for n in positions]))
    kept, pieces = tuple(range(len(changes))), 2
    while len(kept) > 1:
        cuts = [len(kept) * n // pieces for n in range(pieces + 1)]
        if part := next(filter(still_breaks, (kept[a:b] for a, b in pairwise(cuts))), None):
            kept, pieces = part, 2
        elif rest := next(
            filter(still_breaks, (kept[:a] + kept[b:] for a, b in pairwise(cuts))), None
        ):
            kept, pieces = rest, max(pieces - 1, 2)
        elif pieces < len(kept):
            pieces = min(pieces * 2, len(kept))
        else:
            break
    return [changes[n] for n in kept]


def cause(changes: Sequence[Change]) -> str:
    """`renaming only orders.status to stts`."""
    if len(changes) == 1:
        return f"{changes[0].verb} only {changes[0].subject}"
    return listing([f"{change.verb} {change.subject}" for change in changes]) + ", together"
