"""Measure each speed target as a ratio within one run: `make bench`."""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import cell_scores
import yaml
from slow_endpoint import SECONDS, query
from tabulate import tabulate

HERE = Path(__file__).resolve().parent
SHOP = HERE.parent / "tests" / "corpus" / "shop.sql"
CASES, IN_FLIGHT = 500, 32
LIMIT = CASES * SECONDS / IN_FLIGHT

POSTING_APP = """\
import json, urllib.request

def ask(question):
    body = json.dumps({{"messages": [{{"role": "user", "content": question}}]}}).encode()
    with urllib.request.urlopen("{url}/chat/completions", body) as response:
        return json.load(response)["choices"][0]["message"]["content"]

def answer(request):
    return ask(request.question)
"""
PEER_TEST = """\
import json
from app import ask
from evaldata import CallableSolver, EvalCase, ExecutionAccuracy, run_benchmark, sqlite_platform

def test_all():
    shop = sqlite_platform("shop", "shop.sqlite")
    cases = [
        EvalCase(
            id=case["id"],
            input=case["question"],
            expected={{"kind": "gold_query", "sql": case["sql"]}},
            platform=shop,
        )
        for case in json.load(open("cases.json"))
    ]
    solver = CallableSolver(lambda case: ask(case.input))
    summary = run_benchmark(cases, solver, scorers=[ExecutionAccuracy()], max_concurrency={n})
    assert summary.accuracy == 1
"""
INSTANT_APP = """\
import json

with open("answers.json") as file:
    ANSWERS = json.load(file)

def answer(request):
    return ANSWERS[request.question]
"""
# Knows each case's original gold, so it is wrong wherever a variant has another.
ORIGINAL_GOLD_APP = INSTANT_APP.replace("request.question", "request.case_id")
EMPTY_TESTS = "import pytest\n\n@pytest.mark.parametrize('n', range({}))\ndef test_empty(n): pass\n"


class Cost(NamedTuple):
    seconds: float
    cpu: float
    gigabytes: float


def pytest(folder, *arguments, python=sys.executable, times=3):
    """The least of a few whole processes, which also leaves out compiling bytecode."""
    costs = []
    for _ in range(times):
        with (folder / "log").open("w") as log:
            start = time.perf_counter()
            command = [python, "-m", "pytest", "-q", *arguments]
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit((folder / "log").read_text()[-3000:])
        peak = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
        costs.append(Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak))
    return Cost(*map(min, zip(*costs, strict=True)))


def numbered_cases(count):
    return [{"id": f"c{n}", "question": f"What of #{n}?", "sql": query(n)} for n in range(count)]


