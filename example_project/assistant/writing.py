"""Write a plan as SQL."""

from assistant.planning import Plan


def write_sql(plan: Plan) -> str:
    joined = _joined(plan)
    joins = [f"JOIN {table} ON {plan.tables[table][1]}" for table in joined[1:]]
    clauses = {
        "SELECT DISTINCT" if plan.distinct else "SELECT": ", ".join(plan.groups + plan.outputs),
        "FROM": " ".join([plan.subject, *joins]),
        "WHERE": " AND ".join(c for table in joined for c in _conditions(plan, table, joined)),
        "GROUP BY": ", ".join(plan.groups),
        "ORDER BY": plan.order and f"{plan.order} LIMIT {plan.limit}",
    }
    return " ".join(f"{keyword} {body}" for keyword, body in clauses.items() if body)


def _joined(plan: Plan) -> list[str]:
    """The subject, the tables whose columns are used, and those on the way to them."""
    tables = plan.tables
    joined = {plan.subject, *plan.joined}
    for table in reversed(tables):
        if table in joined:
            joined.add(tables[table][0])
    return [table for table in tables if table in joined]


def _conditions(plan: Plan, table: str, joined: list[str]) -> list[str]:
    """A table that only filters becomes a subquery, since a join would repeat rows."""
    conditions = list(plan.conditions.get(table, []))
    for other, (before, on) in plan.tables.items():
        if before == table and other not in joined:
            where = " AND ".join([on, *_conditions(plan, other, joined)])
            count = plan.counts.get(other, ">= 1")
            conditions.append(f"(SELECT count(*) FROM {other} WHERE {where}) {count}")
    return conditions
