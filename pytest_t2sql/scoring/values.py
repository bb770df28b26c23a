"""When two cells hold the same value."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from operator import itemgetter, ne
from typing import Any

from pytest_t2sql.core.result import Result, Row

Column = tuple[Any, ...]
Number = int | float | Decimal

# Sets, dicts and tuples take an object as equal to itself, so one shared NaN equals NaN in them.
_NAN = math.nan
_PLAIN = frozenset({type(None), bool, int, str, bytes})
_NUMBERS = (int, float, Decimal)
_INFINITIES = (math.inf, -math.inf)
_FINEST_IN_FLOATS = 1e-12


def columns_of(result: Result) -> list[Column]:
    """The result's columns, in which cells that mean the same are equal and hash alike."""
    positions = range(len(result.columns))
    return [_canonical_column(tuple(map(itemgetter(i), result.rows))) for i in positions]


def rows_of(columns: Iterable[Iterable[Any]]) -> list[Row]:
    return list(zip(*columns, strict=True))


def near(a: Number, b: Number, tolerance: float) -> bool:
    """Whether two finite numbers differ by at most `tolerance` times the larger one."""
    if tolerance >= _FINEST_IN_FLOATS or isinstance(a, float) or isinstance(b, float):
        try:
            x, y = float(a), float(b)
        except OverflowError:
            x = y = math.inf
        if math.isfinite(x) and math.isfinite(y):
            return math.isclose(x, y, rel_tol=tolerance)
    p, q = Fraction(a), Fraction(b)
    return abs(p - q) <= Fraction(tolerance) * max(abs(p), abs(q))


def numbers_in(cells: Iterable[Any]) -> Iterator[Number]:
    """The finite numbers among canonical cells, those inside tuples too."""
    for cell in cells:
        if isinstance(cell, _NUMBERS):
            if cell is not _NAN and cell not in _INFINITIES:
                yield cell
        elif isinstance(cell, tuple):
            yield from numbers_in(cell)


def sort_key(cell: Any) -> tuple[Any, ...]:
    """Orders any canonical cells: NULL, then numbers, text, bytes and the other types."""
    if cell is None:
        return (0,)
    if isinstance(cell, _NUMBERS):
        return (2,) if cell is _NAN else (1, cell)
    if isinstance(cell, str):
        return (3, cell)
    if isinstance(cell, bytes):
        return (4, cell)
    if isinstance(cell, tuple):
        return (5, tuple(map(sort_key, cell)))
    return (6, type(cell).__name__, str(cell))


@dataclass(frozen=True)
class Rounding:
    """Maps each chain of numbers, every one near the next, to one number of the chain.

    Numbers that are near always round alike. The reverse holds too, unless `loose` is true.
    """

    targets: Mapping[Number, Number]
    loose: bool
    """Whether the two ends of some chain are not near each other."""

    @classmethod
    def over(
        cls, columns: Iterable[Sequence[Any]], tolerance: float, *, tight_only: bool = False
    ) -> Rounding:
        """With `tight_only`, the numbers of a loose chain stay as they are."""
        targets: dict[Number, Number] = {}
        loose = False
        for chain in _chains(sorted(numbers_in(set().union(*columns))), tolerance):
            tight = near(chain[0], chain[-1], tolerance)
            if tight or not tight_only:
                targets.update(dict.fromkeys(chain, chain[0]))
                loose = loose or not tight
        return cls(targets, loose)

    def __call__(self, cells: tuple[Any, ...]) -> tuple[Any, ...]:
        """Round a row or a column."""
        if not self.targets:
            return cells
        target = self.targets.get
        return tuple(self(cell) if type(cell) is tuple else target(cell, cell) for cell in cells)


def _chains(numbers: Sequence[Number], tolerance: float) -> Iterator[list[Number]]:
    """The runs of two or more sorted numbers in which each is near the next."""
    chain: list[Number] = []
    for low, high in pairwise(numbers):
        if near(low, high, tolerance):
            chain += [high] if chain else [low, high]
        elif chain:
            yield chain
            chain = []
    if chain:
        yield chain


def _canonical_column(column: Column) -> Column:
    others = set(map(type, column)) - _PLAIN
    if not others or (others <= {float, Decimal} and not any(map(ne, column, column))):
        return column
    return tuple(map(_canonical, column))


def _canonical(cell: Any) -> Any:
    if isinstance(cell, float | Decimal):
        return cell if cell == cell else _NAN
    if isinstance(cell, datetime):
        offset = cell.utcoffset()
        at_an_end = cell.year in (datetime.min.year, datetime.max.year)
        return cell if offset is None or at_an_end else cell.astimezone(UTC).replace(tzinfo=None)
    if isinstance(cell, date):
        return datetime.combine(cell, time.min)
    if isinstance(cell, tuple | list):
        return tuple(map(_canonical, cell))
    if isinstance(cell, dict):
        return tuple(sorted(map(_canonical, cell.items()), key=sort_key))
    if isinstance(cell, bytearray | memoryview):
        return bytes(cell)
    return cell
