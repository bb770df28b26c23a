"""Check the benchmark rules against the official verdicts, through `pytest --t2sql`.

    python benchmarks/spider_verdicts.py SPIDER_FOLDER

The folder holds `dev.json`, `database/` and `verdicts.jsonl`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

RULES = {
    "spider_keep_distinct": {"rule": "spider"},
    "spider_default": {"rule": "spider", "keep_distinct": False},
    "bird_set": {"rule": "bird"},
}
TARGET = 0.998


def judge(spider, rows, compare, folder):
    """Whether each prediction is correct, by a real session with one case for each."""
    questions = json.loads((spider / "dev.json").read_text("utf-8"))
    cases = [
        {
            "id": f"p{number}",
            "db": row["db_id"],
            "question": questions[row["index"]]["question"],
            "sql": row["gold"],
        }
        for number, row in enumerate(rows)
    ]
    suite = {
        "database": f"{spider.as_posix()}/database/${{db}}/${{db}}.sqlite",
        "include": ["cases.json"],
        "app": {"predictions": "predictions.json"},
        "compare": compare,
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
    items = json.loads((folder / "report.json").read_text("utf-8"))["suites"][0]["items"]
    outcomes = {item["case"]: item["outcome"] for item in items}
    return [outcomes[case["id"]] == "correct" for case in cases]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spider", type=Path)
    spider = parser.parse_args().spider.resolve()
    rows = list(map(json.loads, (spider / "verdicts.jsonl").read_text("utf-8").splitlines()))
    asked = Counter(row["system"] for row in rows)
    agreements = []
    for name, compare in RULES.items():
        with tempfile.TemporaryDirectory() as folder:
            verdicts = list(zip(rows, judge(spider, rows, compare, Path(folder)), strict=True))
        different = [row for row, correct in verdicts if correct != row[name]]
        agreements.append(1 - len(different) / len(rows))
        print(f"{name}: {len(rows) - len(different):,} of {len(rows):,} agree")
        for system, right in Counter(row["system"] for row, correct in verdicts if correct).items():
            print(f"  {system}: EX {right / asked[system]:.1%}")
        for row in different:
            print(f"  differs: {row['system']} {row['index']}: {row['predicted'][:200]}")
    return min(agreements) < TARGET


if __name__ == "__main__":
    sys.exit(main())
