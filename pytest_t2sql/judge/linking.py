"""What an answer shows about the way that the app read the schema."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_t2sql.access.needs import needs
from pytest_t2sql.variants.items import Item

_NO_QUOTES = str.maketrans("", "", '"`[]')


def linking_scores(item: Item, retrieved: Sequence[str]) -> tuple[float, float] | None:
    """SLR and FPR, against the gold that suits the app best. None if no gold can be analysed."""
    default = f"{item.schema.default_namespace}.".lower()
    names = (name.translate(_NO_QUOTES).strip().lower() for name in retrieved)
    chosen = {name.removeprefix(default) if name.count(".") > 1 else name for name in names}
    scores = []
    for gold in item.golds:
        found = needs(gold, item.schema)
        if not found.unresolved:
            needed = {f"{table}.{column}".lower() for table, column in found.columns}
            scores.append((float(needed <= chosen), len(chosen - needed) / max(len(chosen), 1)))
    return max(scores, key=lambda pair: (pair[0], -pair[1]), default=None)


def uses_old_names(item: Item, sql: str) -> bool:
    """Whether the SQL names something that exists only before the item's renames."""
    renames = item.variant.renames
    unknown = {_last_part(name) for name in needs(sql, item.schema).unknown_names}
    return bool(unknown) and (
        any(_last_part(key) in unknown for key in renames.tables)
        or any(column.lower() in unknown for _, column in renames.columns)
    )


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lower()
