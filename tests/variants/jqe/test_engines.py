"""The other engines give the expansions that SQLite gives on the same data."""

from contextlib import closing
from datetime import date
from urllib.parse import urlsplit

import pytest
import sqlglot

from pytest_t2sql.core.result import Result
from pytest_t2sql.databases.opening import open_database
from pytest_t2sql.scoring.rows import same_rows
from tests.support import SHOP
from tests.variants.jqe.helpers import GOLDS, case_of, expansions_of

NAMESPACED = """
CREATE SCHEMA "Back Office";
CREATE TABLE "Back Office"."Order" ("Shop" INT, "No" INT, "select" TEXT,
  PRIMARY KEY ("Shop", "No"));
CREATE TABLE "Back Office"."Line" ("Shop" INT, "No" INT, "Qty" INT,
  FOREIGN KEY ("Shop", "No") REFERENCES "Back Office"."Order" ("Shop", "No"));
INSERT INTO "Back Office"."Order" VALUES (1, 1, 'a'), (1, 2, 'b'), (2, 1, 'b');
INSERT INTO "Back Office"."Line" VALUES (1, 1, 5), (1, 1, 6), (2, 1, 7);
"""


def as_mysql(sql):
    return sqlglot.transpile(sql, read="postgres", write="mysql")


def fill_duckdb(request, script):
    duckdb = pytest.importorskip("duckdb")
    path = request.getfixturevalue("tmp_path_factory").mktemp("jqe") / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(script + NAMESPACED)
    return path


def fill_postgres(request, script):
    url = request.getfixturevalue("postgres_url")
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE jqe")
    url = url.removesuffix("postgres") + "jqe"
    with psycopg.connect(url) as connection:
        connection.execute(script + NAMESPACED)
    return url


def fill_mysql(request, script):
    url = request.getfixturevalue("mysql_url")
    import pymysql

    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password}
    with pymysql.connect(host=parts.hostname, port=parts.port, autocommit=True, **login) as server:
        for statement in ["CREATE DATABASE jqe", "USE jqe", *as_mysql(script)]:
            server.cursor().execute(statement)
    return url.removesuffix("mysql") + "jqe"


@pytest.fixture(scope="module", params=[fill_duckdb, fill_postgres, fill_mysql])
def database(request):
    with closing(open_database(request.param(request, SHOP.read_text("utf-8")))) as opened:
        yield opened


def answer(database, expansion):
    """With dates as text, as SQLite has them."""
    result = database.query(expansion.golds[0])
    rows = [tuple(str(c) if isinstance(c, date) else c for c in row) for row in result.rows]
    return Result(result.columns, rows)


def test_the_same_expansions_as_in_sqlite(database, shop):
    for gold in GOLDS:
        own = as_mysql(gold)[0] if database.dialect == "mysql" else gold
        expected = expansions_of(shop, case_of(gold), per_case=3)
        found = expansions_of(database, case_of(own), per_case=3)
        assert [e.statement for e in found] == [e.statement for e in expected], gold
        for ours, theirs in zip(found, expected, strict=True):
            assert same_rows(answer(database, ours), answer(shop, theirs)), gold


def test_namespaces_quoted_names_and_composite_keys(database):
    if database.dialect == "mysql":
        pytest.skip("a MySQL database has no namespaces")

    def answers(gold):
        found = expansions_of(database, case_of(gold), per_case=10)
        return [sorted(database.query(expansion.golds[0]).rows) for expansion in found]

    of_orders = answers('SELECT "select" FROM "Back Office"."Order"')
    assert [("a",), ("b",)] in of_orders
    assert [("a", 2), ("b", 0), ("b", 1)] in of_orders
    assert [(1, "a"), (1, "a"), (1, "b")] in answers('SELECT "No" FROM "Back Office"."Line"')
