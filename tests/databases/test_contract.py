"""What every engine must do in the same way."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from decimal import Decimal

import pytest

from pytest_t2sql.core.errors import OutageError, QueryError
from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.schema import ForeignKey
from tests.databases.engines import run

RENAMES = Renames(
    {"orders": "ordr", "customers": "group", "customer_totals": "tot", "notes": "nts"},
    {
        ("orders", "status"): "note",
        ("orders", "note"): "status",
        ("orders", "customer_id"): "cid",
        ("customers", "customer_id"): "id",
        ("customers", "loyalty tier"): "lt",
        ("customer_totals", "total"): "ttl",
        ("notes", "body"): "bdy",
    },
)
ENDLESS = "SELECT count(*) FROM " + ", ".join(f"order_items t{n}" for n in range(12))
ENDLESS += " WHERE " + " + ".join(f"t{n}.quantity" for n in range(12)) + " = t0.order_id - 80"


def value(database, sql):
    ((cell,),) = database.query(sql).rows
    return cell


def reason(call, sql):
    with pytest.raises(QueryError) as caught:
        call(sql)
    return caught.value.reason


def qualifier(users):
    """What names the user's database outright."""
    return {"sqlite": "main", "mysql": users.name, "duckdb": f"{users.name}.main"}.get(
        users.engine, f"{users.name}.public"
    )


def test_the_schema_has_columns_keys_and_views(database):
    schema = database.schema
    assert schema.dialect == database.dialect
    assert schema.table(f"{schema.default_namespace}.orders").key == "orders"
    assert schema.table("salaries").primary_key == ("employee_id", "pay_year")
    assert schema.table("notes").unique == (("body",),)
    link = ForeignKey(("customer_id",), "customers", ("customer_id",))
    assert link in schema.table("orders").foreign_keys
    customers = schema.table("customers")
    assert [column.name for column in customers.columns][-2:] == ["loyalty tier", "postcode"]
    assert (customers.column("name").nullable, customers.column("city").nullable) == (False, True)
    assert [table.key for table in schema.tables if table.is_view] == ["customer_totals"]
    assert len(database.query(schema.table("customer_totals").view_sql).rows) > 5


def test_a_query_keeps_its_names_order_and_text(database):
    result = database.query(
        "-- why\nSELECT name AS n, city AS n, '%s;?' AS t FROM customers"
        " WHERE customer_id IN (3, 5) ORDER BY customer_id DESC; -- done"
    )
    assert result.columns == ("n", "n", "t")
    assert result.rows == [("桜商店", "東京", "%s;?"), ("Café Étoile", "Lyon", "%s;?")]
    assert database.query("SELECT name FROM customers WHERE 1 = 0").columns == ("name",)


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "-- nothing",
        "SELEC 1",
        "SELECT nope FROM orders",
        "SELECT 'open",
        "SELECT 1) AS a, (SELECT 2",
        "SELECT 1; SELECT 2",
        "SELECT '\0'",
        "SELECT '\ud800'",
    ],
    ids=ascii,
)
def test_broken_sql_is_the_statements_own_fault(database, sql):
    assert reason(database.query, sql) == "sql_error"
    assert value(database, "SELECT 1") == 1


def test_words_that_only_look_like_writes_are_run(database):
    sql = "SELECT replace('DELETE FROM z; nextval(', 'z', 'INTO OUTFILE') /* ; DROP TABLE t */"
    assert value(database, sql) == "DELETE FROM INTO OUTFILE; nextval("


def test_runaways_end_at_their_limit(users, opened):
    database = opened(users.location, {"query_seconds": 0.3, "rows": 100})
    assert reason(database.query, ENDLESS) == "timeout"
    assert reason(database.after_write, f"UPDATE orders SET amount = ({ENDLESS})") == "timeout"
    assert reason(database.query, "SELECT * FROM order_items a, order_items b") == "too_large"
    assert len(database.query("SELECT * FROM orders a, orders b").rows) == 100
    assert database.after_write("DELETE FROM notes")["notes"].rows == []


def test_giant_values_end_at_their_limit(users, opened):
    database = opened(users.location, {"result_mb": 1})

    def text(size):
        return f"hex(zeroblob({size // 2}))" if users.engine == "sqlite" else f"repeat('x', {size})"

    assert len(value(database, f"SELECT {text(500_000)}")) == 500_000
    assert reason(database.query, f"SELECT {text(20_000_000)}") == "too_large"
    assert reason(database.query, f"SELECT {text(500_000)} FROM orders") == "too_large"
    assert reason(database.query, "SELECT " + ", ".join([text(500_000)] * 9)) == "too_large"


def test_cells_are_hashable_and_compare_by_meaning(database):
    rows = database.query("SELECT * FROM products, orders, notes").rows
    assert len(set(rows)) == len(rows) > 0
    assert math.isclose(value(database, "SELECT price FROM products WHERE product_id = 2"), 9.99)


def test_every_query_sees_the_same_time(database):
    sql = "SELECT current_timestamp, current_date, " + {
        "sqlite": "strftime('%f', 'now')",
        "mysql": "now(6)",
    }.get(database.dialect, "now()")
    first = database.query(sql).rows
    assert database.renamed(RENAMES).query(sql).rows == first == database.query(sql).rows


