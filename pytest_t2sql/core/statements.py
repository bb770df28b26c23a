"""Tell queries from writes, at no cost for a plain query."""

from __future__ import annotations

import re

from pytest_t2sql.core.errors import ParseError

_WRITE_WORD = re.compile(r"\b(insert|update|delete|merge|replace)\b", re.I)


def writes(sql: str, dialect: str) -> bool:
    """Whether `sql` has an INSERT, UPDATE, DELETE, MERGE or REPLACE in it, in a CTE too."""
    if not _WRITE_WORD.search(sql):
        return False
    from pytest_t2sql.core.sql import WRITES, parse

    try:
        trees = parse(sql, dialect)
    except ParseError:
        return bool(_WRITE_WORD.match(sql.lstrip()))
    return any(
        tree.find(*WRITES) or (tree.key == "command" and _WRITE_WORD.match(tree.name))
        for tree in trees
    )
