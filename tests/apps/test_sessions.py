"""A model app in real pytest sessions."""

import json
import re

import pytest

from tests.endpoint import Endpoint, dead_url, error

KEY = "sk-made-up-session-key"
CASES = 10


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("SHOP_LOGIN", KEY)
    # Loading every installed plugin takes longer than these sessions do.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeini("[pytest]\naddopts = -p pytest_t2sql.plugin -p xdist.plugin")
    pytester.makefile(".sql", shop="CREATE TABLE t (n INTEGER);")
    pytester.makefile(".jinja", prompt="{{ schema }} Answer: {{ question }}")

    def run(url, *options):
        app = {"model": "m", "prompt": "prompt.jinja", "base_url": url, "api_key_env": "SHOP_LOGIN"}
        suite = {
            "database": "shop.sql",
            "app": app,
            "variants": [],
            "cache": {"dir": "answers"},
            "thresholds": {"ex": 0.9},
            "cases": [{"question": f"Say {n}", "sql": f"SELECT {n}"} for n in range(CASES)],
        }
        pytester.makefile(".t2sql.yaml", shop=json.dumps(suite))
        result = pytester.runpytest_subprocess("--t2sql", "--t2sql-report=report.json", *options)
        report = json.loads((pytester.path / "report.json").read_text("utf-8"))
        result.outcomes = {item["id"]: item["outcome"] for item in report["suites"][0]["items"]}
        return result

    return run


def model(call):
    """Right on all but the question about 0."""
    return f"SELECT {max(1, number(call))}"


def number(call):
    return int(re.search(r"Say (\d+)", call.prompt)[1])


def test_a_flaky_endpoint_gives_the_verdicts_of_a_clean_one(run):
    faults = {1: error(429, headers={"retry-after": "0"}), 2: error(503), 3: error(503)}

    def flaky(call):
        return faults.get(number(call), model(call)) if call.attempt == 1 else model(call)

    with Endpoint(model) as clean, Endpoint(flaky) as endpoint:
        expected, result = run(clean.url), run(endpoint.url)
    assert sorted(expected.outcomes.values()) == ["correct"] * 9 + ["wrong"]
    assert (result.ret, result.outcomes, len(endpoint.calls)) == (0, expected.outcomes, CASES + 3)


def test_a_dead_endpoint_is_red_with_no_wrong_verdict(run):
    result = run(dead_url())
    assert (result.ret, set(result.outcomes.values())) == (1, {"error"})
    assert "cannot be reached" in result.stdout.str()


def test_a_rejected_key_fails_no_item_but_the_suite(run):
    with Endpoint(lambda call: error(401, "Incorrect key")) as endpoint:
        result = run(endpoint.url)
    assert (result.ret, set(result.outcomes.values())) == (1, {"error"})
    assert result.parseoutcomes()["skipped"] >= CASES
    result.stdout.fnmatch_lines(["*stopped early: *key was rejected*"])


def test_answers_are_paid_for_once(run, pytester, monkeypatch):
    with Endpoint(model) as endpoint:
        first = run(endpoint.url)
        assert run(endpoint.url).outcomes == first.outcomes
        assert len(endpoint.calls) == CASES
        pytester.makefile(".jinja", prompt="{{ schema }} Solve: {{ question }}")
        assert run(endpoint.url, "-n", "2").outcomes == first.outcomes
        assert len(endpoint.calls) == 2 * CASES
    monkeypatch.delenv("SHOP_LOGIN")
    replayed = run(endpoint.url, "--t2sql-replay")
    assert (replayed.ret, replayed.outcomes) == (0, first.outcomes)


def test_no_key_reaches_any_output(run, pytester):
    def echo(call):
        said = call.headers["authorization"]
        return error(400, said) if number(call) else f"I was sent {said}"

    with Endpoint(echo) as endpoint:
        reports = ("--t2sql-report=report.html", "--t2sql-report=report.md")
        run(endpoint.url, "-l", "--junitxml=junit.xml", *reports)
    # pytester keeps the terminal's output in this folder too.
    written = b"".join(path.read_bytes() for path in pytester.path.rglob("*") if path.is_file())
    assert b"Bearer ***" in written
    assert KEY.encode() not in written
