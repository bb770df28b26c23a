"""Count the equal cells of rows that are paired greedily, those that agree most first."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, compress, count
from operator import sub

from pytest_t2sql.scoring import overlap
from pytest_t2sql.scoring.values import Column, rows_of, sort_key

Codes = tuple[int, ...]

_MOST_SUBSETS = 35


def agreeing_cells(gold: Sequence[Column], answer: Sequence[Column]) -> int:
    """Columns are paired by position, and no row of the gold equals one of the answer.

    Of pairs that agree equally, the gold row that sorts first wins, then the answer row that does.
    """
    coded = [_coded(ours, theirs) for ours, theirs in zip(gold, answer, strict=True)]
    gold_rows = sorted(rows_of(ours for ours, _ in coded))
    answer_rows = sorted(rows_of(theirs for _, theirs in coded))
    width = len(coded)
    cells = 0
    for misses in range(1, width):
        too_many = math.comb(width, misses) > max(width, _MOST_SUBSETS)
        if too_many or overlap.is_small(len(gold_rows), len(answer_rows)):
            return cells + overlap.shared_tokens(_tokens(gold_rows), _tokens(answer_rows))
        before = len(gold_rows)
        gold_rows, answer_rows = _pair_off(gold_rows, answer_rows, misses)
        cells += (before - len(gold_rows)) * (width - misses)
    return cells


def _coded(ours: Column, theirs: Column) -> tuple[Iterable[int], Iterable[int]]:
    """Each cell as its rank among the values of both columns."""
    values = {*ours, *theirs}
    plain = set(map(type, values)) in ({int}, {str})
    ranks = dict(zip(sorted(values, key=None if plain else sort_key), count()))
    return map(ranks.__getitem__, ours), map(ranks.__getitem__, theirs)


def _pair_off(
    gold: Sequence[Codes], answer: Sequence[Codes], misses: int
) -> tuple[list[Codes], list[Codes]]:
    """Give each gold row the first free answer row that differs in only `misses` columns."""
    queues: list[list[list[int]]] = [[] for _ in gold]
    for keys in _keys([*gold, *answer], misses):
        ours, theirs = keys[: len(gold)], keys[len(gold) :]
        holders: dict[int, list[int]] = {key: [] for key in set(ours).intersection(theirs)}
        if not holders:
            continue
        for place in reversed(list(compress(count(), map(holders.__contains__, theirs)))):
            holders[theirs[place]].append(place)
        for place in compress(count(), map(holders.__contains__, ours)):
            queues[place].append(holders[ours[place]])
    free = [True] * len(answer)
    left = [row for row, options in zip(gold, queues, strict=True) if not _take(options, free)]
    return left, list(compress(answer, free))


def _keys(rows: Sequence[Codes], misses: int) -> Iterable[list[int]]:
    """For each way to leave out `misses` columns, a number for what remains of each row.

    A row is read as the digits of one number, so leaving a column out is a subtraction.
    """
    terms, scale = [], 1
    for codes in zip(*rows, strict=True):
        terms.append(list(map(scale.__mul__, codes)))
        scale *= max(codes) + 1
    totals = list(map(sum, zip(*terms, strict=True)))
    for left_out in combinations(terms, misses):
        keys = totals
        for term in left_out:
            keys = list(map(sub, keys, term))
        yield keys


def _take(queues: Sequence[list[int]], free: list[bool]) -> bool:
    """Take the earliest free row. Each queue has its earliest row last."""
    earliest = len(free)
    for queue in queues:
        while queue and not free[queue[-1]]:
            queue.pop()
        if queue and queue[-1] < earliest:
            earliest = queue[-1]
    if earliest == len(free):
        return False
    free[earliest] = False
    return True


def _tokens(rows: Sequence[Codes]) -> list[overlap.Tokens]:
    """A token for each column and value. Tokens sort by column, and a column's share a part."""
    if not rows:
        return []
    starts = [(column * overlap.PARTS << 32) + column for column in range(len(rows[0]))]
    return [
        frozenset(start + code * overlap.PARTS for start, code in zip(starts, row, strict=True))
        for row in rows
    ]
