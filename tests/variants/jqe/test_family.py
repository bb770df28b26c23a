import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from pytest_t2sql.core.errors import OutageError, QueryError
from pytest_t2sql.core.schema import ForeignKey
from pytest_t2sql.core.settings import Compare
from pytest_t2sql.databases.opening import open_database
from pytest_t2sql.scoring.counterexamples.open_choices import leaves_a_choice
from pytest_t2sql.variants.jqe.family import Jqe, expansions
from pytest_t2sql.variants.jqe.graph import JoinGraph, join_stats, read_query
from pytest_t2sql.variants.jqe.links import JqeOptions
from pytest_t2sql.variants.variant import Skip, Variant
from tests.support import ROOT, public_data
from tests.variants.jqe.helpers import GOLDS, case_of, check, context_of, expansions_of, write

CASES = [case_of(gold, id=f"case-{number}") for number, gold in enumerate(GOLDS)]


def variants(database, cases=CASES, **options):
    family, context = Jqe(JqeOptions(**options)), context_of(database, *CASES)
    return {(c.id, s): family.write(c, s, context) for c in cases for s in family.slots(c)}


def filled(database, **options):
    return [v for v in variants(database, **options).values() if isinstance(v, Variant)]


def test_slots():
    family = Jqe(JqeOptions(per_case=2))
    assert family.slots(case_of("SELECT replace(name, 'a', 'b') FROM t")) == ("jqe-1", "jqe-2")
    assert family.slots(case_of()) == ()
    assert family.slots(case_of("SELECT 1", 'UPDATE "t" SET "a" = 1')) == ()


@pytest.mark.parametrize("key", ["per_case", "depth", "budget", "per_shape"])
def test_a_bad_number_names_its_key(key):
    with pytest.raises(ValueError, match=f"{key} must be"):
        JqeOptions(**{key: 0})


@pytest.mark.parametrize("gold", GOLDS)
def test_every_expansion_is_a_fair_test(shop, gold):
    case = case_of(gold)
    found = expansions_of(shop, case, per_case=6)
    assert found
    assert len({expansion.golds for expansion in found}) == len(found)
    for expansion in found:
        check(shop, case, expansion)


@pytest.mark.parametrize("options", [Compare(allow_extra_columns=True), Compare(rule="bird")])
def test_the_old_answer_fails_under_the_cases_own_rule(shop, options):
    for gold in ("SELECT status FROM orders", "SELECT country FROM customers"):
        case = case_of(gold, compare=options)
        found = expansions_of(shop, case, per_case=10)
        assert found
        for expansion in found:
            check(shop, case, expansion)


@pytest.mark.parametrize(
    ("gold", "reason"),
    [
        ("SELECT body FROM notes", "no foreign key leads"),
        ("SELECT city FROM airports WHERE code = 'Z'", "finds no rows"),
        ("SELECT count(*) FROM airports WHERE code = 'Z'", "finds no rows"),
        ("SELECT nothing_here FROM airports", "the gold fails: no such column"),
        ("SELEC city", "cannot be parsed"),
        ("SELECT random() FROM airports", "written anew"),
        ("SELECT max(1) FROM airports", "changes nothing"),
    ],
)
def test_a_skip_gives_its_reason(travel, gold, reason):
    assert reason in write(travel, gold).reason


def test_a_gold_is_not_run_again_for_the_case_of_its_keywords(travel, monkeypatch):
    gold, ran, recall = "select sum(miles)  from flights", [], travel.recall
    monkeypatch.setattr(travel, "recall", lambda sql: ran.append(sql) or recall(sql))
    assert isinstance(write(travel, gold), Variant)
    assert gold in ran
    assert "SELECT SUM(miles) FROM flights" not in ran


@pytest.mark.parametrize(
    ("sql", "tied"),
    [
        ("SELECT number FROM flights ORDER BY miles DESC LIMIT 1", True),
        ("SELECT number FROM flights ORDER BY miles LIMIT 1", False),
        ("SELECT max(number) FROM (SELECT number FROM flights ORDER BY miles DESC LIMIT 1)", True),
        ("SELECT number, row_number() OVER (ORDER BY miles) FROM flights", True),
        ("SELECT number, row_number() OVER (ORDER BY miles, number) FROM flights", False),
        ("SELECT group_concat(origin) FROM flights", True),
        ("SELECT origin, count(*) FROM flights GROUP BY carrier", True),
        ("SELECT city, count(*) FROM airports GROUP BY code", False),
        ("SELECT lower(origin), count(*) FROM flights GROUP BY carrier", True),
        ("SELECT city FROM airports WHERE code = (SELECT origin FROM flights)", True),
    ],
)
def test_ties(travel, sql, tied):
    assert leaves_a_choice(sql, travel.query, "sqlite") is tied


