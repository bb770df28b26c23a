"""Probe the answers that the standard rule accepts on Spider, through `pytest --t2sql`.

    python benchmarks/spider_probe.py SPIDER_FOLDER [--every N] [--refuted FILE]

The folder holds `dev.json`, `database/` and `verdicts.jsonl`.
"""

import argparse
import json
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

from pytest_t2sql.core.seeds import shuffled

SYSTEMS = ("dail_gpt4", "c3_chatgpt")
TARGET = 0.06


def judge(spider, rows, folder):
    """The report's items, by a real session with one case for each prediction."""
    questions = json.loads((spider / "dev.json").read_text("utf-8"))
    cases = [
        {
            "id": f"{row['system']}-{row['index']}",
            "db": row["db_id"],
            "question": questions[row["index"]]["question"],
            "sql": row["gold"],
        }
        for row in rows
    ]
    suite = {
        "database": f"{spider.as_posix()}/database/${{db}}/${{db}}.sqlite",
        "include": ["cases.json"],
        "app": {"predictions": "predictions.json"},
        "compare": {"probe": True},
        "thresholds": {"ex": 0},
    }
    predictions = {case["id"]: row["predicted"] for case, row in zip(cases, rows, strict=True)}
    files = {"cases.json": cases, "predictions.json": predictions, "spider.t2sql.yaml": suite}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content), "utf-8")
    command = [sys.executable, "-m", "pytest", "--t2sql", "-q", "--t2sql-report=report.json"]
    session = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not (folder / "report.json").exists():
        sys.exit(session.stdout + session.stderr)
    return json.loads((folder / "report.json").read_text("utf-8"))["suites"][0]["items"]


def separates(item):
    """Whether the script, in a plain SQLite, gives other rows in any order of the columns."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(item["counterexample"])
        gold, answer = (
            [Counter(row) for row in connection.execute(item[side])]
            for side in ("gold", "predicted")
        )
    if "order by" in item["gold"].lower():
        return gold != answer
    return any(gold.count(row) != answer.count(row) for row in gold + answer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spider", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth question")
    parser.add_argument("--refuted", type=Path, help="write the refuted items, in a seeded order")
    arguments = parser.parse_args()
    spider = arguments.spider.resolve()
    rows = map(json.loads, (spider / "verdicts.jsonl").read_text("utf-8").splitlines())
    rows = [row for row in rows if row["system"] in SYSTEMS and not row["index"] % arguments.every]
    with tempfile.TemporaryDirectory() as folder:
        items = judge(spider, rows, Path(folder))
    refuted = [item for item in items if item["reason"] == "lucky_match"]
    if arguments.refuted:
        in_order = shuffled(refuted, "sample", key=lambda item: item["case"])
        arguments.refuted.write_text(json.dumps(in_order, indent=1), "utf-8")

    shares = []
    for system in SYSTEMS:
        lucky = sum(item["case"].startswith(system) for item in refuted)
        held = sum(i["case"].startswith(system) and i["outcome"] == "correct" for i in items)
        shares.append(lucky / (lucky + held))
        print(f"{system}: {lucky} of {lucky + held} accepted answers refuted ({shares[-1]:.1%})")
    sizes = [sum(table["count"] for table in item["counterexample_rows"]) for item in refuted]
    print(f"rows in a counterexample: median {median(sizes):g}, most {max(sizes)}")
    faulty = [item["case"] for item in refuted if not separates(item)]
    faulty += [item["case"] for item in items if item["outcome"] == "error"]
    print(f"errors, and scripts that do not separate: {', '.join(faulty) or 'none'}")
    return bool(faulty) or min(shares) < TARGET


if __name__ == "__main__":
    sys.exit(main())
