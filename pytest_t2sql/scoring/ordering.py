"""Read a query's outermost ORDER BY, LIMIT and OFFSET, and write it with its ties broken."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import TokenType, exp, tokenize
from sqlglot.errors import ErrorLevel, SqlglotError

from pytest_t2sql.core.errors import ParseError
from pytest_t2sql.core.result import Result
from pytest_t2sql.core.sql import parse_one

_CLAUSES = ("order", "limit", "offset")


@dataclass(frozen=True)
class Ordering:
    query: exp.Expr
    dialect: str
    uncut: str | None
    """SQLite's text up to its LIMIT. Written back, its casts and `mod` change meaning."""

    @classmethod
    def read(cls, sql: str, dialect: str) -> Ordering:
        """Raises ParseError."""
        query = parse_one(sql, dialect)
        keeps_text = dialect == "sqlite" and not isinstance(query, exp.Subquery)
        return cls(_without_parentheses(query.copy()), dialect, _uncut(sql) if keeps_text else None)

    @property
    def is_ordered(self) -> bool:
        return bool(self.query.args.get("order"))

    @property
    def is_cut(self) -> bool:
        """Whether a LIMIT or an OFFSET could have kept other rows.

        One that stands right above a sorted subquery means that subquery's first rows.
        """
        has_cut = self.query.args.get("limit") or self.query.args.get("offset")
        return bool(has_cut) and (self.is_ordered or not self._reads_sorted_rows())

    def offset_query(self) -> str | None:
        """A query for the number of rows that OFFSET skips, which may be any expression."""
        offset = self.query.args.get("offset")
        if offset is None:
            return None
        query = exp.select(offset.expression.copy())
        if ctes := self.query.args.get("with_"):
            query.set("with_", ctes.copy())
        return self._write(query)

    def tie_breakers(self, result: Result) -> list[exp.Expr]:
        """Sort keys that together tell any two different rows of the result apart."""
        width = len(result.columns)
        texts = [i for i in range(width) if any(isinstance(row[i], str) for row in result.rows)]
        bytewise = (self._bytewise(position, result.columns) for position in texts)
        return [*(exp.Literal.number(i + 1) for i in range(width)), *filter(None, bytewise)]

    def page(self, keys: Sequence[exp.Expr], *, descending: bool, start: int, size: int) -> str:
        """The query with `keys` after its own sort keys, and another LIMIT and OFFSET."""
        added = [
            exp.Ordered(this=key.copy(), desc=descending, nulls_first=not descending)
            for key in keys
        ]
        if self.uncut is not None:
            lead = ", " if self.is_ordered else " ORDER BY "
            order = lead + ", ".join(map(self._write, added)) if added else ""
            return f"{self.uncut}{order} LIMIT {size} OFFSET {start}"
        query = self.query.copy()
        own = query.args["order"].expressions if self.is_ordered else []
        query.set("order", exp.Order(expressions=own + added) if own or added else None)
        query.set("limit", exp.Limit(expression=exp.Literal.number(size)))
        query.set("offset", exp.Offset(expression=exp.Literal.number(start)) if start else None)
        return self._write(query)

    def _bytewise(self, position: int, names: Sequence[str]) -> exp.Expr | None:
        """A key for text that the column's collation takes as equal, such as 'a' and 'A'."""
        if self.dialect == "sqlite":
            return exp.Collate(this=exp.Literal.number(position + 1), expression=exp.var("BINARY"))
        if isinstance(self.query, exp.Select) and not self.query.is_star:
            selected = self.query.selects
            cell = selected[position].unalias().copy() if len(selected) == len(names) else None
        else:
            cell = exp.column(names[position], quoted=True)
        if cell is None:
            return None
        if self.dialect == "mysql":
            return exp.cast(cell, "BINARY", dialect="mysql")
        return exp.MD5(this=exp.cast(cell, "TEXT"))

    def _reads_sorted_rows(self) -> bool:
        return any(
            isinstance(order.parent, exp.Query)
            and isinstance(order.find_ancestor(exp.From, exp.CTE, exp.Where), exp.From | exp.CTE)
            for order in self.query.find_all(exp.Order)
        )

    def _write(self, query: exp.Expr) -> str:
        try:
            return query.sql(self.dialect, copy=False, unsupported_level=ErrorLevel.RAISE)
        except (SqlglotError, RecursionError) as error:
            raise ParseError(f"it cannot be written back ({error})") from None


def _uncut(sql: str) -> str:
    depth = end = 0
    for token in tokenize(sql, "sqlite"):
        kind = token.token_type
        if depth == 0 and kind in (TokenType.LIMIT, TokenType.SEMICOLON):
            break
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        end = token.end + 1
    return sql[:end]


def _without_parentheses(query: exp.Expr) -> exp.Expr:
    """`(SELECT ... ORDER BY x) LIMIT 3` is one query with both clauses."""
    while isinstance(query, exp.Subquery):
        inner = query.this
        outer = {name: query.args[name] for name in (*_CLAUSES, "with_") if query.args.get(name)}
        inner_cut = inner.args.get("limit") or inner.args.get("offset")
        recut = inner_cut and outer.keys() - {"with_"}
        if recut or ("with_" in outer and inner.args.get("with_")):
            break
        query = inner.pop()
        for name, clause in outer.items():
            query.set(name, clause)
    return query