def test_no_expansion_rests_on_a_tie(travel):
    case = case_of("SELECT carrier, number FROM flights ORDER BY miles DESC LIMIT 1")
    found = expansions_of(travel, case, per_case=10)
    assert found
    for expansion in found:
        rows = travel.query(expansion.golds[0].replace("LIMIT 1", "")).rows
        assert not {("Y", 1), ("Y", 2)} <= {row[:2] for row in rows}


def test_private_columns_stay_out_of_questions(travel):
    found = expansions_of(travel, case_of("SELECT stars FROM hotels"), per_case=20)
    assert any("city" in expansion.statement for expansion in found)
    assert not any("password" in expansion.statement for expansion in found)


def test_each_accepted_gold_is_expanded_alike(shop):
    variant = write(shop, "SELECT name FROM products", "SELECT p.name, p.price FROM products p")
    short, long = (shop.query(gold).rows for gold in variant.golds)
    assert sorted(row[0] for row in short) == sorted(row[0] for row in long)
    assert len(long[0]) == len(short[0]) + 1


def test_a_gold_is_dropped_only_if_its_answer_is_still_accepted(shop):
    first = "SELECT count(*) FROM customers"
    assert len(write(shop, first, "SELECT count(*) FROM customer_totals").golds) == 1
    assert isinstance(write(shop, first, "SELECT 8, count(*) FROM customer_totals"), Skip)


def test_keys_from_the_suite_are_followed(travel):
    key = ForeignKey(("body",), "airports", ("city",))
    tables = [
        replace(t, foreign_keys=(key,)) if t.name == "notes" else t for t in travel.schema.tables
    ]
    case = case_of("SELECT body FROM notes")
    context = replace(context_of(travel, case), schema=replace(travel.schema, tables=tuple(tables)))
    assert "notes.body = airports.city" in Jqe().write(case, "jqe-1", context).change


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_depth_is_the_number_of_tables_added(shop, depth):
    case = case_of("SELECT sum(amount) FROM orders")
    (expansion,) = expansions_of(shop, case, depth=depth)
    assert join_stats(expansion.golds[0], shop.schema)["joins"] == depth
    check(shop, case, expansion)


def test_ranking(travel, shop):
    flights = "SELECT sum(miles) FROM flights"
    assert "joined seat map" in write(travel, flights, ranking="most_conditions").change
    assert "joined seat map" not in write(travel, flights, ranking="fewest_conditions").change
    items = "SELECT sum(quantity) FROM order_items"
    assert "joined orders" in write(shop, items, ranking="most_central").change
    assert "joined products" in write(shop, items, ranking="least_central").change


def test_ranking_by_betweenness(tmp_path):
    """`hub` has more neighbours, but they are linked to each other. `bridge` leads somewhere."""
    links = {"start": "hub bridge", "hub": "a b", "a": "b start", "b": "start", "bridge": "far"}
    script = "CREATE TABLE far (id INTEGER PRIMARY KEY);"
    for table, targets in links.items():
        keys = [f"{target}_id INTEGER REFERENCES {target}" for target in targets.split()]
        script += f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, name TEXT, {', '.join(keys)});"
        rows = (f"({n}, 'n{n}'{f', {n}' * len(keys)})" for n in (1, 2))
        script += f"INSERT INTO {table} VALUES {', '.join(rows)};"
    (tmp_path / "db.sql").write_text(script)
    with closing(open_database(tmp_path / "db.sql")) as database:
        ranked = partial(write, database, "SELECT name FROM start", ranking="most_central")
        assert "joined bridge" in ranked(centrality="betweenness").change
        assert "joined bridge" not in ranked(centrality="degree").change
    with pytest.raises(ValueError, match="most_central"):
        JqeOptions(centrality="betweenness")


