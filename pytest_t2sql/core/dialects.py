"""Read a dialect's name as people write it."""

from __future__ import annotations

from pytest_t2sql.core.errors import T2SQLError, did_you_mean

_OTHER_NAMES = {"mariadb": "mysql", "mssql": "tsql", "postgresql": "postgres", "sqlserver": "tsql"}
_OF_OUR_ENGINES = frozenset({"duckdb", "mysql", "postgres", "sqlite"})
"""Known without importing sqlglot."""


def known_dialect(name: str) -> str:
    """sqlglot's name for it."""
    plain = str(name).strip().lower()
    dialect = _OTHER_NAMES.get(plain, plain)
    if dialect in _OF_OUR_ENGINES:
        return dialect
    from sqlglot.dialects.dialect import Dialect, Dialects

    if not dialect or Dialect.get(dialect) is None:
        known = sorted(entry.value for entry in Dialects if entry.value)
        hint = did_you_mean(plain, known) or f" Choose one of {', '.join(known)}."
        raise T2SQLError(f"there is no dialect {name!r}.{hint}")
    return dialect
