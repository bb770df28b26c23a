"""A gold that fails is the fault of its case, never of the app."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_t2sql.core.errors import InvalidCaseError, QueryError
from pytest_t2sql.core.settings import Compare
from pytest_t2sql.core.statements import writes
from pytest_t2sql.databases.base import Database
from pytest_t2sql.scoring.runnable import runnable


def check_gold(gold: str, database: Database, options: Compare) -> None:
    """Raise InvalidCaseError unless the gold runs."""
    with blaming_the_gold():
        if writes(gold, database.dialect):
            database.after_write(gold)
        else:
            database.query(runnable(gold, database.dialect, options))


@contextmanager
def blaming_the_gold() -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise InvalidCaseError(f"the gold SQL fails: {error}") from None
