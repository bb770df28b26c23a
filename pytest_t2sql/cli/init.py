"""Write a first suite for a database, with starter cases and an app to fill in."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.text import count, listing, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "database", metavar="DATABASE", help="a .sql script, a SQLite or DuckDB file, or a URL"
    )
    parser.add_argument(
        "--dir", type=Path, default=Path(), help="where to write the files (default: here)"
    )


def run(arguments: argparse.Namespace) -> int:
    from pytest_t2sql.cli.starter import SCHEMA_FILE, Starter

    folder: Path = arguments.dir
    starter = Starter.of(arguments.database.strip(), folder)
    suite, app = folder / starter.suite_file, folder / starter.app_file
    if taken := [str(path) for path in (suite, app) if _is_taken(path)]:
        raise T2SQLError(
            f"nothing was written, since init never overwrites {listing(taken)}."
            " Choose another folder with --dir."
        )
    cases, has_rows = starter.cases()
    folder.mkdir(parents=True, exist_ok=True)
    _create(suite, starter.suite_text(cases))
    _create(app, starter.app_text())
    lines = [f"Wrote {suite}, with {count(len(cases), 'starter case')}, and {app}."]
    if not _is_taken(folder / SCHEMA_FILE):
        _create(folder / SCHEMA_FILE, starter.schema_text())
        lines.append(f"Wrote {folder / SCHEMA_FILE}, which gives your editor completion.")
    if not has_rows:
        lines.append("No table gave any rows. Add some: on empty tables, wrong SQL looks right.")
    steps = [
        f"Make answer() in {app} call your app. Until then every answer is wrong.",
        f"Run: pytest --t2sql {shlex.quote(suite.as_posix())}",
        "Replace the starter cases with questions that your users ask.",
    ]
    if starter.variable:
        steps.insert(0, f"Keep the URL in ${starter.variable}. The suite holds no password.")
    lines += ["", "Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))]
    print(printable("\n".join(lines)))
    return 0


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8", newline="\n") as file:
        file.write(text)
