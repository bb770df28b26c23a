import sqlite3
from contextlib import closing

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from pytest_t2sql import T2SQLError
from pytest_t2sql.strategies import variants
from tests.explore.searching import DEAR, PENDING, right, seen, weak, write_suite


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strategies")
    return write_suite(folder, cases=[PENDING, DEAR], app="never:imported")


@settings(max_examples=15)
@given(st.data())
def test_every_example_is_answerable_on_its_own_database(suite, data):
    example = data.draw(variants(suite))

    def app(request):
        assert (request.question, request.schema) == (example.question, example.schema)
        with closing(sqlite3.connect(request.database_url.removeprefix("sqlite:///"))) as database:
            database.execute(example.golds[0])
        return right(request)

    assert example.ask(app).outcome == "correct"


def test_hypothesis_shrinks_an_example_to_its_cause(suite):
    app = weak(lambda request: seen(request, "orders.status").name != "status")
    example = find(
        variants(suite, "pending", scopes=["tqa-OL", "relevant"]), lambda e: e.ask(app).is_miss
    )
    assert example.change == "renaming only orders.status to stts"


def test_a_failing_test_prints_the_change_and_not_the_schema(suite):
    @given(variants(suite, "dear", scopes="query"))
    def check(example):
        assert "at least" in example.question

    with pytest.raises(AssertionError) as caught:
        check()
    notes = "".join(caught.value.__notes__)
    assert 'writing only "no less than" for "at least"' in notes
    assert "Column" not in notes


def test_unknown_names_get_a_suggestion(suite):
    with pytest.raises(T2SQLError, match="Did you mean 'query'"):
        variants(suite, scopes=["qeury"])
    with pytest.raises(T2SQLError, match="Did you mean 'pending'"):
        find(variants(suite, "pendng"), bool)
