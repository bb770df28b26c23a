"""What makes results differ for no lasting reason: the clock, chance and a float's last bits."""

from __future__ import annotations

from decimal import Decimal
from functools import lru_cache
from typing import Any

from sqlglot import exp

from pytest_t2sql.core.result import Result
from pytest_t2sql.core.sql import parse_one
from pytest_t2sql.scoring.counterexamples.trees import function_name, written

_UNSTEADY_WORDS = """
    clocktimestamp curdate currentdate currentdatetime currenttime currenttimestamp curtime
    genrandomuuid getcurrenttimestamp localtime localtimestamp now rand randn random randomblob
    statementtimestamp sysdate systimestamp tablesample timeofday today transactiontimestamp utcdate
    utctime utctimestamp uuid uuidshort uuidv4 uuidv7
"""
_UNSTEADY = frozenset(_UNSTEADY_WORDS.split())
_NOW_WITH_NO_ARGUMENT = frozenset(
    {"date", "datetime", "julianday", "time", "unixepoch", "unixtimestamp"}
)
_NAMES_FOR_NOW = frozenset({"now", "today", "tomorrow", "yesterday"})
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Sum, exp.Avg)
_DECIMALS = 9


def is_unsteady(sql: str, dialect: str) -> bool:
    """Whether it reads the clock or draws by chance. Raises ParseError."""
    return any(map(_is_unsteady, parse_one(sql, dialect).walk()))


@lru_cache(maxsize=256)
def with_rounding(sql: str, dialect: str) -> str:
    """The query with what it computes rounded, so that 40 * 1.1 is 44 again."""
    tree = parse_one(sql, dialect).copy()
    computed: list[exp.Expr] = [
        node for node in tree.find_all(*_ARITHMETIC) if _ends_a_calculation(node)
    ]
    for node in reversed(computed):
        while isinstance(node.parent, exp.Filter | exp.Window) and node.arg_key == "this":
            node = node.parent
        node.replace(_rounded(node.copy(), dialect))
    return written(tree, dialect) if computed else sql


def blurred(result: Result) -> Result:
    """Without dust around zero, and without the spellings among which a collation picks any."""
    return Result(result.columns, [tuple(map(_blurred, row)) for row in result.rows])


def _blurred(cell: Any) -> Any:
    if isinstance(cell, float | Decimal) and cell == cell:
        return 0 if abs(cell) < 10**-_DECIMALS else cell
    return cell.rstrip(" ").casefold() if isinstance(cell, str) else cell


def _is_unsteady(node: exp.Expr) -> bool:
    name = function_name(node)
    arguments = len(list(node.iter_expressions()))
    if isinstance(node, exp.Literal | exp.Column) and node.name.lower() in _NAMES_FOR_NOW:
        return isinstance(node.parent, exp.Func)
    is_now = (name in _NOW_WITH_NO_ARGUMENT and not arguments) or (name, arguments) == ("age", 1)
    return is_now or name in _UNSTEADY


def _ends_a_calculation(node: exp.Expr) -> bool:
    around = node.parent
    while isinstance(around, exp.Paren):
        around = around.parent
    return not isinstance(around, _ARITHMETIC) and not node.find(exp.Interval)


def _rounded(node: exp.Expr, dialect: str) -> exp.Expr:
    if dialect == "sqlite":
        return exp.Round(this=node, decimals=exp.Literal.number(_DECIMALS))
    return exp.cast(node, f"DECIMAL(38, {_DECIMALS})")
