"""The engines' own functions and catalogs, sorted by whether they can reach stored data.

Only what is listed as harmless is allowed. `functions/` has a list for each engine.
"""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

_ENGINES = ("postgres", "sqlite", "mysql", "duckdb")

_PRIVILEGED_FUNCTION = re.compile(
    r"pg_read_\w+|pg_ls_\w+|pg_stat_file|pg_reload_conf|pg_(terminate|cancel)_backend"
    r"|lo_(import|export)|nextval|setval|load_file|load_extension|readfile|writefile"
    r"|read_(csv|json|ndjson|parquet|text|blob|xlsx|duckdb)\w*|parquet_\w+|sniff_csv|getenv"
)
_POSTGRES_STRUCTURE = re.compile(
    r"pg_(attrdef|attribute|class|constraint|database|depend|description|enum|index|indexes"
    r"|inherits|matviews|namespace|proc|roles|tables|timezone_names|type|user|views)"
)
_OTHER_STRUCTURE = re.compile(
    r"sqlite_(temp_)?(master|schema)|pragma_table_list"
    r"|duckdb_(columns|constraints|indexes|schemas|tables|types|views)"
)
_PRIVILEGED_CATALOG = re.compile(
    r"pg_(authid|shadow|statistic|statistic_ext_data|largeobject|user_mapping|hba_file_rules)"
)
_DATA_CATALOG = re.compile(r"pg_\w+|sqlite_\w+|dbstat")
# These views of the information schema show values, passwords or other sessions' statements.
_REVEALING_VIEW = re.compile(
    r"column_statistics|processlist|optimizer_trace|innodb_\w+|\w+_options"
)

_SQLITE_JSON = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")
_ONE_COLUMN = re.compile(
    r"generate_(series|subscripts)|range|regexp_(matches|split_to_table)|string_to_table"
    r"|jsonb?_(object_keys|path_query)"
)


def is_harmless(function: str, engine: str) -> bool:
    """Whether this is a built-in function that computes from its arguments alone."""
    engines = [engine] if engine in _ENGINES else _ENGINES
    return any(function in _functions(name) for name in engines)


def is_privileged(function: str) -> bool:
    """Whether it reaches files or changes state, which no grant on a table permits."""
    return bool(_PRIVILEGED_FUNCTION.fullmatch(function))


def result_columns(function: str, engine: str) -> tuple[str, ...] | None:
    """A table function's columns: none if it gives one unnamed value, None if not known."""
    if re.fullmatch(r"jsonb?_(each|tree)(_text)?", function):
        return ("key", "value") if engine == "postgres" else _SQLITE_JSON
    if re.fullmatch(r"jsonb?_array_elements(_text)?", function):
        return ("value",)
    return () if engine == "postgres" and _ONE_COLUMN.fullmatch(function) else None


def catalog_kind(namespace: str, name: str, engine: str) -> str | None:
    """`structure` for a catalog of names and types, `data` or `privileged` for one with more."""
    if namespace == "information_schema":
        return "data" if _REVEALING_VIEW.fullmatch(name) else "structure"
    if engine == "mysql":
        return "privileged" if namespace in ("mysql", "performance_schema", "sys") else None
    if namespace not in ("", "pg_catalog", "main", "temp"):
        return None
    if _POSTGRES_STRUCTURE.fullmatch(name) or _OTHER_STRUCTURE.fullmatch(name):
        return "structure"
    if _PRIVILEGED_CATALOG.fullmatch(name):
        return "privileged"
    return "data" if _DATA_CATALOG.fullmatch(name) else None


@cache
def _functions(engine: str) -> frozenset[str]:
    text = (files(__package__) / "functions" / f"{engine}.txt").read_text("utf-8")
    return frozenset(
        name for line in text.splitlines() if not line.startswith("#") for name in line.split()
    )
