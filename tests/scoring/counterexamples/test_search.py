import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_t2sql.core.settings import Compare
from tests.scoring.counterexamples.helpers import in_plain_sqlite, search
from tests.support import ROOT, SHOP

PAIRS = yaml.safe_load(Path(__file__).with_name("pairs.yaml").read_text("utf-8"))
OVER, FROM = PAIRS["near misses"]["a boundary behind three joins"]


def pairs(kind):
    return pytest.mark.parametrize(("gold", "other"), PAIRS[kind].values(), ids=PAIRS[kind])


@pairs("equivalent")
def test_an_equivalent_rewrite_is_never_refuted(shop, gold, other):
    assert shop.query(gold).rows
    assert shop.query(other).rows
    assert search(shop, gold, other, tries=50) is None


@pairs("open")
def test_no_refutation_rests_on_what_sql_leaves_open(shop, gold, other):
    assert shop.query(gold).columns
    assert shop.query(other).columns
    assert search(shop, gold, other, tries=30) is None


@pairs("near misses")
def test_a_near_miss_is_refuted_by_a_script_that_stands_alone(shop, gold, other):
    found = search(shop, gold, other)
    assert found.gold.rows != found.other.rows
    assert in_plain_sqlite(found.script, gold, other) == [found.gold.rows, found.other.rows]


def test_a_counterexample_is_shrunk_and_has_parents_first(shop):
    found = search(shop, OVER, FROM)
    assert list(found.rows) == ["customers", "products", "employees", "orders", "order_items"]
    assert {len(rows) for key, rows in found.rows.items() if key != "employees"} == {1}


def test_the_rule_decides_what_a_difference_is(shop):
    gold, other = PAIRS["near misses"]["a lost DISTINCT"]
    for options in (Compare(rule="bird"), Compare(rule="spider", keep_distinct=False)):
        assert search(shop, gold, other, options=options, tries=20) is None
    assert search(shop, gold, other, options=Compare(rule="spider"))
    wider = "SELECT name, price FROM products"
    assert not search(shop, other, wider, options=Compare(allow_extra_columns=True), tries=20)


def test_a_strict_rule_does_not_make_a_tie_a_difference(shop):
    gold, other = PAIRS["open"]["the order of the answer's ties"]
    assert search(shop, other, gold, options=Compare(rule="spider"), tries=30) is None


@pytest.mark.parametrize(
    ("gold", "other"),
    [
        ("SELECT name FROM products", "select NAME  from Products; -- the same"),
        (
            "SELECT city, count(*) FROM customers GROUP BY city ORDER BY count(*)",
            "SELECT c.city, COUNT(*) AS n FROM customers AS c GROUP BY c.city ORDER BY n",
        ),
        ("DELETE FROM products WHERE price > 30", "DELETE FROM products WHERE price >= 30"),
        ("SELECT name FROM products", "SELECT name FROM FROM"),
    ],
    ids=["the gold's own query", "under other aliases", "writes", "no SQL"],
)
def test_some_pairs_cost_no_copy(shop, monkeypatch, gold, other):
    monkeypatch.setattr(shop, "copy_filled", None)
    assert search(shop, gold, other) is None


def test_tries_bound_the_copies_and_none_is_left(shop, monkeypatch):
    copies, copy_filled = [], shop.copy_filled
    monkeypatch.setattr(shop, "copy_filled", lambda r: copies.append(copy_filled(r)) or copies[-1])
    assert search(shop, *PAIRS["equivalent"]["BETWEEN"], tries=7) is None
    assert len(copies) == 7
    assert not any(copy._path.exists() for copy in copies)


def test_a_search_that_runs_out_of_time_says_so_and_refutes_nothing(shop, monkeypatch, caplog):
    for name in ("_LEAST_SECONDS", "_SECONDS_PER_TRY"):
        monkeypatch.setattr(f"pytest_t2sql.scoring.counterexamples.search.{name}", -1)
    assert search(shop, OVER, FROM) is None
    assert "ran out of time" in caplog.text


@given(st.booleans())
def test_a_search_runs_inside_a_hypothesis_test(shop, swapped):
    gold, other = PAIRS["near misses"]["> and >="]
    assert search(shop, other, gold) if swapped else search(shop, gold, other)


def test_threads_and_processes_find_the_same_and_leave_no_folder(shop, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        scripts = set(pool.map(lambda _: search(shop, OVER, FROM, seed=3).script, range(3)))
    code = f"""if True:
        import sys
        sys.path.insert(0, {str(ROOT)!r})
        from pytest_t2sql.databases.opening import open_database
        from tests.scoring.counterexamples.helpers import search
        print(ascii(search(open_database({str(SHOP)!r}), {OVER!r}, {FROM!r}, seed=3).script))
    """
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert [ascii(script) for script in scripts] == [printed.strip()]
    assert list(tmp_path.iterdir()) == []
    assert search(shop, OVER, FROM, seed=4).script not in scripts
