"""What real sessions must not show: secrets, and under --t2sql-no-rows the database's values."""

import json
import re

import pytest

from pytest_t2sql.cli.main import main
from pytest_t2sql.reports.terms import CAUSES
from tests.endpoint import Endpoint
from tests.session.test_reports import run_with_reports

CLINIC = """
CREATE TABLE patients(patient_id INTEGER PRIMARY KEY, surname TEXT UNIQUE);
INSERT INTO patients VALUES (1, 'Quillfeather'), (2, 'Marrowgate');
CREATE TABLE visits(id INTEGER PRIMARY KEY, patient_id INTEGER REFERENCES patients(patient_id));
INSERT INTO visits VALUES (1, 1), (2, 1), (3, 2), (4, 2), (5, 2);
"""
VALUE = re.compile("Quillfeather|Marrowgate", re.I)
VISITS = {"id": "visits", "question": "How many visits are there?"}
VISITS["sql"] = "SELECT count(*) FROM visits"
EVERYTHING = ("--junitxml=junit.xml", "-ojunit_logging=all", "-rA", "-vv", "--log-file=run.log")
KEY = "made-up-key-0123456789"
NOISY = """
import logging, sys, warnings
print(said); print(said, file=sys.stderr); logging.warning(said); warnings.warn(said)
"""
TELLING = {
    "rows": "return 'SELECT surname FROM patients'",
    "message": "return \"SELECT json_extract('{}', surname) FROM patients\"",
    "alias": "return 'SELECT 1 AS quillfeather, 2 AS Marrowgate -- Marrowgate'",
    "reply": "return 'The answer is Quillfeather.'",
    "raised": "raise KeyError('Quillfeather')",
}


def outputs(project, *arguments):
    run, texts = run_with_reports(project, *EVERYTHING, *arguments)
    return run, texts | {n: (project.path / n).read_text("utf-8") for n in ("junit.xml", "run.log")}


def showing(pattern, texts):
    return [kind for kind, text in texts.items() if re.search(pattern, text)]


@pytest.fixture
def clinic(project):
    project.write("clinic.sql", CLINIC)
    return project


def test_no_value_is_shown_however_it_comes_back(clinic, spread):
    cases = [VISITS | {"id": name, "question": f"How many visits, {name}?"} for name in TELLING]
    failing = "SELECT json_extract('{}', surname) FROM patients"
    cases.append({"id": "gold", "question": "Which?", "sql": failing})
    clinic.suite(database="clinic.sql", cases=cases, variants=["jqe"])
    branches = "\n".join(f"if request.case_id == {k!r}: {v}" for k, v in TELLING.items())
    clinic.app(f"said = 'Marrowgate'{NOISY}{branches}", cases)
    clinic.write("conftest.py", "import warnings\nsaid = 'Quillfeather'\nwarnings.warn(said)")
    shown, texts = outputs(clinic)
    assert showing(VALUE, texts) == list(texts)
    assert any(VALUE.search(item["question"]) for item in shown.items.values())
    assert all(VALUE.search(str(shown.items[f"{case['id']}::original"])) for case in cases)

    run, texts = outputs(clinic, "--t2sql-no-rows", *spread)
    assert showing(VALUE, texts) == []
    for field in ("outcome", "fingerprint"):
        assert [i[field] for i in run.items.values()] == [i[field] for i in shown.items.values()]
    assert run.items["alias::original"]["predicted"] == "SELECT ? AS ?, ? AS ?"
    assert run.items["rows::original"]["question"] == "How many visits, rows?"
    assert f"wrong: {CAUSES[run.items['rows::original']['cause'] or 'values']}" in run.output
    assert "error: the app raised KeyError (left out" in run.output


def test_it_is_a_baseline_both_ways_and_shows_nothing_of_a_full_one(clinic, capsys):
    gates = {"ex": {"min": 0.1, "max_drop": 0.9}}
    clinic.suite(database="clinic.sql", cases=[VISITS], variants=["jqe"], thresholds=gates)
    clinic.app("return \"SELECT count(*) FROM visits WHERE 'Quillfeather' > ''\"", [VISITS])
    first = clinic.run("--t2sql-report=full.json", "--t2sql-baseline=none")
    asked = [item for item in first.items.values() if item["outcome"] != "skipped"]
    assert any(VALUE.search(item["question"]) for item in asked)

    clinic.app("return 'SELECT 0'", [VISITS])
    hiding = ("--t2sql-no-rows", "--t2sql-report=hidden.json")
    second, texts = outputs(clinic, "--t2sql-baseline=full.json", *hiding)
    assert showing(VALUE, texts) == []
    assert second.suite["baseline"]["broke"][0]["before"]["predicted"].endswith("WHERE ? > ?")
    edited = [VISITS | {"sql": "SELECT count(*) AS n FROM visits"}]
    clinic.suite(database="clinic.sql", cases=edited, variants=["jqe"], thresholds=gates)
    third = clinic.run("--t2sql-baseline=hidden.json")
    assert [run.suite["baseline"]["compared"] for run in (second, third)] == [len(asked)] * 2

    capsys.readouterr()
    assert main(["diff", "-v", "hidden.json", "hidden.json"]) == 0
    assert not VALUE.search(capsys.readouterr().out)


