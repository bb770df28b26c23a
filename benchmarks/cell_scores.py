"""Time partial-cell scoring as results grow longer and wider: python benchmarks/cell_scores.py"""

import random
import time

from pytest_t2sql import Result, cell_scores

SIZES = [(10_000, 5), (100_000, 5), (10_000, 30)]


def results(rows, width, values, wrong):
    """Random rows, and the same rows shuffled, with `wrong` cells of each drawn anew."""
    rng = random.Random(0)
    gold = [rng.choices(range(values), k=width) for _ in range(rows)]
    answer = [list(row) for row in rng.sample(gold, rows)]
    for row in answer:
        for column in rng.sample(range(width), min(wrong, width)):
            row[column] = (row[column] + rng.randrange(1, values)) % values
    names = [f"c{i}" for i in range(width)]
    return Result(names, gold), Result(names, answer)


def seconds(rows, width, values, wrong):
    gold, answer = results(rows, width, values, wrong)
    start = time.process_time()
    cell_scores(gold, answer)
    return time.process_time() - start


def main():
    for title, values, wrong in [
        ("one cell off", 10**6, 1),
        ("unrelated", 10**6, 30),
        ("two cells off, ten values", 10, 2),
    ]:
        for rows, width in SIZES:
            taken = seconds(rows, width, values, wrong)
            print(f"{title}: {rows:,} x {width}: {taken:.2f} s", flush=True)


if __name__ == "__main__":
    main()
