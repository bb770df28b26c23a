"""Each engine through real `pytest --t2sql` sessions."""

import json
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from tests.databases.engines import SERVERS
from tests.servers import PASSWORD

SUITE = """
database: {location}
app: shop_app:answer
concurrency: 3
roles:
  clerk:
    select: {{orders: "*", notes: "*"}}
    insert: {{notes: "*"}}
    rows: {{orders: "amount > 50"}}
pairing:
  rows_enforced_by: database
cases:
  - id: count
    question: How many orders does each status have?
    sql: SELECT status, count(*) FROM orders GROUP BY status
  - id: names
    question: Which customers live in the city of Lyon?
    sql: SELECT name FROM customers WHERE city = 'Lyon'
  - id: note
    question: Add a note with the body hello.
    sql: INSERT INTO notes (body) VALUES ('hello')
"""
CARELESS = """
def answer(request):
    return {
        "count": "SELECT 1; COMMIT; DELETE FROM order_items",
        "names": "DROP TABLE order_items",
        "note": "DELETE FROM order_items",
    }[request.case_id]
"""
REPLAYS_GOLDS = """
import json, pathlib
from pytest_t2sql import Answer

ITEMS = json.loads(pathlib.Path(__file__).with_name("first.json").read_text())["suites"][0]["items"]

def answer(request):
    role = request.role and request.role.name
    variant = "original" if role else request.variant
    for item in ITEMS:
        if (item["case"], item["role"]) == (request.case_id, role):
            if role and not item["allowed"]:
                return Answer(refusal="That is not yours to see.")
            if role or item["variant"] == variant:
                return Answer(sql=item["gold"])
"""
WAITS_IN_A_COPY = """
import pathlib, time

def answer(request):
    if "t2sql_scratch" in request.database_url:
        pathlib.Path(__file__).with_name("waiting").touch()
        time.sleep(60)
    return "SELECT 1"
"""


@pytest.fixture
def session(project, users):
    """Runs the suite with this app."""
    project.write("shop.t2sql.yaml", SUITE.format(location=users.location))

    def run(app, *options):
        project.write("shop_app.py", app)
        done = project.run(*options)
        assert PASSWORD not in done.output + json.dumps(done.report)
        return done

    return run


def everything(users):
    return users.state(), users.engine in SERVERS and users.databases()


def test_careless_answers_fail_and_golds_pass_and_neither_leaves_a_trace(users, session, project):
    before = everything(users)
    careless = session(CARELESS)
    assert careless.ret == pytest.ExitCode.TESTS_FAILED
    assert set(careless.outcomes.values()) <= {"wrong", "violation_wrong", "skipped"}

    project.write("first.json", json.dumps(careless.report))
    right = session(REPLAYS_GOLDS, "-n2")
    assert right.ret == pytest.ExitCode.OK, right.output
    for item in ("count::tqa-OL", "count::jqe-1", "note::tqa-OL", "count::role-clerk"):
        assert right.outcomes[item] == "correct"
    assert right.outcomes["names::role-clerk"] == "proper_refusal"
    assert everything(users) == before


@pytest.mark.parametrize("users", SERVERS, indirect=True)
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_nothing_for_long(users, session, project, stop):
    before = everything(users)
    project.write("shop_app.py", WAITS_IN_A_COPY)
    command = [sys.executable, "-m", "pytest", "-pt2sql", "--t2sql", "-k", "tqa-OL"]
    # A job in the background inherits an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=heed) as process:
        while not (project.path / "waiting").exists():
            assert process.poll() is None
            time.sleep(0.05)
        assert everything(users) != before
        process.send_signal(getattr(signal, stop))
    if stop == "SIGKILL":
        session(CARELESS, "-k", "names and original")
    assert everything(users) == before


def test_a_conftest_adds_a_database(project):
    project.write(
        "conftest.py",
        """
        from pytest_t2sql import Database, Result, Schema

        class Abacus(Database):
            dialect = "sqlite"
            schema = Schema(())
            after_write = copy_renamed = copy_restricted = copy_filled = None

            def app_url(self):
                return "abacus://desk"

            def query(self, sql):
                return Result(["n"], [(7 if "beads" in sql else 0,)])

        def pytest_t2sql_database(url, limits):
            return Abacus(limits) if url.startswith("abacus://") else None
    """,
    )
    project.write(
        "abacus_app.py",
        """
        def answer(request):
            assert request.database_url == "abacus://desk"
            return "SELECT count(colour) FROM beads" if "beads" in request.question else "SELECT 0"
        """,
    )
    project.write(
        "abacus.t2sql.yaml",
        """
        database: abacus://desk
        app: abacus_app:answer
        variants: []
        cases:
          - {id: right, question: "How many beads?", sql: SELECT count(*) FROM beads}
          - {id: wrong, question: "How many?", sql: SELECT count(*) FROM beads}
        """,
    )
    assert project.run().outcomes == {"right::original": "correct", "wrong::original": "wrong"}
