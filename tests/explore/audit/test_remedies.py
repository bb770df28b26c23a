import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from pytest_t2sql.explore.audit.mutants import judge_mutants
from pytest_t2sql.explore.audit.remedies import Remedies
from tests.databases.engines import UsersDatabase

JOINED = "FROM books JOIN authors ON authors.id = author_id"
MORE = """
CREATE TABLE shelves (
    code TEXT PRIMARY KEY, above TEXT REFERENCES shelves (code), width INTEGER NOT NULL,
    half INTEGER GENERATED ALWAYS AS (width / 2)
);
INSERT INTO shelves VALUES ('a', NULL, 10), ('b', 'a', 30), ('c', 'b', 8);
CREATE TABLE stock (
    book_id INTEGER NOT NULL REFERENCES books (id), shelf TEXT NOT NULL REFERENCES shelves (code),
    copies INTEGER NOT NULL, PRIMARY KEY (book_id, shelf)
);
INSERT INTO stock SELECT id, code, 1 + 8 * (id = 1) FROM books, shelves;
"""
OWNERS = """
CREATE TABLE owners (id INTEGER PRIMARY KEY, name VARCHAR(5) NOT NULL UNIQUE, born DATE);
CREATE TABLE pets (
    id INTEGER PRIMARY KEY, owner_id INTEGER NOT NULL, weight DECIMAL(4, 1),
    FOREIGN KEY (owner_id) REFERENCES owners (id)
);
INSERT INTO owners VALUES (1, 'Ann', '1990-01-02'), (2, 'O''Day', NULL);
INSERT INTO pets VALUES (1, 1, 3.0), (2, 2, 12.5);
"""


def survivor(suite, operator, case=0):
    mutants = judge_mutants(suite.cases[case], suite.sources[""], 0)
    return next(m for m in mutants if m.operator == operator and m.fate == "survived")


def differ_in_plain_sqlite(suite, script, mutant):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((suite.path.parent / "library.sql").read_text("utf-8"))
        connection.executescript(f"PRAGMA foreign_keys = ON; {script}")
        gold, other = (Counter(connection.execute(sql)) for sql in (mutant.gold, mutant.sql))
    return gold != other


@pytest.mark.parametrize(
    ("operator", "gold"),
    [
        ("where_include_boundary", "SELECT title FROM books WHERE pages > 200"),
        ("distinct_remove", "SELECT DISTINCT title FROM books"),
        ("join_type_to_left", "SELECT name FROM authors JOIN books ON authors.id = author_id"),
        ("where_include_boundary", f"SELECT title {JOINED} WHERE name = 'Bob' AND pages > 200"),
        ("where_include_boundary", "SELECT name FROM authors WHERE born > 1960"),
        ("where_include_boundary", "SELECT max(born) FROM authors WHERE born < 1990"),
        ("where_include_boundary", f"SELECT max(pages) {JOINED} WHERE born > 1960"),
        (
            "where_include_boundary",
            "SELECT code FROM shelves WHERE width > 20 AND above IS NOT NULL",
        ),
        ("where_include_boundary", "SELECT shelf FROM stock WHERE copies > 5"),
        (
            "where_include_boundary",
            "SELECT title FROM books WHERE pages > (SELECT avg(pages) FROM books)",
        ),
    ],
)
def test_the_rows_apply_to_the_real_data_and_kill_there(library, operator, gold):
    suite = library(gold, script=MORE)
    mutant = survivor(suite, operator)
    script = Remedies(suite.sources[""], 0).find(mutant)
    assert not differ_in_plain_sqlite(suite, "", mutant)
    assert differ_in_plain_sqlite(suite, script, mutant)


def test_offers_can_all_be_applied_together(library):
    suite = library(*(f"SELECT name FROM authors WHERE born > {year}" for year in (1955, 1960)))
    mutants = [survivor(suite, "where_include_boundary", case) for case in (0, 1)]
    remedies = Remedies(suite.sources[""], 0)
    script = "".join(map(remedies.find, mutants))
    assert all(differ_in_plain_sqlite(suite, script, mutant) for mutant in mutants)


def test_nothing_is_offered_where_only_a_deletion_would_help(library):
    suite = library("SELECT DISTINCT pages > 0 FROM books WHERE pages > 200")
    assert Remedies(suite.sources[""], 0).find(survivor(suite, "where_remove")) is None


def test_nothing_is_offered_that_a_trigger_would_refuse(library):
    script = "CREATE TRIGGER no BEFORE INSERT ON books BEGIN SELECT raise(ABORT, 'no'); END;"
    suite = library("SELECT title FROM books WHERE pages > 200", script=script)
    assert Remedies(suite.sources[""], 0).find(survivor(suite, "where_include_boundary")) is None


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_other_engines_take_the_rows_and_are_not_changed_by_the_search(library, request, engine):
    users = UsersDatabase(engine, request, OWNERS)
    gold = "SELECT p.id FROM owners o JOIN pets p ON owner_id = o.id WHERE weight > 7.5"
    suite = library(gold, database=users.location)
    mutant = survivor(suite, "where_include_boundary")
    before = users.state()
    script = Remedies(suite.sources[""], 0).find(mutant)
    assert users.state() == before
    suite.close()
    users.run(script)
    assert len(users.run(mutant.sql)) > len(users.run(gold))
