"""How often `{max_drop: 0, confidence: 0.95}` is red, for an unchanged app and for a worse one.

    python benchmarks/baseline_simulation.py [--runs 1000]

A case has five items. In each run the app grasps the case or not, with a chance that is the case's
own; each item then follows the case 19 times in 20. So answers are noisy, and fail together.
"""

import argparse
import math
import random
import sys

from pytest_t2sql.core.settings import Threshold
from pytest_t2sql.core.verdict import Verdict
from pytest_t2sql.scoring.baseline import line_up
from pytest_t2sql.scoring.gates import judge_gate
from pytest_t2sql.scoring.metrics import METRICS

ITEMS = ("original", "tqa-LO", "tqa-OL", "jqe-1", "sage-query-1")
GRASP = {0.99: 0.75, 0.5: 0.10, 0.01: 0.15}
"""The chance that the app grasps a case, and the share of cases that have it."""
SLIP = 0.05
THRESHOLD = Threshold(metric="ex", max_drop=0, confidence=0.95)


def share_of_red_runs(cases, drop, runs):
    """The worse app has lost a random part of the cases, which costs it `drop` of EX on average."""
    rng = random.Random(f"{cases} {drop}")
    verdicts = [[_wrong_and_right(f"c{n}", item) for item in ITEMS] for n in range(cases)]
    lost = drop / (sum(chance * share for chance, share in GRASP.items()) * (1 - 2 * SLIP))

    def run(chances):
        grasped = (rng.random() < chance for chance in chances)
        return [
            item[right != (rng.random() < SLIP)]
            for case, right in zip(verdicts, grasped, strict=True)
            for item in case
        ]

    red = 0
    for _ in range(runs):
        chances = rng.choices(list(GRASP), list(GRASP.values()), k=cases)
        before, after = run(chances), run([each * (rng.random() >= lost) for each in chances])
        ex = sum(verdict.is_right for verdict in after) / len(after)
        red += (
            judge_gate(THRESHOLD, METRICS["ex"], ex, line_up(before, after), ()).status == "failed"
        )
    return red / runs


def margin(share, runs):
    """Two standard errors."""
    return 2 * math.sqrt(share * (1 - share) / runs)


def _wrong_and_right(case, item):
    place = {"id": f"{case}::{item}", "case": case, "variant": item, "family": item.split("-")[0]}
    return Verdict(outcome="wrong", **place), Verdict(outcome="correct", **place)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    too_often = False
    for cases in (50, 200, 1000):
        unchanged, worse = (share_of_red_runs(cases, drop, runs) for drop in (0, 0.05))
        too_often |= unchanged > 0.05 + margin(0.05, runs)
        print(
            f"{cases:>5} cases: unchanged {unchanged:.1%} (+-{margin(unchanged, runs):.1%}) red,"
            f" 5 points worse {worse:.1%} (+-{margin(worse, runs):.1%}) red",
            flush=True,
        )
    return too_often


if __name__ == "__main__":
    sys.exit(main())
