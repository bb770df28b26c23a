"""Take the database's contents out of a verdict, for `--t2sql-no-rows`."""

from __future__ import annotations

from dataclasses import replace

from pytest_t2sql.core.verdict import Verdict

_NO_MESSAGE = "the database rejected the SQL; its message is left out, since it may quote a row"


def without_rows(verdict: Verdict) -> Verdict:
    """A counterexample goes too, since it is built from the database's own values."""
    return replace(
        verdict,
        detail=_NO_MESSAGE if verdict.reason == "sql_error" else verdict.detail,
        missing_rows=None,
        extra_rows=None,
        counterexample=None,
        counterexample_rows=(),
    )
