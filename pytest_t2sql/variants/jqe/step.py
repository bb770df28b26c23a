"""What an expansion adds to a case, apart from its SQL and from the wording of its question."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pytest_t2sql.core.schema import Table
from pytest_t2sql.core.text import listing
from pytest_t2sql.variants.jqe.graph import Shape
from pytest_t2sql.variants.jqe.links import Link


@dataclass(frozen=True)
class Condition:
    column: str
    operator: Literal["=", ">=", "<"]
    value: str | int


@dataclass(frozen=True)
class Filter:
    """Keep only rows with a partner that meets the condition, wherever their table is read."""

    condition: Condition | None = None
    first: bool = False
    """Whether the query counts, ranks or compares rows, so that it matters when this applies."""
    aside: bool = False
    """Whether the result's rows need not come from the filtered table, as under NOT IN."""
    repeated: bool = False
    """Whether the query reads the filtered table in several places."""
    empties_groups: bool = False
    """Whether the query groups by another table, whose groups may lose all their rows."""


@dataclass(frozen=True)
class Show:
    """Add a column of each row's only partner."""

    column: str
    optional: bool
    """Whether a row may have no partner."""
    per_partner: bool = False
    """Whether the query groups by the key, so that each result row stands for a partner."""


@dataclass(frozen=True)
class Count:
    """Add the number of each row's partners."""


Addition = Filter | Show | Count


@dataclass(frozen=True)
class Step:
    """One table, joined by one or more links, and what it is needed for."""

    links: tuple[Link, ...]
    addition: Addition

    @property
    def table(self) -> Table:
        return self.links[0].end

    @property
    def statement(self) -> str:
        """What was added, in the schema's own names."""
        new, addition = self.table.key, self.addition
        on = " and ".join(
            f"{link.start.key}.{ours} = {new}.{theirs}"
            for link in self.links
            for ours, theirs in link.pairs
        )
        old = listing(list(dict.fromkeys(link.start.key for link in self.links)))
        if isinstance(addition, Show):
            purpose = f"add the column {new}.{addition.column} (NULL without a match)"
        elif isinstance(addition, Count):
            purpose = f"add the number of matches for each row of {old}"
        else:
            test = addition.condition
            where = f" where {new}.{test.column} {test.operator} {test.value!r}" if test else ""
            purpose = f"keep only rows of {old} with a match{where}"
            if addition.first:
                purpose += ", before the rest of the query"
        return f"joined {new} on {on} to {purpose}"


@dataclass(frozen=True)
class Expansion:
    steps: tuple[Step, ...]
    golds: tuple[str, ...]
    shape: Shape

    @property
    def statement(self) -> str:
        return "; then ".join(step.statement for step in self.steps)
