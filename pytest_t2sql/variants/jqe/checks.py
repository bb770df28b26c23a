"""Whether a query's result is fit to be the answer to a question."""

from __future__ import annotations

from sqlglot import exp

from pytest_t2sql.core.result import Result
from pytest_t2sql.scoring.compare import Run
from pytest_t2sql.scoring.ties import cuts_a_tie
from pytest_t2sql.variants.jqe.query import Query, aggregates, is_limited

_BY_POSITION = (
    exp.RowNumber,
    exp.Ntile,
    exp.Lag,
    exp.Lead,
    exp.FirstValue,
    exp.LastValue,
    exp.NthValue,
)
_ALLOW_LOOSE_COLUMNS = frozenset({"sqlite", "mysql"})


def is_empty(result: Result) -> bool:
    """No rows, or the single row that aggregates give for no rows."""
    return len(result.rows) <= 1 and all(cell in (None, 0) for row in result.rows for cell in row)


def rests_on_a_tie(query: Query, run: Run) -> bool:
    """Whether the engine, not the query, decides what comes back."""
    lists = query.tree.find_all(exp.GroupConcat, exp.ArrayAgg)
    if not all(call.find(exp.Order) for call in lists):
        return True
    dialect = query.schema.dialect
    probes = [
        *(_ranks(select, window) for select, window in _positions(query)),
        *(_spreads(query, select) for select in query.selects if dialect in _ALLOW_LOOSE_COLUMNS),
    ]
    limited = (node for node in query.tree.find_all(exp.Query) if is_limited(node))
    return any(cuts_a_tie(_alone(query, node.copy()), run, dialect) for node in limited) or any(
        row[-1] for probe in probes if probe for row in run(_alone(query, probe)).rows
    )


def _alone(query: Query, part: exp.Expr) -> str:
    """A copied part of the query as a statement of its own."""
    ctes = query.tree.args.get("with_")
    if ctes and not part.args.get("with_"):
        part.set("with_", ctes.copy())
    return part.sql(query.schema.dialect, copy=False)


def _positions(query: Query) -> list[tuple[exp.Select, exp.Window]]:
    """The windows by which a row is picked for its position: ROW_NUMBER and its like."""
    found = []
    for node in query.tree.find_all(exp.Window, exp.Distinct):
        select = node.parent_select
        if select and isinstance(node, exp.Window) and node.this.find(*_BY_POSITION):
            found.append((select, node))
        elif select and (on := node.args.get("on")):
            order = select.args.get("order")
            parts = [part.copy() for part in on.expressions]
            found.append((select, exp.Window(partition_by=parts, order=order and order.copy())))
    return found


def _ranks(select: exp.Select, window: exp.Window) -> exp.Select:
    """A query whose last column is not 0 for a row that shares its position with another."""
    rank, number = window.copy(), window.copy()
    rank.set("this", exp.Rank())
    number.set("this", exp.RowNumber())
    probe = select.select(exp.Sub(this=number, expression=rank))
    for clause in ("distinct", "qualify"):
        probe.set(clause, None)
    return probe


def _spreads(query: Query, select: exp.Select) -> exp.Select | None:
    """A query whose last column is true where an ungrouped column has several values."""
    if not aggregates(select):
        return None
    group = select.args.get("group")
    grouped = {query.origin(term) for term in group.expressions} if group else set()
    loose = [
        output.unalias()
        for output in select.selects
        if isinstance(output.unalias(), exp.Column) and not output.is_star
        if query.origin(output) not in grouped
    ]
    spreads = [exp.Count(this=exp.Distinct(expressions=[column.copy()])) > 1 for column in loose]
    return select.select(exp.or_(*spreads)) if spreads else None
