"""Give every query the same time of day. PostgreSQL has no setting for it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from pytest_t2sql.databases.tokens import POSTGRES, Edit, edited, neighbours

_KEYWORDS = {
    "current_date": "date",
    "current_time": "timetz",
    "current_timestamp": "timestamptz",
    "localtime": "time",
    "localtimestamp": "timestamp",
}
_FUNCTIONS = frozenset({"clock_timestamp", "now", "statement_timestamp", "transaction_timestamp"})


def at_time(sql: str, now: datetime) -> str:
    """Put the moment itself in the place of each call of the clock."""
    return edited(sql, _edits(sql, f"timestamptz '{now.isoformat()}'"))


def _edits(sql: str, moment: str) -> Iterator[Edit]:
    tokens = POSTGRES.tokens(sql)
    for position, (before, token, _) in enumerate(neighbours(tokens)):
        if before.word in (".", "as"):
            continue
        call = tokens[position + 1 : position + 4]
        words = [part.word for part in call]
        if token.word in _FUNCTIONS and words[:2] == ["(", ")"]:
            yield token.start, call[1].end, f"CAST({moment} AS timestamptz)"
        elif token.word in _KEYWORDS and words[:1] != ["("]:
            yield token.start, token.end, f"CAST({moment} AS {_KEYWORDS[token.word]})"
        elif token.word in _KEYWORDS and words[2:] == [")"]:
            yield token.start, call[2].end, f"CAST({moment} AS {_KEYWORDS[token.word]}({words[1]}))"
