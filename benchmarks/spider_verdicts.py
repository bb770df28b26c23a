"""Check the benchmark rules against the official verdicts, through `pytest --t2sql`.

    python benchmarks/spider_verdicts.py SPIDER_FOLDER

The folder holds `dev.json`, `database/` and `verdicts.jsonl`.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from spider_session import judge, read_predictions

RULES = {
    "spider_keep_distinct": {"rule": "spider"},
    "spider_default": {"rule": "spider", "keep_distinct": False},
    "bird_set": {"rule": "bird"},
}
TARGET = 0.998


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spider", type=Path)
    spider = parser.parse_args().spider.resolve()
    rows = read_predictions(spider)
    asked = Counter(row["system"] for row in rows)
    agreements = []
    for name, compare in RULES.items():
        accepted = (item["outcome"] == "correct" for item in judge(spider, rows, compare))
        verdicts = list(zip(rows, accepted, strict=True))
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
