"""Add what `descriptions` says to a suite's schemas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.schema import ColumnNote, Schema, Table
from pytest_t2sql.suite.description_files import Note, bird_notes, bird_table_notes, foreign_notes
from pytest_t2sql.suite.entries import Entry
from pytest_t2sql.suite.names import column_named, dotted, table_named, united
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.readers.files import CSV, existing, read_file
from pytest_t2sql.suite.shapes import NOTE, TEXT
from pytest_t2sql.suite.validation import read
from pytest_t2sql.suite.variables import by_path


def with_descriptions(
    section: Entry, schemas: Mapping[str, Schema], problems: Problems
) -> Mapping[str, Schema]:
    """Where several describe the same column, the later one wins."""
    described = dict(schemas)
    for entry in section.elements():
        if isinstance(entry.value, dict):
            notes = list(_own_notes(entry, united(schemas.values()), problems))
            described = {db: _noted(schema, notes) for db, schema in described.items()}
        elif pattern := read(entry, TEXT, problems):
            paths = by_path(pattern, entry.folder, schemas)
            with problems.caught(entry):
                for path in [path for path in paths if path.exists()] or list(paths)[:1]:
                    every = united([schemas[db] for db in paths[path]])
                    notes = _file_notes(existing(path), every, problems)
                    described |= {db: _noted(described[db], notes) for db in paths[path]}
    return described


def _file_notes(path: Path, schema: Schema, problems: Problems) -> list[Note]:
    found: Iterable[Note] | None
    if path.is_dir():
        found = bird_notes(path, problems)
    elif path.suffix.lower() in CSV:
        found = bird_table_notes(path, problems)
    elif (found := foreign_notes(root := read_file(path, problems))) is None:
        if not isinstance(root.value, dict):
            raise T2SQLError(f"{path.name} must map tables and columns to their descriptions.")
        return list(_own_notes(root, schema, problems))
    # Other tools' files also describe tables that this database does not have.
    if notes := [note for note in found if _table_of(note, schema)]:
        return notes
    raise T2SQLError(f"{str(path)!r} describes no table of the database. Check the path.")


def _own_notes(mapping: Entry, schema: Schema, problems: Problems) -> Iterator[Note]:
    for name, entry in mapping.items():
        with problems.caught(entry):
            if "." in name and schema.table(name) is None:
                table, column = dotted(name, schema)
                yield from _note(entry, table.key, column.name, problems)
            else:
                yield from _table_notes(entry, table_named(name, schema), problems)


def _table_notes(entry: Entry, table: Table, problems: Problems) -> Iterator[Note]:
    if not isinstance(entry.value, dict):
        yield from _note(entry, table.key, "", problems)
    has_columns = entry.has("columns") and table.column("columns") is None
    for name, inner in entry.items():
        if name == "description" and (has_columns or table.column(name) is None):
            yield from _note(inner, table.key, "", problems)
            continue
        for column, note in inner.items() if has_columns and name == "columns" else [(name, inner)]:
            with problems.caught(note):
                yield from _note(note, table.key, column_named(column, table).name, problems)


def _note(entry: Entry, table: str, column: str, problems: Problems) -> Iterator[Note]:
    if isinstance(entry.value, dict):
        if keys := read(entry, NOTE, problems):
            yield Note(table, column, **keys | {"examples": tuple(keys.get("examples", ()))})
    elif entry.value and (text := read(entry, TEXT, problems)):
        yield Note(table, column, text)


def _table_of(note: Note, schema: Schema) -> Table | None:
    """Other tools name namespaces that a copy lacks, and leave out ones that it has."""
    if table := schema.table(note.table):
        return table
    name = note.table.rpartition(".")[2].lower()
    alike = [
        table
        for table in schema.tables
        if table.name.lower() == name and not (table.namespace and "." in note.table)
    ]
    return alike[0] if len(alike) == 1 else None


def _noted(schema: Schema, notes: Sequence[Note]) -> Schema:
    of_tables: dict[str, str] = {}
    of_columns = []
    for note in notes:
        table = _table_of(note, schema)
        if table and note.description and not note.column:
            of_tables[table.key] = note.description
        elif table and (column := table.column(note.column)):
            texts = note.description or None, note.value_notes or None, note.examples or None
            of_columns.append(ColumnNote(table.key, column.name, *texts))
    tables = (replace(t, description=of_tables.get(t.key, t.description)) for t in schema.tables)
    return replace(schema, tables=tuple(tables)).with_notes(of_columns)
