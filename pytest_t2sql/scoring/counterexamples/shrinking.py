"""Take rows out of a counterexample for as long as it stays one."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pytest_t2sql.scoring.counterexamples.integrity import lawful
from pytest_t2sql.scoring.counterexamples.space import Rows, Space

_MOST_STEPS = 300


def shrink(rows: Rows, space: Space, separates: Callable[[Rows], bool]) -> Rows:
    """A row goes together with those that point at it, so foreign keys hold at every step."""
    tried: list[Rows] = []
    smaller = _smaller(rows, space)
    while len(tried) < _MOST_STEPS and (fewer := next(smaller, None)) is not None:
        if fewer not in tried:
            tried.append(fewer)
            if separates(fewer):
                rows, smaller = fewer, _smaller(fewer, space)
    return rows


def _smaller(rows: Rows, space: Space) -> Iterator[Rows]:
    """Without a stretch of one table's rows: long stretches first, and single rows last."""
    length = max(map(len, rows.values()), default=0)
    while length:
        for key, table in rows.items():
            for start in reversed(range(0, len(table), length)):
                rest = [*table[:start], *table[start + length :]]
                if fewer := lawful({**rows, key: rest}, space):
                    yield fewer
        length //= 2
