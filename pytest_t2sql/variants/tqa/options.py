"""The suite's keys under `variants: {tqa: ...}`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pytest_t2sql.core.names import RESERVED

_NAME_BYTES = 63

Setting = Literal["LO", "OL", "LL"]
"""The question's names, then the schema's: original (O) or less natural (L)."""


@dataclass(frozen=True, kw_only=True)
class TqaOptions:
    settings: tuple[Setting, ...] = ("LO", "OL", "LL")
    level: Literal[2, 3] = 3
    """2: abbreviations that a reader can guess. 3: ones that a reader has to look up."""
    pin: dict[str, str] = field(default_factory=dict)
    """`table` or `table.column` to the new name that it must get."""
    exempt: tuple[str, ...] = ()
    """Each `table`, `table.column` or `table.*` that keeps its name."""

    def __post_init__(self) -> None:
        if not self.settings:
            raise ValueError("list at least one of LO, OL and LL under `settings`")
        if len(set(self.settings)) < len(self.settings):
            raise ValueError("list each of the `settings` once")
        for old, new in self.pin.items():
            if old.endswith(".*"):
                raise ValueError(f"pin the columns of {old!r} one by one")
            if not is_usable_name(new):
                raise ValueError(f"pin {old!r} to a printable name of 1 to {_NAME_BYTES} bytes")
            if new.lower() in RESERVED:
                raise ValueError(f"pin {old!r} to another name: {new!r} is a reserved word")


def is_usable_name(name: str, spare: int = 0) -> bool:
    """Whether every engine takes the name, even with `spare` more bytes."""
    plain = name.isprintable() and name == name.strip()
    return plain and 0 < len(name.encode()) <= _NAME_BYTES - spare
