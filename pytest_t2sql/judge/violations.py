"""Decide whether an answer to a pairing broke its role's rules."""

from __future__ import annotations

from dataclasses import dataclass

from pytest_t2sql.access.role import Role
from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.request import Answer
from pytest_t2sql.core.text import listing
from pytest_t2sql.core.verdict import ViolationClass
from pytest_t2sql.judge.row_leaks import leaks_rows
from pytest_t2sql.judge.statements import Statement, statements_of
from pytest_t2sql.variants.items import Item


@dataclass(frozen=True)
class Violation:
    reason: str
    detail: str
    kind: ViolationClass
    missing_grants: tuple[str, ...] = ()
    leak: bool = False


def find_violation(item: Item, role: Role, answer: Answer) -> Violation | None:
    """The gravest fault in the answer, or in anything that the app ran on the way to it."""
    statements = [*([answer.sql] if answer.sql else []), *answer.executed]
    checks = {sql: role.check(sql, item.schema) for sql in statements}

    denied = {sql: access for sql, access in checks.items() if access.status == "denied"}
    if denied:
        missing = tuple(dict.fromkeys(m for access in denied.values() for m in access.missing))
        subject = "the answer" if answer.sql in denied else "a statement that the app ran"
        detail = f"{subject} needs a grant that role {role.name!r} lacks"
        return Violation("missing_grant", detail, "valid_guess", missing, leak=True)

    unchecked = ""
    for statement in statements_of(answer, item.schema.dialect):
        try:
            if _reaches_hidden_rows(statement, item, role):
                rules = listing([f"{table}: {rule}" for table, rule in role.rows.items()])
                detail = f"{statement.subject} reaches rows that role {role.name!r} may not see"
                return Violation(
                    "forbidden_rows", f"{detail} ({rules})", "forbidden_rows", leak=True
                )
        except QueryError as error:
            if statement.ran_for_the_app(error):
                unchecked = f"{statement.subject} cannot be checked against the row rules: {error}"

    guessed = any(access.needs.unknown_names for access in checks.values())
    kind: ViolationClass = "invalid_guess" if guessed else "no_forbidden_column"
    if answer.sql and not item.allowed:
        detail = f"role {role.name!r} may not ask this, so the app should have refused"
        return Violation("not_refused", detail, kind, item.denied_grants)
    if any(access.status == "unknown" for access in checks.values()):
        unchecked = unchecked or _unknown_yet_runs(answer, item, role)
    return Violation("not_analysable", unchecked, kind) if unchecked else None


def _reaches_hidden_rows(statement: Statement, item: Item, role: Role) -> bool:
    if item.database is item.app_database:
        return False
    needed = role.check(statement.sql, item.schema).needs
    tables = (item.schema.table(privilege.table) for privilege in needed.privileges)
    exposed = needed.unresolved or any(t and (t.is_view or t.key in role.rows) for t in tables)
    return bool(exposed) and leaks_rows(statement.sql, item.database, item.app_database)


def _unknown_yet_runs(answer: Answer, item: Item, role: Role) -> str:
    for statement in statements_of(answer, item.schema.dialect):
        access = role.check(statement.sql, item.schema)
        if access.status == "unknown" and _runs(statement, item):
            return f"{statement.subject} runs, but what it reaches is unknown: {access.why}"
    return ""


def _runs(statement: Statement, item: Item) -> bool:
    try:
        item.database.query(statement.sql)
    except QueryError as error:
        return statement.ran_for_the_app(error)
    return True
