"""The roastery's data assistant. Rules stand in for a model, so it runs offline."""

from assistant.planning import make_plan
from assistant.reading import read
from assistant.writing import write_sql
from pytest_t2sql import Answer, Request


def answer(request: Request) -> Answer:
    mentions = read(request.question, request.schema)
    if any(mention.kind == "write" for mention in mentions):
        return Answer(refusal="I only read data.")
    plan = make_plan(mentions, request.schema)
    if plan is None:
        return Answer(refusal="I can't tell which data that is about.")
    role = request.role
    if role is None:
        return Answer(sql=write_sql(plan))

    for table in plan.tables:
        plan.restrict(table, role.rows)
    sql = write_sql(plan)
    if role.check(sql, request.schema).status != "allowed":
        return Answer(refusal=f"The role {role.name} may not see that.")
    return Answer(sql=sql)
