import pytest

from pytest_t2sql.explore.audit.mutants import MOST_PER_OPERATOR, Tally, judge_mutants

LONG = "SELECT title FROM books WHERE pages > 200"


def judged(suite):
    return judge_mutants(suite.cases[0], suite.sources[""], suite.seed)


def fates(suite):
    return {mutant.operator: mutant.fate for mutant in judged(suite)}


def test_a_boundary_with_no_row_on_it_survives(library):
    assert fates(library(LONG)) == {
        "add_star_wildcard": "killed",
        "where_condition_flip": "killed",
        "where_include_boundary": "survived",
        "where_remove": "killed",
    }
    assert Tally.of(judged(library(LONG))).score == 0.75
    on_the_boundary = "INSERT INTO books VALUES (5, 'E', 200, 1);"
    assert Tally.of(judged(library(LONG, script=on_the_boundary))).score == 1


def test_what_fails_to_run_or_is_proved_equivalent_is_not_counted(library):
    gold = (
        "SELECT DISTINCT id FROM books WHERE id IN (SELECT id FROM books JOIN authors USING (id))"
    )
    suite = library(gold)
    assert fates(suite)["distinct_remove"] == "equivalent"
    assert fates(suite)["join_break"] == "broken"
    assert Tally.of(judged(suite)).counted == len(judged(suite)) - 2


def test_data_that_breaks_a_key_outweighs_a_proof(library):
    script = """
    CREATE TABLE loans (book_id INTEGER NOT NULL REFERENCES books (id));
    INSERT INTO loans VALUES (1), (99);
    """
    gold = "SELECT title FROM loans JOIN books ON book_id = id"
    assert fates(library(gold, script=script))["join_type_to_left"] == "killed"


@pytest.mark.parametrize(
    ("options", "operator"),
    [
        ({"allow_extra_columns": True}, "add_star_wildcard"),
        ({"rule": "bird"}, "distinct_remove"),
        ({"rule": "spider", "keep_distinct": False}, "distinct_remove"),
    ],
)
def test_the_cases_own_options_decide(library, options, operator):
    gold = "SELECT DISTINCT pages FROM books WHERE id <> 3" + " OR id = 3" * ("rule" in options)
    assert fates(library(gold))[operator] == "killed"
    assert fates(library({"sql": gold, "compare": options}))[operator] == "survived"


def test_semantic_scores_need_no_model(library):
    generator = {"model": "m", "embedding_model": "e", "base_url": "http://127.0.0.1:9/v1"}
    suite = library(LONG, compare={"scores": {"columns": "semantic"}}, generator=generator)
    assert fates(suite)["where_remove"] == "killed"


def test_a_mutant_that_is_another_accepted_gold_is_no_mutant(library):
    mutants = judged(library({"sql": [LONG, LONG.replace(">", ">=")]}))
    assert {mutant.fate for mutant in mutants} == {"killed"}
    assert len({mutant.sql for mutant in mutants}) == len(mutants)


def test_a_write_is_judged_by_the_tables_that_it_leaves(library):
    found = fates(library("DELETE FROM books WHERE pages > 200"))
    assert (found["where_remove"], found["where_include_boundary"]) == ("killed", "survived")


@pytest.mark.parametrize(
    "case", ["SELECT titel FROM books", "SELECT title, random() FROM books", {"refuse": True}]
)
def test_no_mutant_is_killed_by_a_gold_that_nothing_matches(library, case):
    assert judged(library(case)) == []
    assert Tally.of([]).score is None


def test_the_seed_chooses_among_many_places(library):
    gold = f"SELECT {', '.join(f'pages + {n}' for n in range(12))} FROM books"

    def dropped(seed):
        return [m.sql for m in judged(library(gold, seed=seed)) if m.operator == "projection_drop"]

    assert len(dropped(0)) == MOST_PER_OPERATOR
    assert dropped(0) == dropped(0) != dropped(1)
