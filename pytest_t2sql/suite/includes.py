"""Find the files that a suite includes, and give their records a case's keys."""

from __future__ import annotations

import difflib
import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.suite import published
from pytest_t2sql.suite.entries import Entry, Map
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.readers.csv_text import column_name
from pytest_t2sql.suite.readers.files import CSV, nearest_file, read_file
from pytest_t2sql.suite.shapes import CASE_KEYS, INCLUDE, TEXT
from pytest_t2sql.suite.validation import read, unknown

MAX_CASES = 200_000
_CELL_SEPARATORS = {"tags": r"[,;|\n]", "paraphrases": r"[|\n]"}
_key = lru_cache(maxsize=256)(column_name)


@dataclass(frozen=True)
class Include:
    entry: Entry
    files: tuple[Path, ...]
    db: frozenset[str] | None
    exclude_db: frozenset[str]

    def selects(self, db: str) -> bool:
        return (self.db is None or db in self.db) and db not in self.exclude_db


def read_includes(section: Entry, own: frozenset[Path], problems: Problems) -> Iterator[Include]:
    """`own` is the suite's files, which a pattern such as `*.yaml` does not mean."""
    for entry in section.elements():
        is_mapping = isinstance(entry.value, dict)
        if (written := read(entry, INCLUDE if is_mapping else TEXT, problems)) is None:
            continue
        keys = written if is_mapping else {"path": written}
        with problems.caught(entry):
            files = _matches(keys["path"], entry.folder, own)
            only = frozenset(keys["db"]) if "db" in keys else None
            yield Include(entry, files, only, frozenset(keys.get("exclude_db", ())))


def read_records(path: Path, problems: Problems) -> Iterator[tuple[Entry, bool]]:
    """Each record in a case's keys, and whether it came in a published format."""
    before = problems.count
    root = read_file(path, problems, lambda name: name in ("question", "spiderquestion"))
    if isinstance(root.value, dict) and "cases" in root.value:
        for key, entry in root.items():
            if key not in ("cases", "version") and not key.startswith("x-"):
                problems.add(entry, f"{unknown('key', key, ['cases'])} Settings go in the suite.")
        root = root.child("cases")
    if not root.value:
        if problems.count == before:
            problems.add(root, "this file has no cases. Add some, or leave it out of `include`.")
        return
    if isinstance(root.value, list):
        check_size(len(root.value))
    is_table = path.suffix.lower() in CSV
    for element in root.elements():
        entry = Entry(element.value, element.place, ("cases", 0))
        if not isinstance(entry.value, dict):
            yield entry, False
            continue
        record = _respelled(entry, is_table, problems)
        if published.is_published(record):
            with problems.caught(entry):
                case = published.as_case(record)
                yield entry.holding({k: v for k, v in case.items() if k in CASE_KEYS}), True
        elif is_table:
            yield entry.holding({k: v for k, v in record.items() if _is_meant(k)}), False
        else:
            yield entry.holding(record), False


def check_size(cases: int) -> None:
    if cases > MAX_CASES:
        raise T2SQLError(f"a suite holds at most {MAX_CASES:,} cases. Split it.")


def _matches(pattern: str, folder: Path, own: frozenset[Path]) -> tuple[Path, ...]:
    names = [pattern]
    if not (folder / pattern).is_file():
        # Path.glob takes no absolute pattern.
        names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        # Excel keeps a `~$` file beside each one that is open.
        names = [name for name in names if not Path(name).name.startswith("~$")]
    paths = [folder / name for name in sorted(names, key=lambda name: Path(name).parts)]
    if files := tuple(path for path in paths if path.is_file() and path.resolve() not in own):
        return files
    if (folder / pattern).is_dir():
        raise T2SQLError(f"{pattern!r} is a folder. Name its files, as in `cases/*.yaml`.")
    raise T2SQLError(f"no file of cases matches {pattern!r}.{nearest_file(folder / pattern)}")


def _respelled(entry: Entry, is_table: bool, problems: Problems) -> Map:
    record = Map()
    for written, inner in entry.items():
        if is_table and not inner.value:
            continue
        key = _key(written)
        if key in record:
            problems.add(inner, f"the key {key!r} stands twice, in two spellings. Keep one.")
        record.put(key, _cell(key, inner.value) if is_table else inner.value, inner.place)
    return record


def _cell(key: str, text: str) -> Any:
    if key in ("sql", "compare", *_CELL_SEPARATORS) and text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_int=str)
    if key in _CELL_SEPARATORS:
        return [part for part in re.split(_CELL_SEPARATORS[key], text) if part.strip()]
    return text


@lru_cache(maxsize=256)
def _is_meant(column: str) -> bool:
    """Sheets have columns for people, such as notes. One that looks like a typo is kept to fail."""
    return bool(difflib.get_close_matches(column[:100], CASE_KEYS, n=1, cutoff=0.8))