def test_a_shape_that_the_suite_lacks_comes_first(shop):
    chain = "FROM customers JOIN orders USING (customer_id) JOIN order_items USING (order_id)"
    case = case_of(f"SELECT sum(quantity) {chain}")
    longer = case_of(f"SELECT 1 {chain} JOIN products USING (product_id)", id="longer")
    star = case_of(f"SELECT 1 {chain} JOIN employees USING (employee_id)", id="star")
    assert "joined employees" in Jqe().write(case, "jqe-1", context_of(shop, case, longer)).change
    assert "joined products" in Jqe().write(case, "jqe-1", context_of(shop, case, star)).change


def test_budget(shop):
    found = variants(shop, budget=3, per_case=2)
    assert [slot for (_, slot), v in found.items() if isinstance(v, Variant)] == ["jqe-1"] * 3
    assert Skip("the budget of 3 is spent") in found.values()


def test_per_shape_keeps_only_shapes_that_no_gold_and_no_other_variant_has(shop):
    def shape(sql):
        return JoinGraph(read_query(sql, shop.schema)).shape()

    shapes = [shape(variant.golds[0]) for variant in filled(shop, per_shape=1)]
    assert 0 < len(shapes) == len(set(shapes)) < len(filled(shop, per_shape=5))
    assert set(shapes).isdisjoint(map(shape, GOLDS))


@pytest.mark.parametrize("options", [{"per_case": 2}, {"budget": 5, "per_shape": 3}])
def test_a_variant_is_the_same_whatever_else_is_written(shop, options):
    whole = variants(shop, **options)
    family, context = Jqe(JqeOptions(**options)), context_of(shop, *CASES)
    slots = [(case, slot) for case in CASES for slot in family.slots(case)][::-3]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda asked: family.write(*asked, context), slots))
    assert found == [whole[case.id, slot] for case, slot in slots]


def test_variants_are_the_same_under_another_hash_seed(shop):
    script = (
        "from tests.variants.jqe.test_family import *; from tests.support import SHOP;"
        "print(ascii(variants(open_database(SHOP), depth=2)))"
    )
    env = {**os.environ, "PYTHONHASHSEED": "1234"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env, text=True)
    assert printed.strip() == ascii(variants(shop, depth=2))


def test_one_case_runs_no_query_of_another(shop, monkeypatch):
    ran, run = [], shop.query
    monkeypatch.setattr(shop, "query", lambda sql: ran.append(sql) or run(sql))
    variants(shop, cases=CASES[:1])
    assert 0 < len(ran) < 10
    assert all("customers" in sql for sql in ran)


def failing_on_joins(database, monkeypatch, error):
    run = database.query

    def query(sql):
        if "t2" in sql:
            raise error
        return run(sql)

    monkeypatch.setattr(database, "query", query)


def test_an_outage_is_no_skip(shop, monkeypatch):
    failing_on_joins(shop, monkeypatch, OutageError("the server went away"))
    with pytest.raises(OutageError):
        write(shop, "SELECT name FROM products")


def test_a_timeout_ends_the_search(shop, monkeypatch):
    failing_on_joins(shop, monkeypatch, QueryError("timeout", "too slow"))
    assert "limits.query_seconds" in write(shop, "SELECT name FROM products").reason


def test_most_of_spider_gets_a_fair_expansion():
    folder = public_data("spider")
    rows = json.loads((folder / "dev.json").read_text("utf-8"))
    found = total = 0
    for path in sorted(folder.glob("database/*/*.sqlite")):
        database = open_database(path)
        own = [(n, row["query"]) for n, row in enumerate(rows) if row["db_id"] == path.stem]
        context = context_of(database, *(case_of(sql, id=f"q{n}") for n, sql in own))
        for case in context.cases:
            (expansion,) = expansions(case, context, JqeOptions())
            total += 1
            if not isinstance(expansion, Skip):
                found += 1
                check(database, case, expansion)
        database.close()
    assert total == 972
    assert found >= 0.7 * total


@pytest.mark.parametrize(
    ("table", "used"), [("notes", True), ("api_keys", False), ("Secrets", False)]
)
def test_no_value_comes_from_a_table_of_secrets(tmp_path, table, used):
    (tmp_path / "db.sql").write_text(
        f"""CREATE TABLE users (id INTEGER PRIMARY KEY); INSERT INTO users VALUES (1), (2), (3);
        CREATE TABLE {table} (user_id INTEGER REFERENCES users, value TEXT);
        INSERT INTO {table} VALUES (1, 'zq81'), (2, 'zq82');"""
    )
    with closing(open_database(tmp_path / "db.sql")) as database:
        assert ("zq8" in write(database, "SELECT id FROM users").question) is used
