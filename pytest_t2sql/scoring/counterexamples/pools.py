"""The values that one column may take in a candidate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any

from pytest_t2sql.scoring.counterexamples.clues import Constant
from pytest_t2sql.scoring.counterexamples.scales import Scale, Texts

_FEWEST_VALUES = 2
_PLAIN_OPTIONS = 6
_MOST_CATEGORIES = 10
_ROWS_PER_CATEGORY = 10
_WILDCARDS = "%*"


@dataclass(frozen=True, kw_only=True)
class Pool:
    scale: Scale
    plain: Sequence[Any]
    """Different values: real ones, and then made-up ones if those are too few."""
    marked: Sequence[Any] = ()
    """Values at which a query's result may change. The weightier ones stand more than once."""
    takes_null: bool

    @classmethod
    def of(cls, scale: Scale, real: Iterable[Any], *, size: int, takes_null: bool) -> Pool:
        """`size` is how many different values it must offer."""
        size = max(size, _FEWEST_VALUES)
        plain = list(dict.fromkeys(real))
        plain += [v for v in scale.made_up(2 * size) if v not in plain][: max(size - len(plain), 0)]
        return cls(scale=scale, plain=plain, takes_null=takes_null)

    @cached_property
    def options(self) -> list[Any]:
        """What to choose from: marked values over half of the time, and NULL about a fifth."""
        plain = list(self.plain[:_PLAIN_OPTIONS])
        options = [*islice(cycle(self.marked), max(len(self.marked), len(plain) + 2)), *plain]
        nulls = max(len(options) // 4, 1) if self.takes_null or not options else 0
        return options + [None] * nulls

    @cached_property
    def distinct(self) -> list[Any]:
        return list(dict.fromkeys([*self.marked, *self.plain]))

    def with_constants(self, constants: Sequence[Constant], real: Sequence[Any]) -> Pool:
        if isinstance(self.scale, Texts):
            found = [v for text in _texts(constants, real) for v in self.scale.around(text)]
            return replace(self, marked=[*self.marked, *found])
        marked = list(self.marked)
        for text in dict.fromkeys(constant.text.strip(_WILDCARDS) for constant in constants):
            near = self.scale.around(text) or [v for v in set(real) if str(v) == text][:1]
            marked += near[:1] + near
        return replace(self, marked=marked)

    def meeting(self, other: Pool) -> Pool:
        """With some values of a column that this one is compared with, so that they can agree."""
        if type(self.scale) is not type(other.scale):
            return self
        theirs = dict.fromkeys([*other.marked, *other.plain[:2]])
        fitting = [v for value in theirs for v in self.scale.around(str(value))[:1]]
        return replace(self, marked=[*self.marked, *(v for v in fitting if v not in self.marked)])


def _texts(constants: Sequence[Constant], real: Sequence[Any]) -> Iterator[str]:
    """The data and the gold say how a word is spelled, and which categories there are."""
    trusted = [constant.text for constant in constants if constant.is_trusted]
    known = {*trusted, *(value for value in real if isinstance(value, str))}
    spellings = {_folded(text): text for text in sorted(known)}
    kinds = len(set(real))
    is_closed = 1 < kinds <= min(_MOST_CATEGORIES, len(real) // _ROWS_PER_CATEGORY)
    for constant in dict.fromkeys(constants):
        for text in _instances(constant):
            if text in known:
                yield text
            elif _folded(text) in spellings:
                yield spellings[_folded(text)]
            elif text.strip() and not is_closed:
                yield text


def _instances(constant: Constant) -> list[str]:
    if constant.use != "pattern":
        return [constant.text] if constant.use == "value" else []
    text = constant.text.replace("_", "x").replace("*", "%")
    filled = (text.replace("%", "x", 1), "x".join(text.rsplit("%", 1)), text)
    return list(dict.fromkeys(each.replace("%", "") for each in filled))


def _folded(text: str) -> str:
    return text.strip().casefold()
