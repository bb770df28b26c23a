import json

import pytest

from pytest_t2sql.core.request import Answer, Request
from pytest_t2sql.suite.published import alternatives
from tests.suite.helpers import BASE, DATABASE
from tests.support import public_data

TWO = DATABASE + "cases: [{id: a, question: q, sql: s}, {id: b, question: r, sql: s}]\n"
ROW = {"id": "001", "question": "Café, or tea?", "sql": "SELECT 1"}


def answers(suite):
    asked = (Request(question="", schema=None, case_id=case.id) for case in suite.cases)
    return [suite.app.answer(request) for request in asked]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", 'id,question,sql,notes\r\n001,"Café, or tea?",SELECT 1,x\r\n'.encode("utf-16")),
        ("c.csv", "Cases;;\n\n ID ;Question;SQL\n;;\n001;Café, or tea?;SELECT 1".encode("cp1252")),
        ("c.json", json.dumps({"cases": [ROW]})),
        ("c.jsonl", f"\ufeff{json.dumps(ROW)}\n\n"),
        ("c.yml", "- id: 001\n  question: Café, or tea?\n  sql: SELECT 1"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, name, content):
    (case,) = load(f"{DATABASE}include: c.*", {name: content}).cases
    assert (case.id, case.question, *case.golds) == tuple(ROW.values())


@pytest.mark.parametrize(
    ("name", "content", "line", "said"),
    [
        ("c.csv", "question,sql\nq,SELECT a, b", 2, "more cells"),
        ("c.csv", 'question,sql\nq,"s\nr,s', 2, "never closes"),
        ("c.csv", "question,sql,critcal\nq,s,yes", 2, "'critical'"),
        ("c.jsonl", '{"question": "q", "sql": "s"}\n{"question": }', 2, "not valid JSON"),
        ("c.json", '[\n{"question": "q", "sql": "s", "sql": "t"}]', 2, "twice"),
        ("c.yml", "- question: q\n  sql: >\n    SELECT a FROM t -- all\n    WHERE b", 2, "hides"),
        ("c.yml", "- question: q\n  sql:\n  - SELECT a -- one\n    FROM t", 3, "hides"),
    ],
)
def test_a_fault_names_the_included_file(problems, name, content, line, said):
    (problem,) = problems(f"{DATABASE}include: {name}", {name: content})
    assert (problem.file.endswith(name), problem.line) == (True, line)
    assert said in problem.message


@pytest.mark.parametrize("sql", ["|\n    SELECT a -- one\n    FROM t", "SELECT '--'\n    FROM t"])
def test_a_comment_that_hides_nothing_is_kept(load, sql):
    (case,) = load(f"{DATABASE}include: c.yml", {"c.yml": f"- question: q\n  sql: {sql}"}).cases
    assert case.golds[0].split() == sql.lstrip("|").split()


def test_too_many_cases_are_refused_before_any_is_checked(problems, monkeypatch):
    monkeypatch.setattr("pytest_t2sql.suite.includes.MAX_CASES", 2)
    (problem,) = problems(f"{DATABASE}include: c.json", {"c.json": "[{}, {}, {}]"})
    assert "at most 2 cases" in problem.message


def test_alternatives_leave_strings_alone():
    assert alternatives("SELECT {a, f(b, c)} GROUP BY {}; SELECT '{x;y}';") == [
        "SELECT a GROUP BY a",
        "SELECT f(b, c) GROUP BY f(b, c)",
        "SELECT a, f(b, c) GROUP BY a, f(b, c)",
        "SELECT '{x;y}'",
    ]


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("p.txt", "\nSELECT 2\tshop\n\n", ""),
        ("p.json", '{"1": "SELECT 2\\t----- bird -----\\tshop", "0": null}', ""),
        ("p.jsonl", '{"id": "b", "sql": "SELECT 2"}\n{"id": "a", "reply": "No."}', "No."),
        ("p.csv", "id,sql\nb,SELECT 2\na,", Answer()),
    ],
)
def test_predictions_line_up(load, name, content, first):
    suite = load(f"{TWO}app: {{predictions: {name}}}", {name: content})
    assert answers(suite) == [first, Answer(sql="SELECT 2")]
    assert suite.families == ()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", "id,sql,predicted\na,gold,\nb,gold,SELECT 2"),
        ("p.csv", "sql,Generated Query\ngold\ngold,SELECT 2"),
        ("p.csv", "sql,reply\ngold,\ngold,SELECT 2"),
        ("p.jsonl", '{"SQL": "gold"}\n{"SQL": "gold", "predicted_sql": "SELECT 2"}'),
        ("p.yaml", "a: {sql: gold, pred: null}\nb: {sql: gold, pred: SELECT 2}"),
    ],
)
def test_a_gold_beside_a_prediction_is_never_the_answer(load, name, content):
    assert answers(load(f"{TWO}app: {{predictions: {name}}}", {name: content})) == ["", "SELECT 2"]


