"""Add the links under `foreign_keys` to a suite's schemas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.schema import ForeignKey, Schema
from pytest_t2sql.suite.entries import Entry
from pytest_t2sql.suite.names import dotted, find_column, united
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.shapes import PLAIN_KEYS
from pytest_t2sql.suite.validation import read


def with_foreign_keys(
    section: Entry, schemas: Mapping[str, Schema], problems: Problems
) -> Mapping[str, Schema]:
    if section.value is None:
        return schemas
    every = united(schemas.values())
    for start, ends in (read(section, PLAIN_KEYS["foreign_keys"], problems) or {}).items():
        for end in ends:
            with problems.caught(section.child(start)):
                link = [(t.key, c.name) for t, c in (dotted(start, every), dotted(end, every))]
                linked = {db: _linked(schema, *link) for db, schema in schemas.items()}
                if not any(linked.values()):
                    raise T2SQLError(f"no one database has both {start} and {end}.")
                schemas = {db: linked[db] or schema for db, schema in schemas.items()}
    return schemas


def _linked(schema: Schema, start: tuple[str, str], end: tuple[str, str]) -> Schema | None:
    source, target = find_column(schema, *start), find_column(schema, *end)
    if source is None or target is None:
        return None
    if source == target:
        raise T2SQLError("a column cannot point at itself. Name the column that it refers to.")
    table, column = source
    key = ForeignKey((column.name,), target[0].key, (target[1].name,))
    new = replace(table, foreign_keys=tuple(dict.fromkeys((*table.foreign_keys, key))))
    return replace(schema, tables=tuple(new if old is table else old for old in schema.tables))
