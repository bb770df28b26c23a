"""Partial credit: how many of an answer's cells are right, and how many of the gold's it has."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence, Sized
from itertools import count
from typing import Any, Literal, get_args, get_type_hints

from pytest_t2sql.core.errors import T2SQLError, did_you_mean
from pytest_t2sql.core.result import PERFECT, ZERO, Result, Scores
from pytest_t2sql.core.settings import ScoreOptions
from pytest_t2sql.core.text import listing
from pytest_t2sql.scoring import column_pairs
from pytest_t2sql.scoring.column_pairs import Embed, Pairs
from pytest_t2sql.scoring.columns import Table
from pytest_t2sql.scoring.overlap import shared_tokens
from pytest_t2sql.scoring.partial import agreeing_cells
from pytest_t2sql.scoring.rows import unpaired
from pytest_t2sql.scoring.values import Column, rows_of

_CHOICES = {name: get_args(hint) for name, hint in get_type_hints(ScoreOptions).items()}


def cell_scores(
    gold: Result,
    predicted: Result,
    *,
    columns: Literal["auto", "exact", "none", "semantic"] = ScoreOptions.columns,
    cells: Literal["partial", "exact"] = ScoreOptions.cells,
    extra_columns: Literal["penalize", "ignore"] = ScoreOptions.extra_columns,
    embed: Embed | None = None,
) -> Scores:
    """Cell precision (EXP), cell recall (EXR) and their F1. The order of rows does not count.

    `columns` pairs columns by their values (`auto`), their names (`exact`), the vectors that
    `embed` gives for a list of texts (`semantic`), or not at all (`none`). With `cells="exact"`
    only whole rows earn credit. `extra_columns="ignore"` leaves unpaired columns out of EXP.

    >>> cell_scores(Result(["n"], [(1,), (2,)]), Result(["total"], [(1,)])).exr
    0.5
    """
    options = ScoreOptions(columns=columns, cells=cells, extra_columns=extra_columns)
    _check_options(options, embed)
    _check_shape("gold", gold)
    _check_shape("predicted", predicted)
    ours, theirs = Table.of(gold), Table.of(predicted)
    if _are_equal(ours, theirs):
        return PERFECT
    if columns == "none":
        return _without_columns(gold, predicted, options)
    scores = [_score(ours, theirs, pairs, options) for pairs in _ways(ours, theirs, options, embed)]
    return max(scores, key=lambda each: each.f1)


def _are_equal(gold: Table, answer: Table) -> bool:
    if len(gold) != len(answer):
        return False
    ours, theirs = (zip(*table.columns, strict=True) for table in (gold, answer))
    if sum(map(hash, ours)) != sum(map(hash, theirs)):
        return False
    return Counter(rows_of(gold.columns)) == Counter(rows_of(answer.columns))


def _ways(gold: Table, answer: Table, options: ScoreOptions, embed: Embed | None) -> list[Pairs]:
    """The ways to pair columns that are worth scoring."""
    if options.columns == "exact":
        return [column_pairs.by_name(gold, answer)]
    if options.columns == "semantic" and embed:
        return [column_pairs.by_meaning(gold, answer, embed)]
    likeliest = column_pairs.by_values(gold, answer)
    in_place = column_pairs.by_position(gold, answer)
    return [likeliest] if likeliest == in_place else [likeliest, in_place]


def _score(gold: Table, answer: Table, pairs: Pairs, options: ScoreOptions) -> Scores:
    if not pairs:
        return ZERO
    ours = [gold.columns[i] for i, _ in pairs]
    theirs = [answer.columns[j] for _, j in pairs]
    missing, extra = unpaired(rows_of(ours), rows_of(theirs))
    matched = (len(gold) - len(missing)) * len(pairs)
    if options.cells == "partial" and missing and extra:
        matched += agreeing_cells(_only(ours, missing), _only(theirs, extra))
    width = len(answer.columns) if options.extra_columns == "penalize" else len(pairs)
    return _ratios(matched, len(answer) * width, len(gold) * len(gold.columns))


def _only(columns: Sequence[Column], places: Sequence[int]) -> list[Column]:
    if len(places) == len(columns[0]):
        return list(columns)
    return [tuple(map(cells.__getitem__, places)) for cells in columns]


def _without_columns(gold: Result, predicted: Result, options: ScoreOptions) -> Scores:
    """A row is the set of its values as text. NULL is not the text 'None'."""
    tokens: dict[Hashable, int] = defaultdict(count().__next__)

    def as_set(row: Sequence[Any]) -> frozenset[int]:
        return frozenset(tokens[None if cell is None else str(cell)] for cell in row)

    ours, theirs = list(map(as_set, gold.rows)), list(map(as_set, predicted.rows))
    missing, extra = unpaired(ours, theirs)
    gold_cells = sum(map(len, ours))
    matched = gold_cells - sum(len(ours[place]) for place in missing)
    if options.cells == "partial":
        matched += shared_tokens([ours[i] for i in missing], [theirs[j] for j in extra])
    return _ratios(matched, sum(map(len, theirs)), gold_cells)


def _ratios(matched: int, predicted: int, gold: int) -> Scores:
    if not gold:
        return Scores(0.0, 1.0, 0.0)
    if not predicted:
        return Scores(1.0, 0.0, 0.0)
    return Scores(matched / predicted, matched / gold, 2 * matched / (predicted + gold))


def _check_options(options: ScoreOptions, embed: Embed | None) -> None:
    for name, choices in _CHOICES.items():
        if (value := getattr(options, name)) not in choices:
            allowed = listing([repr(choice) for choice in choices], "or")
            hint = did_you_mean(str(value), choices)
            raise T2SQLError(f"`{name}` must be {allowed}, not {value!r}.{hint}")
    if options.columns == "semantic" and embed is None:
        raise T2SQLError(
            "`columns: semantic` needs embeddings. Set `generator.embedding_model` in a suite, "
            "or pass `embed=`, a function from a list of texts to a list of vectors."
        )


def _check_shape(side: str, result: Result) -> None:
    for kind in set(map(type, result.rows)):
        if issubclass(kind, str | bytes | Mapping) or not issubclass(kind, Sized):
            raise T2SQLError(
                f"the {side} result has a row of type {kind.__name__}. "
                "Give each row as a tuple or a list, in the order of the columns."
            )
    width = len(result.columns)
    if wrong := set(map(len, result.rows)) - {width}:
        raise T2SQLError(
            f"the {side} result names {width} column(s) but has a row of {min(wrong)}. "
            "Give each row one cell for each column."
        )
