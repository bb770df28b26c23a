"""Pair the rows and columns of a table of weights so that the total weight is largest."""

from __future__ import annotations

import math
from collections.abc import Sequence


def best_pairs(weights: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """As many (row, column) pairs as the shorter side allows, by the Hungarian method.

    >>> best_pairs([[3, 2], [3, 0]])
    [(0, 1), (1, 0)]
    """
    if not weights or not weights[0]:
        return []
    if len(weights) > len(weights[0]):
        turned = best_pairs(list(zip(*weights, strict=True)))
        return sorted((row, column) for column, row in turned)
    owners: dict[int, int] = {}
    prices = [0.0] * len(weights[0])
    for row in range(len(weights)):
        _seat(row, weights, owners, prices)
    return sorted((row, column) for column, row in owners.items())


def _seat(
    newcomer: int, weights: Sequence[Sequence[float]], owners: dict[int, int], prices: list[float]
) -> None:
    """Give a row a column along the cheapest chain of moves, and keep every row at its best buy."""
    costs = dict.fromkeys(range(len(prices)), math.inf)
    settled: dict[int, float] = {}
    came_from: dict[int, int | None] = {}
    row, base = newcomer, 0.0
    column: int | None = None
    while True:
        for other in costs:
            cost = base + prices[other] - weights[row][other]
            if cost < costs[other]:
                costs[other], came_from[other] = cost, column
        column = min(costs, key=costs.__getitem__)
        reached = settled[column] = costs.pop(column)
        if column not in owners:
            break
        row = owners[column]
        base = reached - prices[column] + weights[row][column]
    for other, cost in settled.items():
        prices[other] += reached - cost
    while column is not None:
        previous = came_from[column]
        owners[column] = newcomer if previous is None else owners[previous]
        column = previous
