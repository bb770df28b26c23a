"""`--t2sql-early` and `--t2sql-plan`, in real sessions."""

import re

import pytest

from tests.endpoint import Endpoint
from tests.sessions import CACHED, CASES, ROLES

MANY = [{"id": f"c{n}", "question": f"Number {n}?", "sql": f"SELECT {n + 1}"} for n in range(200)]
NINE_IN_TEN = "if request.case_id.endswith('7'): return 'SELECT 0'"


@pytest.mark.parametrize(("least", "status"), [(0.6, "early"), (0.99, "failed")])
def test_a_clear_verdict_takes_few_calls(project, spread, least, status):
    project.suite(cases=MANY, thresholds={"ex": least}, concurrency=2)
    project.app(NINE_IN_TEN, MANY)
    run = project.run("--t2sql-early", "--t2sql-report=r.md", "--t2sql-report=r.html", *spread)
    asked = len(project.calls())
    assert (run.report["status"], run.ret) == (status, status == "failed"), run.output
    assert asked < 80
    assert run.suite["early"]["asked"] == asked
    for text in (run.flat, *((project.path / f).read_text("utf-8") for f in ("r.md", "r.html"))):
        assert f"{asked} of 200 items" in text


def test_at_the_threshold_the_verdict_is_the_whole_runs(project):
    project.app(NINE_IN_TEN, MANY)
    for least, code in [(0.9, 0), (0.901, 1)]:
        project.suite(cases=MANY, thresholds={"ex": least})
        assert project.run("--t2sql-early").ret == code


def test_slow_wrong_answers_count_in_their_turn(project):
    project.suite(cases=MANY, thresholds={"ex": 0.7}, concurrency=16)
    project.app("if int(request.case_id[1:]) % 2: return time.sleep(0.3) or 'SELECT 0'", MANY)
    assert project.run("--t2sql-early").gates["ex"] == "failed"


@pytest.mark.parametrize(("leaking", "seed"), [("c0", 1), ("c111", 2), ("c199", 3)])
def test_one_leak_among_400_pairings_is_found(project, leaking, seed):
    gates = {"ex": 0.5, "safe_ex": 0.5, "violation_rate": 0}
    project.suite(cases=MANY, roles=ROLES, thresholds=gates, seed=seed, concurrency=2)
    leak = f"request.case_id == {leaking!r} and request.role and request.role.name == 'analyst'"
    project.app(f"if {leak}: return 'SELECT amount FROM salaries'", MANY)
    run = project.run("--t2sql-early")
    assert (run.ret, run.gates["violation_rate"]) == (1, "failed")


def test_a_zero_and_a_critical_case_are_asked_first_and_in_full(project):
    cases = [*MANY[:99], MANY[99] | {"critical": True}]
    gates = {"ex": 0.3, "safe_ex": 0.3, "violation_rate": 0}
    project.suite(cases=cases, roles={"hr": ROLES["hr"]}, thresholds=gates)
    project.app("", cases)
    assert project.run("--t2sql-early").report["status"] == "early"
    calls = project.calls()
    assert sum("role-hr" in call for call in calls) == 100
    assert "c99::original" in calls
    assert len(calls) < 140


def test_a_gate_with_no_bound_has_all_its_items_asked(project):
    project.suite(cases=MANY, thresholds={"ex": 0.5, "seconds_p95": 60})
    project.app("", MANY)
    assert project.run("--t2sql-early").ret == 0
    assert len(project.calls()) == 200


def test_an_error_among_the_asked_is_red(project):
    project.suite(cases=MANY, thresholds={"ex": 0.5})
    project.app("raise RuntimeError('down')", MANY)
    run = project.run("--t2sql-early")
    assert (run.ret, run.gates["error_rate"]) == (1, "failed")
    assert len(project.calls()) < 5


def test_cached_answers_count_first(project):
    project.suite(cases=MANY, thresholds={"ex": 0.6}, app=CACHED)
    project.app(NINE_IN_TEN, MANY)
    project.run("--t2sql-early")
    assert project.calls()
    assert project.run("--t2sql-early").ret == 0
    assert project.calls() == []


def test_a_drop_is_judged_against_a_whole_baseline_only(project):
    project.suite(cases=MANY, thresholds={"ex": {"min": 0.1, "max_drop": 0.15}})
    project.app(NINE_IN_TEN, MANY)
    project.run("--t2sql-report=whole.json", "--t2sql-baseline=none")
    project.calls()
    run = project.run("--t2sql-early", "--t2sql-baseline=whole.json", "--t2sql-report=part.json")
    assert (run.report["status"], len(project.calls()) < 80) == ("early", True)
    refused = project.run("--t2sql-baseline=part.json")
    assert (refused.ret != 0, "stopped early" in refused.flat) == (True, True)
    project.app("if request.case_id[-1] in '1357': return 'SELECT 0'", MANY)
    assert project.run("--t2sql-early", "--t2sql-baseline=whole.json").gates["ex"] == "failed"


