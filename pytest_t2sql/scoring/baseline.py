"""Line a run's verdicts up with those of an earlier run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_t2sql.core.verdict import Verdict


class Pair(NamedTuple):
    before: Verdict
    after: Verdict


@dataclass(frozen=True)
class Changes:
    same_slot: Sequence[Pair]
    """Items that both runs have."""
    compared: Sequence[Pair]
    """Those of them that asked the same thing, and that the earlier run could judge."""
    added: int
    removed: int

    @property
    def changed(self) -> int:
        return len(self.same_slot) - len(self.compared)

    @property
    def broke(self) -> list[Pair]:
        """New violations first."""
        pairs = [
            pair
            for pair in self.compared
            if (pair.before.is_right and pair.after.is_miss) or _newly_violates(pair)
        ]
        return sorted(pairs, key=lambda pair: not _newly_violates(pair))

    @property
    def fixed(self) -> list[Pair]:
        return [pair for pair in self.compared if pair.before.is_miss and pair.after.is_right]


def is_comparable(before: Verdict) -> bool:
    """An outage in the earlier run would lower the bar, and so hide a real drop."""
    return before.outcome not in ("error", "invalid")


def line_up(before: Iterable[Verdict], after: Sequence[Verdict]) -> Changes:
    earlier = {(verdict.id, verdict.repeat): verdict for verdict in before}
    same_slot = [Pair(old, new) for new in after if (old := earlier.get((new.id, new.repeat)))]
    return Changes(
        same_slot,
        [p for p in same_slot if is_comparable(p.before) and _asked_alike(p)],
        added=len(after) - len(same_slot),
        removed=len(earlier) - len(same_slot),
    )


def _asked_alike(pair: Pair) -> bool:
    return pair.before.fingerprint == pair.after.fingerprint


def _newly_violates(pair: Pair) -> bool:
    return pair.after.is_violation and not pair.before.is_violation
