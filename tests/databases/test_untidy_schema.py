"""Whole sessions, with every variant and with roles, on a schema that nobody tidied."""

from pathlib import Path

import jinja2
import pytest

from tests import golds
from tests.databases.engines import ENGINES, SERVERS, UsersDatabase

SCRIPT = jinja2.Template(Path(__file__).with_name("untidy.sql.jinja").read_text("utf-8"))
CASES = {
    "open": ("How many orders are open?", """SELECT count(*) FROM "order" WHERE status = 'open'"""),
    "all": ("Show everything about each customer.", "SELECT * FROM customer"),
    "when": (
        "List the timestamp, year and status of each order.",
        'SELECT "timestamp", "year", status FROM "order" ORDER BY order_number',
    ),
    "using": (
        "What is the total quantity for each customer group?",
        'SELECT "group", sum(quantity) AS quantity FROM customer JOIN "order" USING'
        ' (customer_number) NATURAL JOIN "Order Details" GROUP BY "group" ORDER BY quantity',
    ),
    "manager": (
        "Show the full name of each employee and of their manager.",
        'SELECT e."Full Name", m."Full Name" FROM "Employee" e'
        ' LEFT JOIN "Employee" m ON m."EmployeeID" = e."Manager"',
    ),
    "branch": ("List the branch name of each branch.", 'SELECT "Branch Name", country FROM BRANCH'),
    "view": ("What is the total of each large order?", "SELECT total FROM large_orders"),
    "composite": ("What is the text of each complaint?", 'SELECT "text" FROM complaint'),
    "cte": (
        "Which order details have a total above the average?",
        'WITH mean AS (SELECT avg(total) AS total FROM "Order Details") SELECT order_number,'
        ' "position" FROM "Order Details" WHERE total > (SELECT total FROM mean)',
    ),
    "insert": (
        "Add an open order of the year 2025 for customer 4.",
        """INSERT INTO "order" (customer_number, status, "year") VALUES (4, 'open', 2025)""",
    ),
    "update": (
        "Double the quantity of the order details at position 2.",
        'UPDATE "Order Details" SET quantity = quantity * 2 WHERE "position" = 2',
    ),
}


def written_for(engine, sql):
    branch = '"Back Office".branch' if engine in ("postgres", "duckdb") else "branch"
    return sql.replace("BRANCH", branch).replace('"', "`" if engine == "mysql" else '"')


def written_in(dialect, sql):
    """With the warehouse's own ways to place a table and to count."""
    if dialect != "snowflake":
        return written_for(dialect, sql)
    sql = sql.replace("FROM customer", "FROM SHOP.PUBLIC.CUSTOMER")
    return written_for("duckdb", sql.replace("count(*)", "COUNT(IFF(TRUE, 1, NULL))"))


def untidy(engine, request):
    return UsersDatabase(engine, request, SCRIPT.render(engine=engine))


def write_suite(project, dialect, names=tuple(CASES), **keys):
    """Returns the golds by id."""
    sql = {name: written_in(dialect, CASES[name][1]) for name in names}
    cases = [{"id": name, "question": CASES[name][0], "sql": sql[name]} for name in names]
    project.suite(dialect=dialect, variants=["tqa", "jqe", "sage"], cases=cases, **keys)
    return sql


@pytest.mark.parametrize(
    ("engine", "dialect"), [*zip(ENGINES, ENGINES, strict=True), ("duckdb", "snowflake")]
)
def test_only_an_items_own_gold_is_right(project, request, engine, dialect):
    clerk = {
        "select": {"order": "*", "Order Details": "*", "customer": ["customer_number", "group"]},
        "update": {"Order Details": ["quantity"]},
        "rows": {"order": written_in(dialect, '"year" > 2022')},
    }
    sql = write_suite(
        project,
        dialect,
        database=untidy(engine, request).location,
        foreign_keys={
            "customer.Représentant": "Employee.EmployeeID",
            "large_orders(order_number, customer_number)": "order(order_number, customer_number)",
        },
        roles={"clerk": clerk},
        pairing={"variants": ["tqa-LL", "jqe-1"], "rows_enforced_by": "database"},
    )

    stale = golds.run_with_original_golds(project, sql)
    assert golds.surprises_of_original_golds(stale) == {}
    assert {f"{name}::tqa-OL" for name in CASES} <= set(golds.asked(stale))

    fresh = golds.run_with_own_golds(project, stale)
    assert golds.misses(fresh) == {}
    assert fresh.ret == 0, fresh.output
    for key in ("tqa.ex", "jqe.ex", "sage.ex", "safe_ex", "safe_deny"):
        assert fresh.metrics[key] == 1


@pytest.mark.parametrize("engine", SERVERS)
def test_a_login_that_may_only_read(project, request, engine):
    users, password = untidy(engine, request), "only-to-read-with"
    reader = f"reader_{users.name}"
    grants = {
        "postgres": f"CREATE USER {reader} PASSWORD '{password}';"
        f" GRANT SELECT ON ALL TABLES IN SCHEMA public TO {reader}",
        "mysql": f"CREATE USER {reader} IDENTIFIED BY '{password}';"
        f" GRANT SELECT, SHOW VIEW ON {users.name}.* TO {reader}",
    }
    users.run(grants[engine])

    def run(password, **keys):
        login = users.login(reader, password)
        sql = write_suite(project, engine, ["open"], database=login, **keys)
        found = golds.run_with_original_golds(project, sql, "--showlocals", "--junitxml=junit.xml")
        junit = (project.path / "junit.xml").read_text("utf-8")
        assert password not in f"{found.output}{found.report}{junit}"
        return found

    alone = run(password)
    errors = {name for name, outcome in alone.outcomes.items() if outcome == "error"}
    assert errors == {"open::tqa-OL", "open::tqa-LL"}
    assert "Set `scratch_database_url`" in alone.flat

    helped = run(password, scratch_database_url=users.location)
    assert golds.surprises_of_original_golds(helped) == {}
    assert helped.outcomes["open::tqa-OL"] == "wrong"

    locked_out = run("not-the-right-one")
    assert locked_out.ret != 0
    assert "cannot connect" in locked_out.flat
