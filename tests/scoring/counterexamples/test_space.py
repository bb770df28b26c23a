"""A candidate is a database that could happen."""

from dataclasses import replace

import pytest

from pytest_t2sql.core.schema import ForeignKey
from tests.scoring.counterexamples.helpers import in_plain_sqlite, search

CLUB = """
    CREATE TABLE teams (
      id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, captain INT REFERENCES members
    );
    CREATE TABLE members (
      id INTEGER PRIMARY KEY, team INT, nick TEXT, level TEXT, age INT CHECK (age < 60), city TEXT,
      active INT, fee REAL, joined TEXT, quit TEXT, badge TEXT, months INT AS (age * 12)
    );
    CREATE TABLE visits (member INT, day DATE, rating INT NOT NULL);
    INSERT INTO teams VALUES (1, 'Red', 1), (2, 'Blue', 2), (3, 'Green', 3);
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30)
    INSERT INTO members
    SELECT i, 1 + i % 2, 'nick ' || i, iif(i % 2, 'junior', 'senior'), 20 + i % 7,
      iif(i % 5, 'Oslo', NULL), i % 2, i % 4 * 2.5, date('2020-01-01', (i % 9) || ' days'),
      date('2020-01-01', (i % 9 + i % 2) || ' days'), CAST(100 + i % 3 AS TEXT)
    FROM n;
"""
ALL = "SELECT count(*) FROM members"


@pytest.fixture
def club(database_of):
    return database_of(CLUB)


RULED_OUT = {
    "no NULLs": (ALL, "SELECT count(age) FROM members"),
    "no repeats": (ALL, "SELECT count(DISTINCT nick) FROM members"),
    "a CHECK": (ALL, f"{ALL} WHERE age < 60"),
    "no negatives": (ALL, f"{ALL} WHERE fee >= 0"),
    "a flag": (f"{ALL} WHERE active = 1", f"{ALL} WHERE active > 0"),
    "categories": (f"{ALL} WHERE level = 'junior'", f"{ALL} WHERE level IN ('junior', 'jr')"),
    "a code and its name": (f"{ALL} WHERE level = 'junior'", f"{ALL} WHERE active = 1"),
    "dates in order": (ALL, f"{ALL} WHERE joined <= quit"),
    "numbers as text": (f"{ALL} WHERE badge > '100'", f"{ALL} WHERE badge >= '101'"),
    "an undeclared key": (ALL, f"{ALL} JOIN teams ON teams.id = team"),
    "a generated column": (f"{ALL} WHERE age > 22", f"{ALL} WHERE months > 264"),
    "tables keep a row": ("SELECT 1", "SELECT DISTINCT 1 FROM members"),
}


@pytest.mark.parametrize(("gold", "other"), RULED_OUT.values(), ids=RULED_OUT)
def test_what_the_schema_and_the_rows_rule_out_is_not_tried(club, gold, other):
    assert club.query(gold).rows == club.query(other).rows
    assert search(club, gold, other, tries=30) is None


ALLOWED = {
    "NULLs": (f"{ALL} WHERE age = 59", "SELECT count(city) FROM members WHERE age = 59"),
    "a new category": (f"{ALL} WHERE level = 'guest'", "SELECT 0"),
    "an empty table": ("SELECT count(*) FROM visits", "SELECT count(day) FROM visits"),
    "keys in a circle": (
        "SELECT t.id FROM teams t JOIN members m ON m.id = captain",
        "SELECT t.id FROM teams t JOIN members m ON m.id = captain WHERE m.team = t.id",
    ),
    "a generated column": (f"{ALL} WHERE months > 0 AND age > 30", f"{ALL} WHERE age >= 30"),
    "a date after every real one": (
        f"{ALL} WHERE joined > '2031-05-01'",
        f"{ALL} WHERE joined >= '2031-05-01'",
    ),
    "a date before every real one": (f"{ALL} WHERE quit < '1999-05-01'", "SELECT 0"),
    "more values than the real rows have": (
        "SELECT fee FROM members ORDER BY fee LIMIT 40",
        "SELECT fee FROM members ORDER BY fee",
    ),
    "a collation": (
        "SELECT id FROM teams WHERE name || '' = 'RED'",
        "SELECT id FROM teams WHERE name = 'RED'",
    ),
}


@pytest.mark.parametrize(("gold", "other"), ALLOWED.values(), ids=ALLOWED)
def test_what_they_allow_is(club, gold, other):
    found = search(club, gold, other)
    assert in_plain_sqlite(found.script, gold, other) == [found.gold.rows, found.other.rows]


def test_a_foreign_key_of_the_suite_holds(club):
    gold = "SELECT count(*) FROM visits"
    other = f"{gold} WHERE member IS NULL OR member + 0 IN (SELECT id FROM members)"
    assert search(club, gold, other)
    visits = club.schema.table("visits")
    keyed = replace(visits, foreign_keys=(ForeignKey(("member",), "members", ("id",)),))
    tables = tuple(keyed if table is visits else table for table in club.schema.tables)
    assert search(club, gold, other, schema=replace(club.schema, tables=tables), tries=30) is None


def test_no_row_breaks_a_row_rule(shop):
    rules = {"orders": "customer_id IN (SELECT customer_id FROM customers WHERE country = 'FR')"}
    visible = shop.restricted(rules)
    gold = "SELECT order_id FROM orders WHERE amount > 30"
    assert search(visible, gold, f"{gold} AND {rules['orders']}")
    assert not search(visible, gold, f"{gold} AND {rules['orders']}", row_rules=rules, tries=30)
    assert search(visible, gold, gold.replace(">", ">="), row_rules=rules)


def test_withheld_values_appear_nowhere_even_behind_a_view(shop):
    withheld = {("customers", "name"), ("customers", "email")}
    gold = "SELECT name FROM customer_totals WHERE order_count > 2"
    found = search(shop, gold, gold.replace(">", ">="), withheld=withheld)
    secrets = [v for row in shop.query("SELECT name, email FROM customers").rows for v in row if v]
    assert [secret for secret in secrets if secret in repr(found)] == []
    assert in_plain_sqlite(found.script, gold) == [found.gold.rows]