def write_suite(folder, cases, app_code=INSTANT_APP, **keys):
    answers = {case[key]: case["sql"] for case in cases for key in ("id", "question")}
    (folder / "answers.json").write_text(json.dumps(answers))
    (folder / "app.py").write_text(app_code)
    suite = {"database": str(SHOP), "app": "app:answer", "variants": [], "cases": cases} | keys
    (folder / "bench.t2sql.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))


def empty_tests(folder, count, **options):
    (folder / "empty").mkdir(exist_ok=True)
    (folder / "empty" / "test_empty.py").write_text(EMPTY_TESTS.format(count))
    return pytest(folder / "empty", **options)


@contextmanager
def endpoint():
    command = [sys.executable, HERE / "slow_endpoint.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def waiting(folder, options):
    cases = numbered_cases(CASES)
    with endpoint() as url:
        write_suite(folder, cases, POSTING_APP.format(url=url), concurrency=IN_FLIGHT)
        ours = pytest(folder, "--t2sql").seconds
        yield "500 cases, a Python app ÷ the latency limit", ours / LIMIT, 1.45

        if options.peer:
            peer = folder / "peer"
            peer.mkdir()
            shutil.copy(folder / "app.py", peer)
            (peer / "cases.json").write_text(json.dumps(cases))
            (peer / "test_peer.py").write_text(PEER_TEST.format(n=IN_FLIGHT))
            with closing(sqlite3.connect(peer / "shop.sqlite")) as connection:
                connection.executescript(SHOP.read_text("utf-8"))
            yield "The same ÷ evaldata", ours / pytest(peer, python=options.peer).seconds, 1
            shutil.rmtree(peer)

        write_suite(folder, cases, app={"model": "m", "base_url": url}, concurrency=IN_FLIGHT)
        fresh = pytest(folder, "--t2sql", "--t2sql-refresh").seconds
        yield "500 cases, a `model` app ÷ the limit", fresh / LIMIT, 1.8
        yield "The same from the cache ÷ the limit", pytest(folder, "--t2sql").seconds / LIMIT, 0.6


def workers(folder, options):
    slow = "import time\n" + INSTANT_APP.replace("    return", "    time.sleep(0.2)\n    return")
    write_suite(folder, numbered_cases(80), slow)
    spread, serial = (pytest(folder, "--t2sql", n, times=1).seconds for n in ("-n4", "-n0"))
    yield "80 cases, an app that takes 200 ms: `-n 4` ÷ serial", spread / serial, 0.5


def items(folder, options):
    write_suite(folder, numbered_cases(10_000))
    small = pytest(folder, "--t2sql", times=2)
    write_suite(folder, numbered_cases(100_000))
    large = pytest(folder, "--t2sql", times=1)
    empty = empty_tests(folder, 10_000, times=2)
    yield "10,000 originals ÷ as many empty tests, in CPU", small.cpu / empty.cpu, 4
    yield "100,000 originals ÷ 10,000", large.seconds / small.seconds, 11
    yield "100,000 originals, peak memory in GB", large.gigabytes, 1.5


def cells(folder, options):
    base, long, wide = (cell_scores.seconds(*size, 10**6, 1) for size in cell_scores.SIZES)
    yield "Partial cells: 100,000 × 5 ÷ 10,000 × 5", long / base, 15
    yield "Partial cells: 10,000 × 30 ÷ 10,000 × 5", wide / base, 10


def spider(folder, options):
    if not (options.spider / "dev.json").exists():
        print(f"Spider is left out: {options.spider} has no dev.json.", file=sys.stderr)
        return
    rows = json.loads((options.spider / "dev.json").read_text("utf-8"))
    cases = [
        {"id": f"c{n}", "db": row["db_id"], "question": row["question"], "sql": row["query"]}
        for n, row in enumerate(rows)
        if (options.spider / "database" / row["db_id"]).exists()
    ]
    database = f"{options.spider.resolve()}/database/${{db}}/${{db}}.sqlite"
    families = ["tqa", "jqe", "sage"]
    write_suite(
        folder, cases, ORIGINAL_GOLD_APP, database=database, variants=families, thresholds={"ex": 0}
    )
    ours = pytest(folder, "--t2sql", times=2)
    empty = empty_tests(folder, len(cases) * 8, times=2)
    yield "Spider with all variants ÷ as many empty tests, in CPU", ours.cpu / empty.cpu, 10


def tables(folder, options):
    def cost(count):
        script = "".join(
            f"CREATE TABLE store_{n}_sales (sale_id INTEGER PRIMARY KEY, region TEXT, amount REAL,"
            f" parent_id INTEGER REFERENCES store_{n // 2}_sales); INSERT INTO store_{n}_sales"
            " VALUES (1, 'north', 5, 1), (2, 'south', 7, 2), (3, 'south', 9, NULL);\n"
            for n in range(count)
        )
        (folder / "wide.sql").write_text(script)
        cases = [
            {
                "id": f"c{n}",
                "question": f"What is the amount of each of the store {n} sales?",
                "sql": f"SELECT amount FROM store_{n}_sales",
            }
            for n in range(20)
        ]
        write_suite(
            folder,
            cases,
            ORIGINAL_GOLD_APP.replace("    return", "    request.schema.ddl()\n    return"),
            database="wide.sql",
            variants=["tqa", "jqe", "sage"],
            roles={"clerk": {"select": {"store_1_sales": "*"}}},
            thresholds={"ex": 0, "violation_rate": 1},
        )
        return pytest(folder, "--t2sql", times=2).seconds

    yield "A schema of 1,000 tables ÷ 100", cost(1000) / cost(100), 12


def idle(folder, options):
    """In turns, since the difference is smaller than a machine's drift."""
    (folder / "test_empty.py").write_text(EMPTY_TESTS.format(10))
    turns = [[pytest(folder, *off, times=1) for off in ((), ["-pno:t2sql"])] for _ in range(30)]
    on, off = (min(cost.seconds for cost in side) for side in zip(*turns, strict=True))
    yield "`pytest` without `--t2sql` ÷ without the plugin", on / off, 1.03


BENCHMARKS = {
    each.__name__: each for each in (waiting, workers, items, cells, spider, tables, idle)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--peer", type=os.path.abspath, help="a Python that has evaldata")
    parser.add_argument("--spider", type=Path, default=HERE.parents[1] / "shared/data/spider")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rows = []
    for name in options.names or BENCHMARKS:
        print(f"Measuring {name}...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            for work, figure, target in BENCHMARKS[name](Path(folder), options):
                rows.append([work, f"{figure:.2f}", target, "yes" if figure <= target else "NO"])
    print(tabulate(rows, ["Work", "Measured", "Target", "Met"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
