"""Small helpers for sqlglot's trees."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from pytest_t2sql.core.errors import ParseError


def written(tree: exp.Expr, dialect: str) -> str:
    """Raises ParseError where sqlglot would leave a part out."""
    try:
        return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, RecursionError) as error:
        raise ParseError(f"it cannot be written back ({error})") from None


def function_name(node: exp.Expr) -> str:
    """In lower case and without underscores, whether sqlglot knows the function or not."""
    name = node.name if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc) else node.key
    return name.lower().replace("_", "")
