"""The rules of Spider's and BIRD's own evaluators, with their quirks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pytest_t2sql.core.result import Result, Row
from pytest_t2sql.scoring.columns import Table, find_columns
from pytest_t2sql.scoring.standard import in_the_same_order
from pytest_t2sql.scoring.values import columns_of, rows_of

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token

# Only a way to skip tokenising: SQL without these is run as it is.
_MAY_CHANGE = re.compile(r"[<>!] =|curdate", re.I)
_CURRENT_YEAR = ["year", "(", "curdate", "(", ")", ")"]
_SPIDER_YEAR = "2020"


def bird_matches(gold: Result, predicted: Result) -> bool:
    """Rows are a set, and columns count by position."""
    return set(rows_of(columns_of(gold))) == set(rows_of(columns_of(predicted)))


def spider_matches(gold_sql: str, gold: Result, predicted: Result) -> bool:
    """Columns come in any order. Rows do too, unless the words "order by" are in the gold."""
    if gold.rows == predicted.rows or not (gold.rows or predicted.rows):
        return True
    if len(gold.rows) != len(predicted.rows) or len(gold.columns) != len(predicted.columns):
        return False
    ours, theirs = list(map(_by_spelling, gold.rows)), list(map(_by_spelling, predicted.rows))
    if "order by" in gold_sql.lower():
        return ours == theirs and in_the_same_order(gold, predicted, None)
    if set(ours) != set(theirs):
        return False
    return find_columns(Table.of(gold), Table.of(predicted), None) is not None


def spider_sql(sql: str, dialect: str, keep_distinct: bool) -> str:
    """What Spider's evaluator runs. It edits tokens, so SQL that does not parse is edited too."""
    if not _MAY_CHANGE.search(sql) and (keep_distinct or "distinct" not in sql.lower()):
        return sql
    from sqlglot import tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(sql, dialect)
    except TokenError:
        return sql
    pieces, done = [], 0
    for start, end, text in _edits(sql, tokens, keep_distinct):
        pieces += [sql[done:start], text]
        done = end
    return "".join([*pieces, sql[done:]])


def _edits(
    sql: str, tokens: Sequence[Token], keep_distinct: bool
) -> Iterator[tuple[int, int, str]]:
    # Taken from the SQL with their quotes, so that a string never passes for a keyword.
    words = [sql[token.start : token.end + 1].lower() for token in tokens]
    for place, (token, word) in enumerate(zip(tokens, words, strict=True)):
        after = token.end + 1
        if word == "distinct" and not keep_distinct:
            yield token.start, after, ""
        elif word in ("<", ">", "!") and sql.startswith(" =", after):
            yield after, after + 1, ""
        elif words[place : place + len(_CURRENT_YEAR)] == _CURRENT_YEAR:
            yield token.start, tokens[place + len(_CURRENT_YEAR) - 1].end + 1, _SPIDER_YEAR


def _by_spelling(row: Sequence[Any]) -> Row:
    """The evaluator first compares rows sorted by how their cells print, so 1 may not be 1.0."""
    return tuple(sorted(row, key=lambda cell: f"{cell}{type(cell)}"))
