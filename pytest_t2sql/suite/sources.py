"""Open a suite's databases, and lay its descriptions, keys and roles over them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pytest_t2sql.core.dialects import known_dialect
from pytest_t2sql.core.settings import Limits
from pytest_t2sql.databases.base import Database
from pytest_t2sql.databases.opening import OpenHook, open_database
from pytest_t2sql.suite.cases import Cases
from pytest_t2sql.suite.descriptions import with_descriptions
from pytest_t2sql.suite.entries import Entry, Place
from pytest_t2sql.suite.foreign_keys import with_foreign_keys
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.suite import Source
from pytest_t2sql.suite.variables import DB


def open_databases(
    root: Entry,
    settings: Mapping[str, Any],
    cases: Cases,
    limits: Limits,
    hook: OpenHook | None,
    opened: ExitStack,
    problems: Problems,
) -> dict[str, Database]:
    """A database for each `db`, or none at all if one of them fails to open."""
    entry, location = root.child("database"), settings.get("database")
    if entry.value is None:
        problems.add(entry, "this suite has no `database`. Name a .sql script, a file or a URL.")
    if location is None or not _is_known_dialect(root.child("dialect"), settings, problems):
        return {}
    before = problems.count
    databases = {}
    for db in _distinct_dbs(entry, location, cases, problems):
        app_url, scratch_url = (
            settings.get(key, "").replace(DB, db) or None
            for key in ("app_database_url", "scratch_database_url")
        )
        with problems.caught(entry):
            database = open_database(
                location.replace(DB, db),
                folder=entry.folder,
                limits=limits,
                dialect=settings.get("dialect"),
                app_url=app_url,
                scratch_url=scratch_url,
                hook=hook,
            )
            opened.callback(database.close)
            _ = database.schema
            databases[db] = database
    return databases if problems.count == before else {}


def read_sources(
    root: Entry, databases: Mapping[str, Database], problems: Problems
) -> Mapping[str, Source]:
    if not databases:
        return {}
    own = {db: database.schema for db, database in databases.items()}
    linked = with_foreign_keys(root.child("foreign_keys"), own, problems)
    schemas = with_descriptions(root.child("descriptions"), linked, problems)
    sources = {db: Source(databases[db], schema) for db, schema in schemas.items()}
    if not root.child("roles").value:
        return sources
    from pytest_t2sql.suite.roles import with_roles  # It imports sqlglot.

    return with_roles(root.child("roles"), sources, problems)


def _is_known_dialect(entry: Entry, settings: Mapping[str, Any], problems: Problems) -> bool:
    if "dialect" not in settings:
        return True
    with problems.caught(entry):
        return bool(known_dialect(settings["dialect"]))
    return False


def _distinct_dbs(entry: Entry, location: str, cases: Cases, problems: Problems) -> list[str]:
    dbs = list(dict.fromkeys(case.db for case in cases.selected))
    named = [db for db in dbs if db]
    if DB in location:
        for case in cases.selected:
            if not case.db:
                message = f"this case has no `db` to put in for the {DB} in `database`. Add one."
                problems.add(Place(Path(case.file), case.line), message)
        return named
    if len(named) > 1:
        message = f"the cases have {len(named):,} values of `db`, such as {named[0]!r}"
        fix = f"Put {DB} into `database`, or select one `db` under `include`."
        problems.add(entry, f"{message} and {named[1]!r}, but there is one database. {fix}")
        return []
    return dbs or [""]
