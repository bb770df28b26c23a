"""Add the links under `foreign_keys` to a suite's schemas."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.schema import ForeignKey, Schema, Table
from pytest_t2sql.suite.entries import Entry
from pytest_t2sql.suite.names import column_named, dotted, find_column, table_named, united
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.shapes import PLAIN_KEYS
from pytest_t2sql.suite.validation import read

_COLUMN_LIST = re.compile(r"([^(]+?)\s*\((.+)\)")
_End = tuple[Table, tuple[str, ...]]
"""One end of a link: a table, and columns as it spells them."""


def with_foreign_keys(
    section: Entry, schemas: Mapping[str, Schema], problems: Problems
) -> Mapping[str, Schema]:
    if section.value is None:
        return schemas
    every = united(schemas.values())
    for start, ends in (read(section, PLAIN_KEYS["foreign_keys"], problems) or {}).items():
        for end in ends:
            with problems.caught(section.child(start)):
                link = _end(start, every), _end(end, every)
                _check(*link)
                linked = {db: _linked(schema, *link) for db, schema in schemas.items()}
                if not any(linked.values()):
                    raise T2SQLError(f"no one database has both {start} and {end}.")
                schemas = {db: linked[db] or schema for db, schema in schemas.items()}
    return schemas


def _end(text: str, schema: Schema) -> _End:
    """What `table.column` or `table(a, b)` names. A column's own name may have parentheses."""
    try:
        table, column = dotted(text, schema)
    except T2SQLError:
        if (listed := _COLUMN_LIST.fullmatch(text)) is not None:
            table = table_named(listed[1], schema)
            return table, tuple(column_named(n.strip(), table).name for n in listed[2].split(","))
        if "," in text:
            raise T2SQLError("write a key of several columns as `table(a, b)`.") from None
        raise
    return table, (column.name,)


def _check(start: _End, end: _End) -> None:
    if len(start[1]) != len(end[1]):
        raise T2SQLError("the two sides differ in their number of columns. List them in pairs.")
    if any(len(set(names)) < len(names) for _, names in (start, end)):
        raise T2SQLError("a column is listed twice. Name each once.")
    if start == end:
        raise T2SQLError("a column cannot point at itself. Name the column that it refers to.")


def _found_in(schema: Schema, end: _End) -> _End | None:
    found = [at for name in end[1] if (at := find_column(schema, end[0].key, name))]
    if len(found) < len(end[1]):
        return None
    return found[0][0], tuple(column.name for _, column in found)


def _linked(schema: Schema, start: _End, end: _End) -> Schema | None:
    source, target = _found_in(schema, start), _found_in(schema, end)
    if source is None or target is None:
        return None
    table, columns = source
    key = ForeignKey(columns, target[0].key, target[1])
    new = replace(table, foreign_keys=tuple(dict.fromkeys((*table.foreign_keys, key))))
    return replace(schema, tables=tuple(new if old is table else old for old in schema.tables))