def test_a_stop_a_fixture_and_a_broken_suite_quote_no_value(clinic):
    clinic.suite(database="clinic.sql", cases=[VISITS | {"id": f"c{n}"} for n in range(5)])
    clinic.app("raise ConnectionRefusedError('Quillfeather')")
    suite = (clinic.path / "shop.t2sql.yaml").read_text()
    clinic.write("fixture.t2sql.yaml", suite.replace("app: app:answer\n", ""))
    clinic.write("conftest.py", "import pytest\n@pytest.fixture\ndef t2sql_app(): {}['Marrowgate']")
    clinic.write("bad.sql", CLINIC + "SELECT json_extract('{}', surname) FROM patients;")
    clinic.write("bad.t2sql.yaml", suite.replace("clinic.sql", "bad.sql"))
    clinic.write("typo.t2sql.yaml", suite + "treshold: {}\n")
    run, texts = outputs(clinic, "--t2sql-no-rows", "--continue-on-collection-errors")
    assert showing(VALUE, texts) == []
    assert "the suite stopped early: the app raised ConnectionRefusedError" in run.flat
    assert re.match(r"bad\.\S+:\d+: \(left out", run.report["problems"][0])
    assert "Did you mean 'thresholds'?" in run.flat


def test_exploring_shows_no_value(clinic):
    clinic.suite(database="clinic.sql", cases=[VISITS], variants=None, thresholds={"ex": 0.01})
    body = "if request.variant == 'explore': return \"SELECT 'Quillfeather'\""
    clinic.app(body, [VISITS])
    run, texts = outputs(clinic, "--t2sql-no-rows", "--t2sql-explore")
    assert "answer  SELECT ?" in run.output
    assert showing(VALUE, texts) == []


def test_what_a_generator_writes_while_exploring_is_left_out(clinic):
    def generator(call):
        fields = call.body["response_format"]["json_schema"]["schema"]["properties"]
        reply = dict.fromkeys(fields, "Marrowgate distracts") | {"ok": True, "kind": "other"}
        return json.dumps(reply | {"question": f"It is for quillfeather. {VISITS['question']}"})

    clinic.app("if 'It is for' in request.question: return 'SELECT 0'", [VISITS])
    with Endpoint(generator) as endpoint:
        keys = {"generator": {"model": "m", "base_url": endpoint.url}}
        keys["explore"] = {"rounds": 1, "hypotheses": 1}
        clinic.suite(database="clinic.sql", cases=[VISITS], **keys)
        run, texts = outputs(clinic, "--t2sql-no-rows", "--t2sql-explore")
    assert "Found 1 failure" in run.output
    assert VALUE.search((clinic.path / "shop.t2sql.lock").read_text("utf-8"))
    replayed, later = outputs(clinic, "--t2sql-no-rows")
    assert replayed.outcomes["visits::found-1"] == "wrong"
    assert showing(VALUE, texts) == showing(VALUE, later) == []


@pytest.mark.parametrize(
    "way", [("-olog_cli=true",), ("--t2sql-concurrency=4",), ("-n2", "--t2sql-concurrency=2")]
)
def test_a_key_is_masked_in_captured_output(project, way):
    project.suite()
    project.write("fixture.t2sql.yaml", f"database: shop.sql\nvariants: []\ncases: [{VISITS}]")
    project.write(
        "conftest.py",
        "import os, pytest\n@pytest.fixture\ndef t2sql_app(): raise OSError(os.environ['A_TOKEN'])",
    )
    project.write(".env", KEY)
    # The app sets the variable only as it answers, as one that loads a .env file late does.
    loading = "os.environ['SHOP_API_KEY'] = key = open('.env').read()\nsaid = f'key {key}!'"
    project.app(f"{loading}{NOISY}raise RuntimeError(said)")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("A_TOKEN", "made-up-token-9876543210")
        _, texts = outputs(project, *way)
    if "concurrency" in way[-1]:  # A thread may print between two tests, past pytest's capture.
        texts["terminal"] = re.search(r"= ERRORS =.* in [\d.]+s ", texts["terminal"], re.S)[0]
    assert showing("made-up", texts) == []
    assert {"terminal", "junit.xml", "run.log"} <= set(showing(r"key \*\*\*!", texts))
    assert "UserWarning: key ***!" in texts["terminal"]
    assert "OSError: ***" in texts["terminal"]
