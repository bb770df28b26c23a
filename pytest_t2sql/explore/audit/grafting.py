"""Fit a counterexample's rows in beside a database's own, with no clash of keys."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pytest_t2sql.core.result import Row
from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.scoring.counterexamples.facts import position
from pytest_t2sql.scoring.counterexamples.scales import scale_of
from pytest_t2sql.scoring.counterexamples.space import Rows

_Key = tuple[str, ...]


def grafts(wanted: Rows, schema: Schema, *, real: Rows, reserved: Rows) -> Iterator[Rows]:
    """Ways to add the wanted rows to the real ones. Those with the fewest new rows come first.

    A row whose key is in use either yields to the real row that has the key, or gets a new key.
    Parents yield first, since a query often names one: there can be only one region 'South'.
    No new row takes a key of the `reserved` rows either.
    """
    tables = list(wanted)
    seen = []
    for yielding in reversed(range(len(tables) + 1)):
        rows = _Graft(schema, real, reserved).of(wanted, tables[:yielding])
        if rows and rows not in seen:
            seen.append(rows)
            yield rows


class _Graft:
    def __init__(self, schema: Schema, real: Rows, reserved: Rows) -> None:
        self._schema, self._real, self._reserved = schema, real, reserved
        self._places: dict[str, list[tuple[Row, Row]]] = {}
        """For each table, its wanted rows and what became of them."""
        self._added: dict[str, list[tuple[Row, Row]]] = {}

    def of(self, wanted: Rows, yielding: Collection[str]) -> Rows | None:
        tables = list(filter(None, map(self._schema.table, wanted)))
        for table in tables:
            for row in wanted[table.key]:
                if not self._place(row, table, table.key in yielding):
                    return None
        # A key that points at its own table, or at a later one, has only now a row to point at.
        return {
            table.key: [self._pointing(old, new, table) for old, new in self._added[table.key]]
            for table in tables
            if table.key in self._added
        }

    def _place(self, wanted: Row, table: Table, yields: bool) -> bool:
        row = self._pointing(wanted, wanted, table)
        owner = self._real_owner(row, table)
        new = None if owner and yields else self._with_free_keys(row, table)
        if new:
            self._added.setdefault(table.key, []).append((wanted, new))
        if placed := new or owner:
            self._places.setdefault(table.key, []).append((wanted, placed))
        return placed is not None

    def _pointing(self, wanted: Row, row: Row, table: Table) -> Row:
        """The row with its foreign keys set to where its parents were placed."""
        cells = list(row)
        for key in table.foreign_keys:
            target, points_at = self._schema.table(key.target), _cells(wanted, table, key.columns)
            if target is None or None in points_at:
                continue
            for old, new in self._places.get(target.key, ()):
                if _cells(old, target, key.target_columns) == points_at:
                    moved = _cells(new, target, key.target_columns)
                    for name, value in zip(key.columns, moved, strict=True):
                        cells[position(table, name)] = value
        return tuple(cells)

    def _real_owner(self, row: Row, table: Table) -> Row | None:
        """A natural key, such as a name, says more about a row than its id does."""
        owners = (_owner(row, self._real[table.key], table, key) for key in self._keys(table))
        return next(filter(None, owners), None)

    def _with_free_keys(self, row: Row, table: Table) -> Row | None:
        """None if a key that is in use has only foreign keys in it, or no value left."""
        added = (new for _, new in self._added.get(table.key, ()))
        others = [*self._real[table.key], *self._reserved.get(table.key, ()), *added]
        pointing = {name for key in table.foreign_keys for name in key.columns}
        for key in self._keys(table):
            if _owner(row, others, table, key):
                own = [position(table, name) for name in key if name not in pointing]
                value = _unused(table, own[-1], others) if own else None
                if value is None:
                    return None
                row = (*row[: own[-1]], value, *row[own[-1] + 1 :])
        return row

    def _keys(self, table: Table) -> list[_Key]:
        """What a foreign key points at is a key too, even where that is not declared."""
        links = (key for each in self._schema.tables for key in each.foreign_keys)
        targets = [key.target_columns for key in links if key.target == table.key]
        return list(filter(None, dict.fromkeys([*table.unique, table.primary_key, *targets])))


def _owner(row: Row, others: Sequence[Row], table: Table, key: _Key) -> Row | None:
    places = [position(table, name) for name in key]
    value = [row[place] for place in places]
    if None in value:
        return None
    return next((other for other in others if [other[p] for p in places] == value), None)


def _unused(table: Table, place: int, rows: Sequence[Row]) -> Any:
    values = [row[place] for row in rows if row[place] is not None]
    if all(type(value) is int for value in values):
        return max(values) + 1
    used = set(values)
    options = scale_of(table.columns[place], values[:100]).made_up(len(used) + 1)
    return next((option for option in options if option not in used), None)


def _cells(row: Row, table: Table, names: _Key) -> Row:
    return tuple(row[position(table, name)] for name in names)
