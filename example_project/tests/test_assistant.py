"""Ordinary unit tests. They run with or without --t2sql."""

from pathlib import Path

import pytest
from assistant import answer
from assistant.reading import Mention, read

from pytest_t2sql import Request, Role, Schema

SCRIPT = Path(__file__).parent.parent / "data" / "roastery.sql"
SCHEMA = Schema.from_ddl(SCRIPT.read_text("utf-8"))


def ask(question, role=None):
    return answer(Request(question=question, schema=SCHEMA, role=role))


@pytest.mark.parametrize("word", ["deliveries", "Delivery", "dlvry"])
def test_a_table_is_found_however_it_is_spelled(word):
    assert read(word, SCHEMA) == [Mention("table", "deliveries")]


def test_a_comparison_becomes_a_condition():
    sql = ask("How many products have a price above 20?").sql
    assert sql == "SELECT count(*) FROM products WHERE products.price > 20"


def test_tables_are_joined_along_their_keys():
    sql = ask("Show the rating and roast of all reviews.").sql
    assert "JOIN products ON reviews.product_id = products.product_id" in sql


def test_a_role_is_refused_what_it_was_not_granted():
    clerk = Role(name="clerk", select={"orders": "*"})
    assert ask("How many orders are there?", clerk).sql
    assert ask("What is the highest bonus?", clerk).refusal


def test_a_row_rule_is_added_to_the_query():
    clerk = Role(name="clerk", select={"orders": "*"}, rows={"orders": "status = 'open'"})
    assert "status = 'open'" in ask("How many orders are there?", clerk).sql
