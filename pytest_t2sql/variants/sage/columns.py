"""Which columns a case's golds use, and a seeded handful of those that they don't."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

from pytest_t2sql.access.needs import needs
from pytest_t2sql.core.case import Case
from pytest_t2sql.core.schema import Column, Table
from pytest_t2sql.core.seeds import chance, shuffled
from pytest_t2sql.variants.family import Context

T = TypeVar("T")
Place = tuple[Table, Column]

_MOST_RELEVANT = 10
_OTHER_TABLES = 3
_PER_TABLE = 5


def is_analysed(case: Case, context: Context) -> bool:
    """Whether it is known which columns the golds use."""
    return _used(case, context) is not None


def relevant_columns(case: Case, context: Context) -> list[Place]:
    used = _used(case, context) or {}
    names = [(key, name) for key, columns in used.items() for name in columns]
    return [
        (table, column)
        for key, name in shuffled(names, context.seed, case.id, key=list)[:_MOST_RELEVANT]
        if (table := context.schema.table(key)) and (column := table.column(name))
    ]


def irrelevant_columns(case: Case, context: Context) -> list[Place]:
    """Unused columns of the golds' own tables, which distract most, and of a few other tables."""
    used = _used(case, context)
    if used is None:
        return []
    own = filter(None, map(context.schema.table, sorted(used)))
    tables = [*own, *_unused_tables(case, context)]
    places: list[Place] = []
    for table in tables:
        columns = _from_anywhere(table.columns, context.seed, case.id, table.key)
        unused = (column for column in columns if column.name not in used.get(table.key, ()))
        places += [(table, column) for column in islice(unused, _PER_TABLE)]
    return places


def _unused_tables(case: Case, context: Context) -> list[Table]:
    used = _used(case, context)
    if used is None:
        return []
    tables = _from_anywhere(context.schema.tables, context.seed, case.id)
    return list(islice((table for table in tables if table.key not in used), _OTHER_TABLES))


def _used(case: Case, context: Context) -> dict[str, set[str]] | None:
    """The columns that any gold uses, by table."""

    def analyse() -> dict[str, set[str]] | None:
        used: dict[str, set[str]] = {}
        for gold in case.golds:
            found = needs(gold, context.schema)
            if found.unresolved:
                return None
            for key in found.tables:
                used.setdefault(key, set())
            for key, name in found.columns:
                used.setdefault(key, set()).add(name)
        return used

    return context.once(("sage", "used", case.golds), analyse)


def _from_anywhere(options: Sequence[T], *seed: object) -> Iterator[T]:
    """Each option once, from a seeded start. Unlike a shuffle, taking a few costs only a few."""
    start = int(chance(*seed) * len(options))
    return (options[(start + step) % len(options)] for step in range(len(options)))
