"""Count the equal cells of rows that are paired greedily, those that agree most first."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, compress, count, repeat
from operator import add, sub
from typing import Any

from pytest_t2sql.scoring import overlap
from pytest_t2sql.scoring.values import Column, rows_of, sort_key

Codes = Sequence[int]
"""A column, with each cell as its rank. Flat arrays keep long results within the CPU's caches."""

_MOST_SUBSETS = 35
_NONE = -1


def agreeing_cells(gold: Sequence[Column], answer: Sequence[Column]) -> int:
    """Columns are paired by position, and no row of the gold equals one of the answer.

    Of pairs that agree equally, the gold row that sorts first wins, then the answer row that does.
    """
    coded = [_coded(*columns) for columns in zip(gold, answer, strict=True)]
    bases = [max(max(a), max(b)) + 1 for a, b in coded]
    scales = [math.prod(bases[column + 1 :]) for column in range(len(bases))]
    ours, theirs = (_sorted(side, scales) for side in zip(*coded, strict=True))
    width = len(coded)
    cells = 0
    for misses in range(1, width):
        before = len(ours[0])
        too_many = math.comb(width, misses) > max(width, _MOST_SUBSETS)
        if too_many or overlap.is_small(before, len(theirs[0])):
            return cells + overlap.shared_tokens(_tokens(ours), _tokens(theirs))
        ours, theirs = _pair_off(ours, theirs, scales, misses)
        cells += (before - len(ours[0])) * (width - misses)
    return cells


def _coded(ours: Column, theirs: Column) -> tuple[Codes, Codes]:
    firsts: dict[object, int] = {}
    first_places = array("i", map(firsts.setdefault, ours + theirs, count()))
    plain = set(map(type, firsts)) in ({int}, {float}, {str}) and math.nan not in firsts
    keys: list[Any] = list(firsts if plain else map(sort_key, firsts))
    places = array("i", firsts.values())
    ranks = array("i", [0]) * len(first_places)
    for rank, value in enumerate(sorted(range(len(keys)), key=keys.__getitem__)):
        ranks[places[value]] = rank
    codes = array("i", map(ranks.__getitem__, first_places))
    return codes[: len(ours)], codes[len(ours) :]


def _numbers(columns: Sequence[Codes], scales: Sequence[int]) -> list[int]:
    """Each row read as the digits of one number. Leaving a column out is then a subtraction."""
    numbers = [0] * len(columns[0])
    for codes, scale in zip(columns, scales, strict=True):
        numbers = list(map(add, numbers, map(scale.__mul__, codes)))
    return numbers


def _sorted(columns: Sequence[Codes], scales: Sequence[int]) -> list[Codes]:
    numbers = _numbers(columns, scales)
    return _picked(columns, sorted(range(len(numbers)), key=numbers.__getitem__))


def _picked(columns: Sequence[Codes], places: Iterable[int]) -> list[Codes]:
    order = array("i", places)
    return [array("i", map(codes.__getitem__, order)) for codes in columns]


def _keys(columns: Sequence[Codes], scales: Sequence[int], misses: int) -> Iterator[list[int]]:
    """For each way to leave out `misses` columns, a number for what remains of each row."""
    numbers = _numbers(columns, scales)
    for left_out in combinations(range(len(columns)), misses):
        keys = numbers
        for column in left_out:
            keys = list(map(sub, keys, map(scales[column].__mul__, columns[column])))
        yield keys


def _pair_off(
    gold: Sequence[Codes], answer: Sequence[Codes], scales: Sequence[int], misses: int
) -> tuple[list[Codes], list[Codes]]:
    """Give each gold row the first free answer row that differs in only `misses` columns."""
    keys = zip(_keys(gold, scales, misses), _keys(answer, scales, misses), strict=True)
    indexes = [_Index(ours, theirs) for ours, theirs in keys]
    free = [True] * len(answer[0])
    left = []
    for place, groups in enumerate(zip(*(index.groups for index in indexes), strict=True)):
        partners = [
            index.first_free(group, free)
            for index, group in zip(indexes, groups, strict=True)
            if group != _NONE
        ]
        if (partner := min(partners, default=len(free))) < len(free):
            free[partner] = False
        else:
            left.append(place)
    return _picked(gold, left), _picked(answer, compress(count(), free))


class _Index:
    """The answer rows that share a key with a gold row, as linked lists, earliest first."""

    def __init__(self, gold: Sequence[int], answer: Sequence[int]) -> None:
        shared = dict(zip(set(gold).intersection(answer), count()))
        self.groups = array("i", map(shared.get, gold, repeat(_NONE)))
        self._end = len(answer)
        self._heads = array("i", [self._end]) * len(shared)
        self._next = array("i", [self._end]) * len(answer)
        for place in reversed(list(compress(count(), map(shared.__contains__, answer)))):
            group = shared[answer[place]]
            self._next[place], self._heads[group] = self._heads[group], place

    def first_free(self, group: int, free: Sequence[bool]) -> int:
        """The number of answer rows, if the group has none left."""
        place = self._heads[group]
        while place < self._end and not free[place]:
            place = self._next[place]
        self._heads[group] = place
        return place


def _tokens(columns: Sequence[Codes]) -> list[overlap.Tokens]:
    """A token for each column and value. Tokens sort by column, and a column's share a part."""
    tokens = [
        [((column << 32) + code) * overlap.PARTS + column % overlap.PARTS for code in codes]
        for column, codes in enumerate(columns)
    ]
    return list(map(frozenset, rows_of(tokens)))
