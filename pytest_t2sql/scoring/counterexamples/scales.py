"""The kinds of value that a column holds, and new values that look like its real ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import ROUND_FLOOR, Decimal
from typing import Any
from uuid import UUID

from pytest_t2sql.core.schema import Column

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,18})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_FRACTION = re.compile(r"(?<=\.)\d+")
_PERIOD = re.compile(r"([12]\d{3})(?:-(0[1-9]|1[0-2]))?-?")
_SIZES = re.compile(r"\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
_TEXT_TYPE = re.compile(r"char|text|string|clob|^$")
_FLOAT_TYPE = re.compile(r"real|floa|doub")
_NUMBER_TYPE = re.compile(r"int(eger|\d+)?\b|serial|dec|num|real|floa|doub")
_MOST_DECIMALS = 6
_DAY = timedelta(days=1)
_SOME_DAY = datetime(2001, 1, 1)


@dataclass(frozen=True)
class Scale:
    """Values that cannot be worked out from a constant, such as flags, enums and arrays."""

    known: Sequence[Any] = ()

    def around(self, constant: str) -> list[Any]:
        """The values at a query's constant, and then those just beside it."""
        return []

    def made_up(self, count: int) -> list[Any]:
        """Up to `count` different values, which owe nothing to the real ones."""
        return list(self.known[:count])


@dataclass(frozen=True, kw_only=True)
class Numbers(Scale):
    step: Decimal
    cast: Callable[[Decimal], Any]
    is_signed: bool
    bound: int
    """The declared type holds only numbers that are smaller than this."""

    def around(self, constant: str) -> list[Any]:
        if not _NUMBER.fullmatch(constant):
            return []
        number = Decimal(constant)
        at = (number / self.step).to_integral_value(ROUND_FLOOR) * self.step
        near = (n for n in (at, at + self.step, at - self.step) if abs(n) < self.bound)
        return [self.cast(n) for n in near if n >= 0 or self.is_signed or number < 0]

    def made_up(self, count: int) -> list[Any]:
        return [self.cast(Decimal(n)) for n in range(1, min(count + 1, self.bound))]


@dataclass(frozen=True, kw_only=True)
class Moments(Scale):
    example: date | str
    has_times: bool

    def around(self, constant: str) -> list[Any]:
        step = timedelta(seconds=1) if self.has_times else _DAY
        edges = [edge if self.has_times else _midnight(edge) for edge in _edges(constant)]
        near: list[datetime] = []
        with suppress(OverflowError):
            near += (moment for edge in edges for moment in (edge, edge + step, edge - step))
        return [self._cast(moment) for moment in near]

    def made_up(self, count: int) -> list[Any]:
        return [self._cast(_SOME_DAY + n * _DAY) for n in range(count)]

    def _cast(self, moment: datetime) -> date | str:
        example = self.example
        if isinstance(example, datetime):
            return moment.replace(tzinfo=example.tzinfo)
        if isinstance(example, date):
            return moment.date()
        rest = _FRACTION.sub(lambda found: "0" * len(found[0]), example[19:])  # and a zone
        return moment.isoformat(example[10:11] or " ", "seconds")[: len(example)] + rest


@dataclass(frozen=True, kw_only=True)
class Texts(Scale):
    stem: str
    width: int | None

    def around(self, constant: str) -> list[Any]:
        return [constant] if self.width is None or len(constant) <= self.width else []

    def made_up(self, count: int) -> list[Any]:
        texts = (f"{self.stem} {n}" for n in range(1, count + 1))
        return list(dict.fromkeys(text[-(self.width or 0) :].strip() for text in texts))


def scale_of(column: Column, values: Sequence[Any]) -> Scale:
    """By the real values where there are some, since SQLite's types promise nothing."""
    declared = column.type.lower()
    values = values or _examples(declared)
    kinds = Counter(map(_kind, values))
    kind = max(kinds, key=kinds.__getitem__, default=None)
    alike = [value for value in values if _kind(value) == kind]
    if kind == "flag":
        return Scale((False, True))
    if kind == "number" and set(alike) <= {0, 1} and ("bool" in declared or _both_recur(alike)):
        return Scale((0, 1))
    if declared.startswith("enum") or declared.endswith("]"):
        return Scale()
    if kind in ("number", "digits"):
        return _numbers(declared, alike)
    if kind == "moment":
        moments = filter(None, (read_moment(str(value)) for value in alike))
        return Moments(example=alike[0], has_times=any(m != _midnight(m) for m in moments))
    if declared == "uuid":
        return Scale([str(UUID(int=n)) for n in range(1, 100)])
    if kind == "text" and _TEXT_TYPE.search(declared):
        return Texts(stem=column.name, width=_sizes(declared)[0])
    return Scale()


def read_moment(text: str) -> datetime | None:
    """An ISO date, with or without a time. A zone is left out."""
    with suppress(ValueError):
        if _MOMENT.fullmatch(text):
            return datetime.fromisoformat(text).replace(tzinfo=None)
    return None


def _kind(value: Any) -> str:
    if isinstance(value, bool):
        return "flag"
    if isinstance(value, int | float | Decimal):
        return "number" if Decimal(value).is_finite() else "other"
    if isinstance(value, str):
        return "digits" if _NUMBER.fullmatch(value) else "moment" if read_moment(value) else "text"
    return "moment" if isinstance(value, date) else "other"


def _both_recur(flags: Sequence[Any]) -> bool:
    return min(flags.count(0), flags.count(1)) > 1


def _examples(declared: str) -> list[Any]:
    """A value to stand for the real ones of a column that has none."""
    if "bool" in declared:
        return [True]
    if "timestamp" in declared or "datetime" in declared:
        return [_SOME_DAY.replace(hour=12)]
    if "date" in declared:
        return [_SOME_DAY.date()]
    if _NUMBER_TYPE.search(declared):
        return [2 if "int" in declared else 2.0]
    return ["text"]


def _numbers(declared: str, values: Sequence[Any]) -> Numbers:
    numbers = {Decimal(str(value)) for value in values}
    shown = max(-int(number.normalize().as_tuple().exponent) for number in numbers)
    digits, places = _sizes(declared)
    least = 1 if _FLOAT_TYPE.search(declared) else 0
    decimals = min(max(shown, places or least), _MOST_DECIMALS)
    kinds = set(map(type, values))
    cast: Callable[[Decimal], Any] = float if decimals else int
    if str in kinds:
        cast = "{:f}".format
    elif Decimal in kinds:
        cast = Decimal
    return Numbers(
        step=Decimal(1).scaleb(-decimals),
        cast=cast,
        is_signed=min(numbers) < 0,
        bound=10 ** (digits - places) if digits and places is not None else 2**63,
    )


def _sizes(declared: str) -> tuple[int | None, int | None]:
    """The numbers in `varchar(20)` or `numeric(10, 2)`."""
    found = _SIZES.search(declared)
    return (int(found[1]), int(found[2]) if found[2] else None) if found else (None, None)


def _edges(constant: str) -> list[datetime]:
    """A moment itself, or the start and end of a year, a month or a day."""
    if moment := read_moment(constant):
        is_day = moment == _midnight(moment) and moment.year < datetime.max.year
        return [moment, moment + _DAY] if is_day else [moment]
    if not (found := _PERIOD.fullmatch(constant)):
        return []
    start = datetime(int(found[1]), int(found[2] or 1), 1)
    return [start, (start + (31 if found[2] else 366) * _DAY).replace(day=1)]


def _midnight(moment: datetime) -> datetime:
    return datetime.combine(moment, time.min)
