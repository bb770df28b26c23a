"""Where the engines differ in how they resolve names."""

from __future__ import annotations

import string
from dataclasses import dataclass

from sqlglot import exp

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The defaults suit the warehouses, which run on DuckDB."""

    engine: str = "other"
    namespace: str = "main"
    """The default namespace, where the schema names none."""
    aliases_in: frozenset[str] = frozenset(
        {"expressions", "where", "group", "having", "qualify", "order", "distinct", "windows"}
    )
    """The clauses whose expressions can name an output, if no input column has that name."""
    whole_rows: bool = True
    """Whether a table's bare name stands for its row."""

    def stored(self, name: str) -> str:
        """The form in which a name from the schema is compared."""
        if self.engine == "postgres":
            return name
        return name.lower() if self.engine == "mysql" else name.translate(_ASCII_LOWER)

    def written(self, name: exp.Expr) -> str:
        """The form in which a name from a statement is compared."""
        if self.engine == "postgres" and not name.args.get("quoted"):
            return name.name.translate(_ASCII_LOWER)
        return self.stored(name.name)

    def relation(self, name: exp.Expr) -> str:
        """As `written`, for a table, an alias or a CTE, whose case can matter to MySQL."""
        return name.name if self.engine == "mysql" else self.written(name)


_RULES = {
    "postgres": Rules(engine="postgres", namespace="public", aliases_in=frozenset()),
    "sqlite": Rules(
        engine="sqlite",
        aliases_in=frozenset({"joins", "where", "group", "having", "order"}),
        whole_rows=False,
    ),
    "mysql": Rules(
        engine="mysql",
        namespace="",
        aliases_in=frozenset({"group", "having", "order", "windows"}),
        whole_rows=False,
    ),
    "duckdb": Rules(engine="duckdb"),
}


def rules_for(dialect: str) -> Rules:
    return _RULES.get(dialect, Rules())
