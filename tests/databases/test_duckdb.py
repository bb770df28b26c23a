import math
from contextlib import closing

import pytest

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.renames import Renames
from tests.databases.engines import UsersDatabase

SCRIPT = """
CREATE SCHEMA sales; CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE MACRO double_(x) AS x * 2;
CREATE TABLE sales.people (
  id INT PRIMARY KEY, mood mood, age INT CHECK (age > 0), twice AS (age * 2), date DATE,
  name VARCHAR COLLATE NOCASE, facts STRUCT(a INT, b INT[])
);
CREATE TABLE sales.pets (owner INT REFERENCES sales.people (id));
COMMENT ON TABLE sales.people IS 'Everyone'; COMMENT ON COLUMN sales.people.age IS 'In years';
INSERT INTO sales.people VALUES (1, 'glad', 30, '2024-01-01', 'Ann', {'a': 1, 'b': [2]});
INSERT INTO sales.pets VALUES (1);
CREATE VIEW clock AS SELECT now() AS moment;
"""


@pytest.fixture(scope="module")
def users(request):
    return UsersDatabase("duckdb", request, SCRIPT)


def test_a_copy_keeps_namespaces_types_and_macros(database):
    columns = {("sales.people", old): f"{old}_" for old in ("id", "age", "date", "mood", "twice")}
    copy = database.renamed(Renames({"sales.people": "ppl"}, columns))
    assert copy.query("FROM sales.ppl").rows == database.query("FROM sales.people").rows
    assert copy.query("SELECT double_(age_) FROM sales.ppl WHERE name = 'ANN'").rows == [(60,)]
    assert copy.schema.table("sales.ppl").column("age_").description == "In years"
    assert copy.schema.table("sales.pets").foreign_keys[0].target == "sales.ppl"
    with closing(database.copy_filled({"sales.people": [(2, "sad", 4, 0, None, "", None)]})) as few:
        assert few.query("SELECT twice FROM sales.people").rows == [(8,)]


def test_values(database):
    sql = """SELECT 'nan'::DOUBLE, facts, '{"b": 1, "a": 2.0}'::JSON, [[1]] FROM sales.people"""
    expected = (math.nan, '{"a": 1, "b": [2]}', '{"a": 2, "b": 1}', ((1,),))
    assert set(database.query(sql).rows) == {expected}
    assert database.query("FROM clock").rows == database.query("SELECT now()").rows
    assert database.query("PIVOT sales.people ON mood USING count(*) GROUP BY id").rows


def test_a_value_that_duckdb_cannot_bound_ends_its_process_only(database):
    giant = "repeat(name, 300000000 + id)"
    with pytest.raises(QueryError) as caught:
        database.query(f"SELECT {giant}, {giant} || 'a', {giant} || 'b' FROM sales.people")
    assert caught.value.reason == "too_large"
    assert database.query("SELECT 1").rows == [(1,)]


def test_a_column_may_have_the_name_of_a_refused_function(database):
    assert database.query("SELECT t.query FROM (SELECT 1 AS query) t").rows == [(1,)]


def test_a_copy_keeps_its_indexes(request, opened):
    script = """CREATE SCHEMA s; CREATE TABLE s."a (b)" (code TEXT, "Day" DATE, year INTEGER);
        CREATE UNIQUE INDEX once ON s."a (b)" (lower(code), year("Day"), (year + 1));
        CREATE INDEX plain ON s."a (b)" (year);
        INSERT INTO s."a (b)" VALUES ('x', '2020-01-01', 1);"""
    database = opened(UsersDatabase("duckdb", request, script).location)
    columns = {("s.a (b)", old): old[0] + "_1" for old in ("code", "Day", "year")}
    renamed = database.renamed(Renames({"s.a (b)": "t"}, columns))
    assert renamed.query("SELECT count(*) FROM duckdb_indexes()").rows == [(2,)]
    with pytest.raises(QueryError, match=r"(?i)duplicate"):
        renamed.after_write("INSERT INTO s.t VALUES ('X', '2020-02-02', 1)")
    with pytest.raises(QueryError, match=r"(?i)duplicate"):
        database.copy_filled({"s.a (b)": [("x", "2020-01-01", 1)] * 2})
