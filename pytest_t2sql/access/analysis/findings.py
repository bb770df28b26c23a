"""Collects what the analysis finds."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_t2sql.access.analysis.scopes import Field
from pytest_t2sql.access.needs import Action, Needs, Privilege
from pytest_t2sql.core.text import one_line


class Findings:
    def __init__(self) -> None:
        self.fields: set[Field] = set()
        """Every field that was read."""
        self._privileges: set[Privilege] = set()
        self._columns: set[tuple[str, str]] = set()
        self._ungrantable: list[str] = []
        self._unresolved: list[str] = []
        self._unknown_names: list[str] = []

    def need(self, action: Action, table: str, column: str = "") -> None:
        self._privileges.add(Privilege(action, table, column))

    def read(self, fields: Iterable[Field]) -> None:
        for field in fields:
            self.fields.add(field)
            if field.origin:
                self._columns.add(field.origin)
                self.need("SELECT", field.origin[0])
                self.need("SELECT", *field.origin)

    def forbid(self, what: str) -> None:
        self._ungrantable.append(one_line(what))

    def give_up(self, why: str) -> None:
        self._unresolved.append(one_line(why))

    def no_such(self, kind: str, name: str) -> None:
        self._unknown_names.append(name)
        self.give_up(f"there is no {kind} {name!r}")

    def needs(self) -> Needs:
        return Needs(
            privileges=tuple(sorted(self._privileges)),
            columns=frozenset(self._columns),
            ungrantable=tuple(dict.fromkeys(self._ungrantable)),
            unresolved=tuple(dict.fromkeys(self._unresolved)),
            unknown_names=tuple(dict.fromkeys(self._unknown_names)),
        )