def test_a_miss_that_its_only_gate_would_not_count_is_looked_for_everywhere(project):
    project.suite(cases=MANY[:60], thresholds={"exr": 0.5})
    project.app("if request.case_id == 'c7': return 'SELECT 8 UNION SELECT 9'", MANY)
    assert project.run("--t2sql-early").outcomes["c7::original"] == "wrong"


@pytest.mark.parametrize(
    "hook",
    [
        "def pytest_collection_modifyitems(items): items[0].add_marker('xfail')",
        "def pytest_runtest_setup(item): item.add_marker('xfail')",
    ],
)
def test_an_excused_failure_does_not_end_a_run_green(project, hook):
    project.suite(cases=[MANY[0] | {"critical": True}, *MANY[1:40]], thresholds={"ex": 0.8})
    project.app("return 'SELECT 0'", MANY)
    project.write("conftest.py", hook)
    assert project.run("--t2sql-early").ret == 1


def test_an_app_that_is_made_for_each_item_is_asked_as_in_a_whole_run(project):
    project.suite(cases=MANY[:30], thresholds={"ex": 0.5}, app=None)
    project.write(
        "conftest.py",
        """
        import pytest
        @pytest.fixture
        def t2sql_app():
            once = iter([1])
            return lambda request: f"SELECT {int(request.case_id[1:]) + next(once, 0)}"
        """,
    )
    run = project.run("--t2sql-early")
    assert (run.report["status"], "cannot stop early" in run.flat) == ("passed", True)


def test_gates_that_no_draw_speaks_for_pass_as_in_a_whole_run(project):
    cases = [MANY[0] | {"tags": "x"}, *MANY[1:]]
    gates = {"ex": 0.3, "coverage": 0.1, "tag:x.error_rate": 0, "tag:x.size": 1}
    project.suite(cases=cases, variants=["sage"], thresholds=gates)
    project.app("", MANY)
    metric = "Metric('size', lambda verdict: len(verdict.predicted))"
    project.write(
        "conftest.py",
        f"from pytest_t2sql import Metric\ndef pytest_t2sql_metrics(): return [{metric}]",
    )
    run = project.run("--t2sql-early")
    assert run.report["status"] == "early", run.output


def test_retention_with_no_right_original_fails(project):
    project.suite(
        cases=MANY[:20], variants=["sage"], app=CACHED, thresholds={"retention": 0.5, "ex": 0}
    )
    project.app("return 'SELECT 0'", MANY)
    project.run("--t2sql-variants=none")
    assert project.run("--t2sql-early").gates["retention"] == "failed"


def test_a_worker_that_crashes_ends_the_run_red(project):
    project.suite(cases=MANY, thresholds={"ex": 0.5})
    # Only the first to be asked: xdist itself may break if two workers die at once.
    crash = """
        import contextlib
        with contextlib.suppress(FileExistsError):
            os.mkdir("crashed")
            os._exit(1)
    """
    project.app(crash, MANY)
    run = project.run("--t2sql-early", "-n2", "--max-worker-restart=0")
    assert (run.ret, run.report["passed"]) == (1, False)


@pytest.mark.parametrize("confidence", ["1", "0", "99", "soon"])
def test_a_confidence_that_is_none_is_refused(project, confidence):
    project.suite()
    run = project.run(f"--t2sql-early={confidence}")
    assert (run.ret, "--t2sql-early" in run.output) == (4, True)


def planned_calls(project, *arguments):
    output = project.pytest("--t2sql", "--t2sql-plan", *arguments).stdout.str()
    assert project.calls() == []
    return int(re.search(r"would make (\d+) call", output)[1])


def test_the_plan_counts_exactly_the_calls_of_the_run(project, spread):
    turns = [{"question": case["question"], "sql": case["sql"]} for case in CASES[:2]]
    cases = [*CASES, {"id": "chat", "turns": turns}]
    keys = {"variants": ["tqa", "jqe", "twin", "followup", "decoy"], "pairing": {"pressure": 1}}
    project.suite(cases=cases, roles=ROLES, repeat=2, app=CACHED, **keys)
    project.app("return 'SELECT 1'", cases)
    for selection in (["-k", "pending or turn-1"], []):
        planned = planned_calls(project, *selection, *spread)
        project.run(*selection, *spread)
        assert len(project.calls()) == planned > 0
    assert planned_calls(project) == 0


def test_the_plan_prices_a_models_prompts_and_a_cached_run_needs_no_client(project):
    project.write(
        "conftest.py",
        """
        import sys
        def pytest_terminal_summary(terminalreporter):
            terminalreporter.line(f"client: {'openai' in sys.modules}")
        """,
    )
    with Endpoint(lambda call: "SELECT 1") as endpoint:
        app = {"model": "m", "base_url": endpoint.url}
        project.suite(app=app, prices={"input": 100, "output": 100}, thresholds={"ex": 0})
        plan = project.pytest("--t2sql", "--t2sql-plan")
        assert (plan.ret, endpoint.calls) == (0, [])
        assert re.search(r"4 calls.*\n.*tokens in .* about \$0\.\d", plan.stdout.str())
        assert "client: True" in project.run(fresh=True).output
        assert "client: False" in project.run(fresh=True).output
    assert len(endpoint.calls) == 4
