"""What a role may do. What is not granted is forbidden."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Columns = Literal["*"] | Sequence[str]
"""Every column, or the listed ones. Under `select`, an empty list grants the table alone."""


@dataclass(frozen=True, kw_only=True)
class Grants:
    """Each mapping is keyed by a table's `key`."""

    select: Mapping[str, Columns] = field(default_factory=dict)
    insert: Mapping[str, Columns] = field(default_factory=dict)
    update: Mapping[str, Columns] = field(default_factory=dict)
    delete: Sequence[str] = ()
    rows: Mapping[str, str] = field(default_factory=dict)
    """A predicate for the rows of a table that the role may see."""
