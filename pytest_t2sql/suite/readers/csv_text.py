"""Read CSV as spreadsheets save it: any common separator, titles above the header, empty rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from pytest_t2sql.core.errors import FileError, Problem
from pytest_t2sql.suite.entries import Entry, Place, Seq
from pytest_t2sql.suite.problems import Problems

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_MAX_CELL = 2**27


class _Header(NamedTuple):
    names: list[str]
    line: int
    separator: str


def column_name(text: str) -> str:
    """One spelling for `DB ID`, ` db-id ` and `db_id`."""
    return re.sub(r"[\s_-]+", "_", text.strip(" \t\n\xa0\ufeff\u200b:").lower())


def read_csv(text: str, file: Path, problems: Problems, is_header: Callable[[str], bool]) -> Entry:
    """A list of each row's cells by column name. Raises FileError if it has no header."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    header = _find_header(text, file, is_header)
    names = header.names
    for name in sorted({name for name in names if name and names.count(name) > 1}):
        problems.add(Place(file, header.line), f"two columns are named {name!r}. Keep one.")
    found = Seq()
    for line, cells in _rows(text, header.separator, file, below=header.line):
        place = Place(file, line)
        if any(cells[len(names) :]):
            message = f"this row has more cells than the header's {len(names)}."
            problems.add(place, f"{message} Put quotes around text with {header.separator!r}.")
        elif any(cells) and not _is_header_again(cells, names):
            found.put(_by_name(cells, names), place)
    return Entry(found, Place(file, header.line))


def _by_name(cells: list[str], names: list[str]) -> dict[str, str]:
    """A column with no name is known by its position."""
    pairs = enumerate(zip_longest(names, cells[: len(names)], fillvalue=""), 1)
    return {name or f"#{position}": cell for position, (name, cell) in pairs}


def _is_header_again(cells: list[str], names: list[str]) -> bool:
    return all(column_name(cell) == name for cell, name in zip(cells, names, strict=False))


def _find_header(text: str, file: Path, is_header: Callable[[str], bool]) -> _Header:
    """The first row with a known name, under the separator that finds it soonest and widest."""
    headers = []
    for line, row in enumerate(islice(io.StringIO(text[:200_000]), _TITLE_ROWS), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([row], delimiter=separator, skipinitialspace=True), [])
            names = [column_name(cell) for cell in cells]
            if any(map(is_header, names)):
                headers.append(_Header(names, line, separator))
    if not headers:
        message = "found no header row. Start the file with a row that names its columns."
        raise FileError([Problem(str(file), 1, message)])
    # A lone known word above the real header is a title.
    return min(headers, key=lambda h: (sum(map(bool, h.names)) < 2, h.line, -len(h.names)))


def _rows(text: str, separator: str, file: Path, below: int) -> Iterator[tuple[int, list[str]]]:
    # A line that no row has shows whether a quote was left open, which would swallow rows.
    end = "\0end"
    lines = islice(io.StringIO(f"{text}\n{end}"), below, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = below + 1
    for cells in reader:
        if cells == [end]:
            return
        if cells and cells[-1].endswith(end):
            message = "a quote that opens in this row never closes. Close it."
            raise FileError([Problem(str(file), line, message)])
        yield line, [cell.strip("\0").strip() for cell in cells]
        line = below + reader.line_num + 1
