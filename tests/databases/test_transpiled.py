import pytest

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.renames import Renames

pytestmark = pytest.mark.parametrize("users", ["duckdb"], indirect=True)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("Snowflake", "SELECT COUNT_IF(NVL(amount, 0) >= -1e9) FROM ANALYTICS.PUBLIC.ORDERS"),
        ("bigquery", 'SELECT COUNTIF(status <> "none") FROM `orders`'),
        ("tsql", "SELECT TOP 1 COUNT(*) FROM dbo.[orders]"),
    ],
)
def test_a_warehouses_sql_runs_on_duckdb(users, opened, dialect, sql):
    database = opened(users.location, dialect=dialect)
    assert database.dialect == database.schema.dialect == dialect.lower()
    assert database.query(sql).rows == [(10,)]


def test_copies_and_writes_take_the_dialect_too(users, opened):
    database = opened(users.location, dialect="bigquery")
    assert database.schema.table("orders").column("status").type == "STRING"
    copy = database.renamed(Renames({"notes": "nts"})).restricted({"nts": 'body = "none"'})
    assert len(copy.after_write('INSERT `nts` (body) VALUES ("a")')["nts"].rows) == 1


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT FROM WHERE (", "not_transpilable"),
        ("SELECT SYSTEM$TYPEOF(1)", "not_transpilable"),
        ("SELECT nope FROM orders", "sql_error"),
        ("DROP TABLE orders", "not_read_only"),
    ],
)
def test_faults(users, opened, sql, reason):
    with pytest.raises(QueryError) as caught:
        opened(users.location, dialect="snowflake").query(sql)
    assert caught.value.reason == reason
