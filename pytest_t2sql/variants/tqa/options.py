"""The suite's keys under `variants: {tqa: ...}`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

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
            if not new.strip() or not new.isprintable() or len(new.encode()) > 63:
                raise ValueError(f"pin {old!r} to a name of 1 to 63 printable characters")
