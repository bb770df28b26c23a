"""The rules of Spider's and BIRD's own evaluators, with their quirks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pytest_t2sql.core.result import Result, Row
from pytest_t2sql.scoring.columns import Table, find_columns
from pytest_t2sql.scoring.standard import in_the_same_order
from pytest_t2sql.scoring.values import columns_of, rows_of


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


def _by_spelling(row: Sequence[Any]) -> Row:
    """The evaluator first compares rows sorted by how their cells print, so 1 may not be 1.0."""
    return tuple(sorted(row, key=lambda cell: f"{cell}{type(cell)}"))
