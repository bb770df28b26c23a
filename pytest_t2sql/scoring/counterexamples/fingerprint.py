"""A digest of all that a search learns from its database."""

from __future__ import annotations

from contextlib import closing
from weakref import WeakKeyDictionary

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.seeds import digest
from pytest_t2sql.databases.base import Database
from pytest_t2sql.databases.transpiled import Transpiled
from pytest_t2sql.scoring.counterexamples.facts import Facts
from pytest_t2sql.scoring.counterexamples.space import Space

_OWN = "(SELECT oid FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)')"
# What a Schema does not hold: the engine's version and settings, checks, collations and functions.
_CATALOGS = {
    "sqlite": ("SELECT sqlite_version()", "SELECT sql FROM sqlite_master"),
    "duckdb": (
        "SELECT version()",
        "SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_indexes()",
        "SELECT function_name, parameters, macro_definition FROM duckdb_functions()"
        " WHERE NOT internal",
        "SELECT type_name, logical_type, labels FROM duckdb_types() WHERE NOT internal",
    ),
    "postgres": (
        "SELECT version(), datcollate, datctype, current_setting('TimeZone'),"
        " current_setting('DateStyle') FROM pg_database WHERE datname = current_database()",
        "SELECT conrelid::regclass::text, contypid::regtype::text, pg_get_constraintdef(oid)"
        f" FROM pg_constraint WHERE connamespace IN {_OWN}",
        "SELECT indexdef FROM pg_indexes WHERE schemaname <> 'pg_catalog'",
        "SELECT table_name, column_name, collation_name, generation_expression"
        " FROM information_schema.columns WHERE table_schema !~ '^(pg_|information_schema$)'",
        f"SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace IN {_OWN}"
        " AND prokind = 'f'",
        "SELECT enumtypid::regtype::text, enumsortorder, enumlabel FROM pg_enum",
    ),
    "mysql": (
        "SELECT version(), @@sql_mode, @@time_zone, @@collation_connection",
        "SELECT table_name, column_name, column_type, collation_name, generation_expression"
        " FROM information_schema.columns WHERE table_schema = DATABASE()",
        "SELECT constraint_name, check_clause FROM information_schema.check_constraints"
        " WHERE constraint_schema = DATABASE()",
        "SELECT table_name, index_name, column_name, sub_part FROM information_schema.statistics"
        " WHERE table_schema = DATABASE() AND non_unique = 0",
        "SELECT routine_name, dtd_identifier, replace(routine_definition, DATABASE(), '')"
        " FROM information_schema.routines WHERE routine_schema = DATABASE()",
    ),
}
_DEFINITIONS: WeakKeyDictionary[Database, str | None] = WeakKeyDictionary()


def fingerprint(space: Space, database: Database) -> str | None:
    """None if the engine's catalog cannot be read."""
    if database not in _DEFINITIONS:
        _DEFINITIONS[database] = _definitions(database)
    if (definitions := _DEFINITIONS[database]) is None:
        return None
    parts = [(Facts.of(part.table, database).digest, repr(part.links)) for part in space.parts]
    return digest(definitions, parts, repr(database.limits))


def _definitions(database: Database) -> str | None:
    """Those of a scratch copy, since that is where the queries run."""
    if isinstance(database, Transpiled) or database.dialect not in _CATALOGS:
        return None
    try:
        with closing(database.copy_filled({})) as copy:
            results = [copy.query(sql) for sql in _CATALOGS[database.dialect]]
    except QueryError:
        return None
    return digest([sorted(map(repr, result.rows)) for result in results])
