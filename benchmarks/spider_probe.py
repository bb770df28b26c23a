"""Probe the answers that the standard rule accepts on Spider, through `pytest --t2sql`.

    python benchmarks/spider_probe.py SPIDER_FOLDER [--every N] [--refuted FILE]

The folder holds `dev.json`, `database/` and `verdicts.jsonl`.
"""

import argparse
import json
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

from spider_session import judge, read_predictions

from pytest_t2sql.core.seeds import shuffled

SYSTEMS = ("dail_gpt4", "c3_chatgpt")
TARGET = 0.06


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
    rows = read_predictions(spider)
    rows = [row for row in rows if row["system"] in SYSTEMS and not row["index"] % arguments.every]
    items = judge(spider, rows, {"probe": True})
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