def test_a_wrong_count_of_predictions_is_an_error(problems):
    (problem,) = problems(f"{TWO}app: {{predictions: p.txt}}", {"p.txt": "SELECT 1\n"})
    assert "1 prediction for 2 cases" in problem.message


def test_dbt_descriptions(load):
    column = "{name: status, description: State, tests: [accepted_values: {values: [a, b]}]}"
    dbt = f"models:\n- name: elsewhere\n- name: orders\n  columns: [{column}]"
    schema = load(f"{BASE}descriptions: schema.yml", {"schema.yml": dbt}).sources[""].schema
    status = schema.table("orders").column("status")
    assert (status.description, status.examples) == ("State", ("a", "b"))


def test_spider_is_aligned_before_selection(load):
    spider = public_data("spider")
    suite = load(
        f"database: {spider}/database/${{db}}/${{db}}.sqlite\n"
        f"include: {{path: '{spider}/dev.json', exclude_db: wta_1}}\n"
        f"app: {{predictions: '{spider}/predictions/dail_gpt4.txt'}}"
    )
    last = (spider / "predictions" / "dail_gpt4.txt").read_text("utf-8").splitlines()[-1]
    assert (len(suite.cases), len(suite.sources)) == (972, 19)
    assert answers(suite)[-1].sql == last.strip()


def test_spider_syn_gives_paraphrases(load):
    path = public_data("spider-syn") / "dev.json"
    case = load(f"{DATABASE}include: {{path: '{path}', db: concert_singer}}").cases[0]
    assert case.paraphrases == ("How many vocalists do we have?",)


def test_bird(load):
    bird = public_data("bird")
    suite = load(
        f"database: f.sql\ninclude: {{path: '{bird}/mini_dev_sqlite.json', db: financial}}\n"
        f"descriptions: {bird}/descriptions/${{db}}\n"
        f"app: {{predictions: '{bird}/predict_mini_dev_gpt-4_sqlite.json'}}",
        {"f.sql": "CREATE TABLE account (frequency);"},
    )
    assert {"137", "137-2"} <= {case.id for case in suite.cases}
    assert "monthly" in suite.sources["financial"].schema.tables[0].columns[0].value_notes
    assert not any("bird" in answer.sql for answer in answers(suite))


def test_defog(load):
    defog = public_data("defog")
    suite = load(
        f"database: a.sql\ndescriptions: {defog}/databases/${{db}}/${{db}}.json\n"
        f"include: {{path: '{defog}/questions/*.csv', db: academic}}",
        {"a.sql": "CREATE TABLE author (aid);"},
    )
    assert all(case.refuse == case.tags[0].startswith("cat_") for case in suite.cases)
    assert not any("{" in gold or ";" in gold for case in suite.cases for gold in case.golds)
    assert suite.sources["academic"].schema.tables[0].columns[0].description


def test_no_break_spaces_in_a_gold_stay_only_in_its_strings(load):
    files = {"c.csv": "question,sql\nq,SELECT\xa0'a\xa0b'"}
    assert load(f"{DATABASE}include: c.csv", files).cases[0].golds == ("SELECT 'a\xa0b'",)


def test_a_markdown_fence_is_named(problems):
    (problem,) = problems(f"{DATABASE}include: c.json", {"c.json": "```json\n[]\n```"})
    assert "Markdown fence" in problem.message
