"""Pair rows, each a set of tokens, the most alike first, and count the tokens that pairs share.

Likeness is Jaccard's. Of equally alike pairs the earliest gold row wins, then the earliest answer
row. No method does that in near-linear time for every input, so past `is_small` it is estimated.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

Tokens = frozenset[int]

PARTS = 3
"""Rows are also looked up by each part of their tokens, split by remainder."""
_MOST_PAIRS = 2_500**2
_RARE = 4
_BATCH = 500


def is_small(gold_rows: int, answer_rows: int) -> bool:
    return gold_rows * answer_rows <= _MOST_PAIRS


def shared_tokens(gold: Sequence[Tokens], answer: Sequence[Tokens]) -> int:
    shared = 0
    if not is_small(len(gold), len(answer)):
        gold, answer = _with_a_token_of(answer, gold), _with_a_token_of(gold, answer)
    if not is_small(len(gold), len(answer)):
        shared, gold, answer = _pair_by_rare_keys(gold, answer)
    if is_small(len(gold), len(answer)):
        return shared + _pair_all(gold, answer)
    batches = min(len(gold), len(answer), max(len(gold), len(answer)) // _BATCH + 1)
    return shared + sum(map(_pair_all, _split(gold, batches), _split(answer, batches)))


def _pair_all(gold: Sequence[Tokens], answer: Sequence[Tokens]) -> int:
    index = _Index(answer, frozenset().union(*gold))
    # A row's best likeness only falls as partners are taken, so it is checked when its turn comes.
    queue = [(-1.0, place) for place in range(len(gold))]
    shared = 0
    while queue and index.free:
        promised, place = heapq.heappop(queue)
        likeness, partner, common = index.nearest(gold[place])
        if likeness == -promised:
            index.take(partner)
            shared += common
        elif common:
            heapq.heappush(queue, (-likeness, place))
    return shared


class _Index:
    """Sets of answer rows as the bits of integers, to compare a gold row with all at once."""

    def __init__(self, rows: Sequence[Tokens], wanted: Tokens) -> None:
        holders, sizes = defaultdict(list), defaultdict(list)
        for place, row in enumerate(rows):
            sizes[len(row)].append(place)
            for token in row & wanted:
                holders[token].append(place)
        self._holders = {token: _bits(places) for token, places in holders.items()}
        self._sizes = {size: _bits(places) for size, places in sizes.items()}
        self.free = (1 << len(rows)) - 1

    def nearest(self, row: Tokens) -> tuple[float, int, int]:
        """The likeness, place and number of shared tokens of the best row that is still free."""
        digits = self._count(row)
        best = (0.0, 0, 0)
        for size, members in self._sizes.items():
            rows, common = members & self.free, 0
            for digit in reversed(digits):
                having = rows & digit
                rows, common = having or rows, common * 2 + bool(having)
            if common:
                earliest = (rows & -rows).bit_length() - 1
                best = max(best, (common / (len(row) + size - common), -earliest, common))
        return best[0], -best[1], best[2]

    def take(self, place: int) -> None:
        self.free ^= 1 << place

    def _count(self, row: Tokens) -> list[int]:
        """How many tokens each row shares with `row`: one integer for each binary digit."""
        digits = [0] * len(row).bit_length()
        for token in row:
            carry, digit = self._holders.get(token), 0
            while carry:
                digits[digit], carry = digits[digit] ^ carry, digits[digit] & carry
                digit += 1
        return digits


def _bits(places: Sequence[int]) -> int:
    bits = bytearray(places[-1] // 8 + 1)
    for place in places:
        bits[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(bits, "little")


def _with_a_token_of(others: Sequence[Tokens], rows: Sequence[Tokens]) -> list[Tokens]:
    tokens: Tokens = frozenset().union(*others)
    return [row for row in rows if not row.isdisjoint(tokens)]


def _pair_by_rare_keys(
    gold: Sequence[Tokens], answer: Sequence[Tokens]
) -> tuple[int, list[Tokens], list[Tokens]]:
    """Pair rows that share something that few rows have, such as an id. Returns the rest too."""
    holders = defaultdict(list)
    for place, row in enumerate(answer):
        for key in _keys(row):
            holders[key].append(place)
    rare = {key: places for key, places in holders.items() if len(places) <= _RARE}
    candidates = []
    for place, row in enumerate(gold):
        for partner in {each for key in _keys(row) for each in rare.get(key, ())}:
            common = len(row & answer[partner])
            likeness = common / (len(row) + len(answer[partner]) - common)
            candidates.append((-likeness, place, partner, common))
    gold_left, answer_left = dict(enumerate(gold)), dict(enumerate(answer))
    shared = 0
    for _, place, partner, common in sorted(candidates):
        if place in gold_left and partner in answer_left:
            del gold_left[place], answer_left[partner]
            shared += common
    return shared, list(gold_left.values()), list(answer_left.values())


def _keys(row: Tokens) -> Iterable[Hashable]:
    parts: list[list[int]] = [[] for _ in range(PARTS)]
    for token in sorted(row):
        parts[token % PARTS].append(token)
    return [*row, *(tuple(part) for part in parts if len(part) > 1)]


def _split(rows: Sequence[Tokens], batches: int) -> Iterator[Sequence[Tokens]]:
    """Equal slices of the sorted rows, so that alike rows tend to meet in one batch."""
    ordered = sorted(rows, key=sorted)
    for batch in range(batches):
        yield ordered[batch * len(rows) // batches : (batch + 1) * len(rows) // batches]
