"""What SQL needs from a role: the one analyser, for gold and answer alike."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

from pytest_t2sql.core.schema import Schema

Action = Literal["SELECT", "INSERT", "UPDATE", "DELETE"]


@dataclass(frozen=True, order=True)
class Privilege:
    """An action on a column or, where `column` is empty, on any part of a table."""

    action: Action
    table: str
    column: str = ""

    def __str__(self) -> str:
        return f"{self.action} {self.table}" + (f".{self.column}" if self.column else "")


@dataclass(frozen=True, kw_only=True)
class Needs:
    """Tables are named by their keys, and every name is spelled as in the schema."""

    privileges: tuple[Privilege, ...] = ()
    columns: frozenset[tuple[str, str]] = frozenset()
    """The table and name of each column that is read."""
    ungrantable: tuple[str, ...] = ()
    """What no role may do, such as `DROP TABLE` or `EXECUTE pg_read_file`."""
    unresolved: tuple[str, ...] = ()
    """Why the analysis is incomplete; empty if it is not."""
    unknown_names: tuple[str, ...] = ()
    """The tables and columns that the SQL names and the schema lacks."""

    @cached_property
    def tables(self) -> frozenset[str]:
        """The tables that are read."""
        return frozenset(need.table for need in self.privileges if need.action == "SELECT")


@dataclass(frozen=True)
class _Same:
    """Keys a schema by identity, since hashing one is costly. Holding it keeps its id taken."""

    identity: int
    schema: Schema = field(compare=False)


def needs(sql: str, schema: Schema) -> Needs:
    """The pooled needs of every statement in `sql`. It never raises."""
    return _needs(sql, _Same(id(schema), schema))


@lru_cache(maxsize=4096)
def _needs(sql: str, same: _Same) -> Needs:
    from pytest_t2sql.access.analysis.statements import analyse

    return analyse(sql, same.schema)
