"""SQLMorph's 15 single-error operators.

Each takes a tree and a seed, leaves the tree alone, and yields an edit for every place where it
applies. Two edit the outermost select list. The others reach every query of the statement, since
a gold may keep all its logic in a CTE.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from pytest_t2sql.core.seeds import chance

_Swaps = Mapping[type[exp.Expr], type[exp.Expr]]

_FLIPS: _Swaps = {
    exp.EQ: exp.NEQ,
    exp.NEQ: exp.EQ,
    exp.GT: exp.LT,
    exp.LT: exp.GT,
    exp.GTE: exp.LTE,
    exp.LTE: exp.GTE,
}
_AGGREGATE_SWAPS: _Swaps = {
    exp.Sum: exp.Avg,
    exp.Avg: exp.Sum,
    exp.Min: exp.Max,
    exp.Max: exp.Min,
    exp.Count: exp.Sum,
}


@dataclass(frozen=True)
class Edit:
    node: exp.Expr
    """A part of the gold's own tree."""
    replacement: exp.Expr | None
    """None removes the node."""

    def applied(self) -> exp.Expr:
        """A new tree of the whole statement."""
        old = self.node.root()
        new = old.copy()
        twin = next(b for a, b in zip(old.walk(), new.walk(), strict=True) if a is self.node)
        replacement = None if self.replacement is None else self.replacement.copy()
        if twin is new and replacement is not None:
            return replacement
        twin.replace(replacement)
        return new


Operator = Callable[[exp.Expr, int], Iterator[Edit]]


def projection_drop(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Remove one of several select items."""
    select = tree.unnest()
    if isinstance(select, exp.Select) and len(select.expressions) > 1:
        yield from (Edit(item, None) for item in select.expressions)


def add_star_wildcard(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Select `*` too."""
    select = tree.unnest()
    if isinstance(select, exp.Select) and not select.is_star:
        yield Edit(select, select.select(exp.Star()))


def distinct_remove(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Remove the DISTINCT of a SELECT."""
    yield from (Edit(distinct, None) for distinct in _clauses(tree, exp.Distinct))


def where_predicate_delete(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Remove one term of an AND or an OR, and keep the others joined as they were."""
    for node in _inside(tree, exp.Where):
        if isinstance(node, exp.And | exp.Or):
            for term, rest in ((node.left, node.right), (node.right, node.left)):
                if type(term) is not type(node):
                    yield Edit(node, rest)


def where_condition_flip(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Swap = with <>, > with <, or >= with <=."""
    return _swapped(_inside(tree, exp.Where), _FLIPS)


def where_include_boundary(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Turn < into <=, or > into >=."""
    return _swapped(_inside(tree, exp.Where), {exp.LT: exp.LTE, exp.GT: exp.GTE})


def where_exclude_boundary(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Turn <= into <, or >= into >."""
    return _swapped(_inside(tree, exp.Where), {exp.LTE: exp.LT, exp.GTE: exp.GT})


def where_remove(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Remove a WHERE."""
    yield from (Edit(where, None) for where in _clauses(tree, exp.Where))


def having_condition_flip(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Swap = with <>, > with <, or >= with <=."""
    return _swapped(_inside(tree, exp.Having), _FLIPS)


def having_remove(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Remove a HAVING."""
    yield from (Edit(having, None) for having in _clauses(tree, exp.Having))


def join_break(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Replace a join's condition with TRUE, as not every engine takes a join without one."""
    for join in _joins(tree):
        yield Edit(join, _changed(join, on=exp.true(), using=None, method=None))


def join_type_to_left(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Turn an inner, right or full join into a left one."""
    for join in _joins(tree):
        if join.side != "LEFT" and join.kind in ("", "INNER", "OUTER"):
            yield Edit(join, _changed(join, side="LEFT", kind=None))


def limit_increase(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Double a LIMIT, and add from 1 to 5."""
    for limit in _limits(tree):
        more = 1 + int(5 * chance(seed, limit.name))
        yield Edit(limit, exp.Literal.number(2 * int(limit.name) + more))


def limit_decrease(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """Halve a LIMIT of 2 or more."""
    for limit in _limits(tree):
        if half := int(limit.name) // 2:
            yield Edit(limit, exp.Literal.number(half))


def aggregation_swap(tree: exp.Expr, seed: int) -> Iterator[Edit]:
    """In a select list or a HAVING, swap SUM with AVG or MIN with MAX, or turn COUNT into SUM."""
    selected = (item for select in tree.find_all(exp.Select) for item in select.expressions)
    nodes = [*(node for item in selected for node in _own(item)), *_inside(tree, exp.Having)]
    return _swapped((node for node in nodes if not _counts_rows(node)), _AGGREGATE_SWAPS)


OPERATORS: tuple[Operator, ...] = (
    projection_drop,
    add_star_wildcard,
    distinct_remove,
    where_predicate_delete,
    where_condition_flip,
    where_include_boundary,
    where_exclude_boundary,
    where_remove,
    having_condition_flip,
    having_remove,
    join_break,
    join_type_to_left,
    limit_increase,
    limit_decrease,
    aggregation_swap,
)


def _clauses(tree: exp.Expr, kind: type[exp.Expr]) -> Iterator[exp.Expr]:
    """Those of queries and writes, but not the WHERE of a FILTER or the DISTINCT of a COUNT."""
    owners = (exp.Select, exp.Update, exp.Delete)
    return (clause for clause in tree.find_all(kind) if isinstance(clause.parent, owners))


def _inside(tree: exp.Expr, kind: type[exp.Expr]) -> Iterator[exp.Expr]:
    return (node for clause in _clauses(tree, kind) for node in _own(clause))


def _own(part: exp.Expr) -> Iterator[exp.Expr]:
    """A part's nodes without those of its subqueries, which have clauses of their own."""
    return part.walk(prune=lambda node: isinstance(node, exp.Query))


def _joins(tree: exp.Expr) -> Iterator[exp.Join]:
    """The joins that have a condition."""
    for join in tree.find_all(exp.Join):
        has_on = join.args.get("on") not in (None, exp.true())
        if has_on or join.args.get("using") or join.method == "NATURAL":
            yield join


def _limits(tree: exp.Expr) -> Iterator[exp.Literal]:
    """The numbers of LIMIT, TOP and FETCH FIRST."""
    for cut in tree.find_all(exp.Limit, exp.Fetch):
        number = cut.args.get("expression") or cut.args.get("count")
        if isinstance(number, exp.Literal) and number.name.isdecimal():
            yield number


def _counts_rows(node: exp.Expr) -> bool:
    """`COUNT(*)` and `COUNT(1)` have nothing to add up."""
    return isinstance(node, exp.Count) and all(c.is_star for c in node.find_all(exp.Column))


def _swapped(nodes: Iterator[exp.Expr], swaps: _Swaps) -> Iterator[Edit]:
    for node in nodes:
        if other := swaps.get(type(node)):
            parts = node.copy().args
            yield Edit(node, other(**{k: v for k, v in parts.items() if k in other.arg_types}))


def _changed(node: exp.Expr, **parts: object) -> exp.Expr:
    new = node.copy()
    for name, part in parts.items():
        new.set(name, part)
    return new
