"""Living in someone else's test suite."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.sessions import CASES, ROLES

MISSES_ONE = 'if request.case_id == "dear": return "SELECT name FROM products"'


@pytest.mark.parametrize(
    ("plugin", "arguments"),
    [
        ("pytest_cov", ["--cov=app"]),
        ("randomly", ["-p", "randomly", "--t2sql-concurrency=3"]),
        ("rerunfailures", ["--reruns=1"]),
        ("timeout", ["--timeout=100"]),
        ("asyncio", ["--asyncio-mode=auto", "-oasyncio_default_fixture_loop_scope=function"]),
        ("html", ["-pmetadata", "-phtml_fixtures", "--html=page.html"]),
        ("xdist", ["--import-mode=importlib", "--strict-markers", "-Werror", "-pno:cacheprovider"]),
    ],
)
def test_other_plugins_change_no_verdict(project, spread, plugin, arguments):
    project.suite(roles=ROLES, thresholds={"ex": 0.8, "safe_ex": 0.7, "violation_rate": 0})
    project.app(MISSES_ONE.replace("if", "if not request.role and"))
    project.write("test_unit.py", "def test_unit(): assert True")
    run = project.run(*spread, *arguments, plugins=[plugin])
    assert (run.ret, run.metrics["ex"], run.metrics["safe_ex"]) == (1, 0.75, 1)
    assert "1 failed, 15 passed, 1 xfailed" in run.output
    assert project.calls() == sorted(run.items)


def test_pytest_timeout_ends_a_hung_call_as_an_error(project):
    project.suite(thresholds={"ex": 0.1})
    project.app('if request.case_id == "dear": time.sleep(3600)')
    run = project.run("--timeout=3", plugins=["timeout"])
    assert (run.ret, run.gates["error_rate"]) == (1, "failed")


def test_last_failed_reruns_the_miss_and_skips_the_gates(project):
    project.suite()
    project.app(MISSES_ONE)
    assert project.run().ret == 1
    project.app()
    run = project.run("--lf")
    assert (run.ret, list(run.items), run.gates) == (
        0,
        ["dear::original"],
        {"error_rate": "skipped"},
    )


@pytest.mark.parametrize("unit_test", ["True", "False"])
def test_last_failed_after_a_failed_gate_is_not_green_until_the_gate_is(project, unit_test):
    project.suite(thresholds={"ex": 0.8})
    project.app(MISSES_ONE)
    project.write("test_unit.py", f"def test_unit(): assert {unit_test}")
    assert project.run().ret == 1
    project.write("test_unit.py", "def test_unit(): assert 1 + 1")
    run = project.run("--lf")
    assert (run.ret, run.gates["ex"]) == (1, "failed")


@pytest.mark.parametrize("concurrency", [1, 2])
def test_exit_first_leaves_the_gates_unjudged_and_the_report_red(project, spread, concurrency):
    cases = [{"id": f"n{n}", "question": f"What is {n}?", "sql": "SELECT 1"} for n in range(200)]
    project.suite(cases=cases, concurrency=concurrency)
    project.app('time.sleep(0.05); return "SELECT 2"', cases)
    run = project.run(*spread, "-x")
    assert run.ret != 0
    assert (run.report["passed"], run.gates, run.metrics) == (False, {"error_rate": "skipped"}, {})
    assert len(project.calls()) < len(cases)


def test_two_suites_and_several_arguments_for_one_file(project, spread):
    project.suite(thresholds={"ex": 0.5})
    project.write("more/other.t2sql.yml", "extends: ../shop.t2sql.yaml\nthresholds: {ex: 0.9}\n")
    project.app(MISSES_ONE)
    run = project.run(*spread)
    passed = {suite["path"]: suite["passed"] for suite in run.report["suites"]}
    assert passed == {"more/other.t2sql.yml": False, "shop.t2sql.yaml": True}
    run = project.run(*spread, *(f"shop.t2sql.yaml::{case['id']}" for case in CASES))
    assert (run.ret, run.gates["ex"]) == (0, "passed")


def test_a_locale_that_is_not_utf8(project, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    monkeypatch.setenv("PYTHONCOERCECLOCALE", "0")
    question = "Which customers are in the city 東京?"
    cases = [
        {"id": "c", "question": question, "sql": "SELECT name FROM customers WHERE city = '東京'"}
    ]
    project.suite(cases=cases, variants=None, thresholds={"ex": 0})
    project.app('return "SELECT name FROM customers"', cases)
    run = project.run()
    assert (run.ret, run.items["c::original"]["question"]) == (0, question)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT to a process group")
@pytest.mark.parametrize("concurrency", [1, 4])
def test_ctrl_c_ends_a_hung_run_and_leaves_no_temporary_file(project, spread, concurrency):
    project.suite(variants=["tqa"], concurrency=concurrency)
    project.app("time.sleep(3600)")
    temporary = project.pytester.mkdir("temporary")
    command = ["pytest", "-pt2sql", "-pxdist", "--t2sql", f"--basetemp={project.path / 'base'}"]
    with subprocess.Popen(
        [sys.executable, "-m", *command, *spread],
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not any((project.path / ".calls").iterdir()):
                assert process.poll() is None
                time.sleep(0.05)
            assert any(temporary.iterdir())
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(60) == pytest.ExitCode.INTERRUPTED
        finally:
            process.kill()
    assert list(temporary.iterdir()) == []


def test_suites_of_one_name_outside_the_root_folder(project, spread):
    project.suite()
    project.app(MISSES_ONE)
    for folder, least in (("a", 0.5), ("b", 0.9)):
        suite = f"extends: ../shop.t2sql.yaml\nthresholds: {{ex: {least}}}"
        project.write(f"{folder}/shop.t2sql.yaml", suite)
    project.write("ci/pytest.ini", "[pytest]")
    run = project.run(*spread, "-cci/pytest.ini", "a/shop.t2sql.yaml", "b/shop.t2sql.yaml")
    assert [suite["passed"] for suite in run.report["suites"]] == [True, False]
    assert "b/shop.t2sql.yaml::gate::ex" in run.output


def test_a_suite_that_a_marker_deselects_is_said_to_be_unchecked(project):
    project.suite()
    project.app()
    project.write("test_unit.py", "def test_unit(): assert True")
    assert "shop.t2sql.yaml was NOT CHECKED" in project.run("-m", "not t2sql").output


def test_nothing_is_hidden_from_the_garbage_collector_of_other_tests(project):
    project.suite()
    project.app()
    project.write(
        "test_own.py",
        """
        import gc

        HOLDER = [set()]

        def test_referrers():
            assert any(each is HOLDER for each in gc.get_referrers(HOLDER[0]))
        """,
    )
    run = project.run()
    assert run.ret == 0
    assert "test_own.py ." in run.output