def test_threads_share_a_database(database):
    def work(n):
        if n % 4:
            return value(database, f"SELECT count(*) + {n} FROM orders") - n
        return len(database.after_write(f"UPDATE orders SET amount = {n}")["orders"].rows)

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(work, range(12))) == {10}


def test_a_write_shows_its_tables_and_leaves_no_trace(users, database):
    before = users.state()
    sql = f"DELETE FROM {qualifier(users)}.order_items WHERE order_id > 101; DELETE FROM notes;"
    tables = database.after_write(sql)
    assert (len(tables["order_items"].rows), tables["notes"].rows) == (2, [])
    assert tables["notes"].columns == ("note_id", "body", "written_at")
    again = database.after_write("UPDATE order_items SET quantity = quantity")
    assert len(again["order_items"].rows) == 13
    assert users.state() == before


def test_both_sides_of_a_write_get_the_same_key_and_time(database):
    gold = database.after_write("INSERT INTO notes (body) VALUES ('second')")
    assert reason(database.after_write, "INSERT INTO notes (body) VALUES ('first')") == "sql_error"
    answer = database.after_write(
        "INSERT INTO notes (body) SELECT 'second' FROM orders WHERE order_id = 101"
    )
    assert sorted(row[0] for row in gold["notes"].rows) == [1, 2]
    assert sorted(gold["notes"].rows) == sorted(answer["notes"].rows)


@pytest.mark.parametrize(
    "sql", ["DELETE FROM notes; COMMIT", "DROP TABLE notes", "DELETE FROM notes; DROP TABLE notes"]
)
def test_a_write_may_only_change_rows(database, sql):
    assert reason(database.after_write, sql) == "not_read_only"


def test_a_renamed_copy_has_real_tables_with_the_same_rows(database):
    copy = database.renamed(RENAMES)
    assert copy is database.renamed(RENAMES)
    for table in RENAMES.apply(database.schema).tables:
        made = copy.schema.table(table.key)
        assert [c.name for c in made.columns] == [c.name for c in table.columns]
        assert (made.primary_key, made.is_view) == (table.primary_key, table.is_view)
        assert set(made.foreign_keys) == set(table.foreign_keys)
    for old, new in [
        ("SELECT status, note FROM orders", "SELECT note, status FROM ordr"),
        ("SELECT total FROM customer_totals", "SELECT ttl FROM tot"),
        ("SELECT * FROM products", "SELECT * FROM products"),
    ]:
        assert sorted(database.query(old).rows, key=str) == sorted(copy.query(new).rows, key=str)
    assert reason(copy.query, "SELECT * FROM orders") == "sql_error"
    assert run(copy.app_url(), "SELECT count(cid) > 0 FROM ordr") == [(True,)]
    written = copy.after_write("INSERT INTO nts (bdy) VALUES ('second')")["nts"]
    expected = database.after_write("INSERT INTO notes (body) VALUES ('second')")["notes"]
    assert sorted(written.rows) == sorted(expected.rows)


def test_a_restricted_copy_judges_each_rule_on_the_full_data(users, database):
    lyon = "customer_id IN (SELECT customer_id FROM customers WHERE city = 'Lyon')"
    copy = database.restricted({"customers": "city <> 'Lyon' -- note", "orders": lyon})
    for table, rule in [("customers", "city <> 'Lyon'"), ("orders", lyon), ("order_items", "true")]:
        expected = value(database, f"SELECT count(*) FROM {table} WHERE {rule}")
        assert value(copy, f"SELECT count(*) FROM {qualifier(users)}.{table}") == expected > 0
    assert value(copy, "SELECT sum(order_count) FROM customer_totals") == 0


def test_a_renamed_copy_can_be_restricted_down_to_a_view(database):
    copy = database.renamed(RENAMES).restricted({"tot": "tot.customer_id = 1", "nts": "bdy = ''"})
    assert copy.query("SELECT customer_id FROM tot").rows == [(1,)]
    assert copy.query("SELECT * FROM nts").rows == []


def test_a_broken_row_rule_is_an_outage(database):
    with pytest.raises(OutageError, match="nope"):
        database.copy_restricted({"orders": "nope = 1"})


def test_a_filled_copy_has_only_the_given_rows(database):
    def rows(name):
        return {
            "customers": [(1, name, None, None, None, None, None)],
            "orders": [(0, 1, None, date(2024, 2, 29), "open", Decimal("2.50"), "100%")],
            "products": [],
        }

    for name in ("it's \\ %s", "again"):
        with closing(database.copy_filled(rows(name))) as copy:
            assert copy.query("SELECT name, total FROM customer_totals").rows == [(name, 2.5)]
            assert value(copy, "SELECT order_id FROM orders") == 0
            assert value(copy, "SELECT count(*) FROM notes") == 0
    assert reason(database.copy_filled, rows(None)) == "sql_error"
    with closing(database.copy_filled(rows("a"))) as a, closing(database.copy_filled({})) as b:
        assert [value(copy, "SELECT count(*) FROM orders") for copy in (a, b)] == [1, 0]
