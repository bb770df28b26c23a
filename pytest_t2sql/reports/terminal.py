"""The summary that ends a run in the terminal."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tabulate import tabulate

from pytest_t2sql.core.text import count, one_line, printable
from pytest_t2sql.reports import tables
from pytest_t2sql.reports.misses import explain, labelled, worth_reading
from pytest_t2sql.reports.results import SuiteResult
from pytest_t2sql.scoring.baseline import Pair

Style = Literal["bold", "green", "red", "yellow"]
_STATUS_STYLES: dict[str, Style] = {"passed": "green", "failed": "red", "skipped": "yellow"}
_MISSES = 3
_FLIPS = 10
_INDENT = "\N{NO-BREAK SPACE}"
"""tabulate strips plain spaces from a cell."""


class Line(NamedTuple):
    text: str = ""
    style: Style | None = None


def title(suite: SuiteResult) -> str:
    sample = f" (a SAMPLE: {suite.sample.cases} of {suite.sample.of} cases)" if suite.sample else ""
    return printable(f"t2sql: {suite.path}{sample}")


def summary(suite: SuiteResult, *, width: int, verbose: bool = False) -> Iterator[Line]:
    for table in (tables.families(suite), tables.roles(suite)):
        if table.rows:
            yield from map(Line, _laid_out(table))
            yield Line()
    for text in (*tables.summary_lines(suite), *suite.notes, *_skips(suite, verbose)):
        yield Line(_wrapped(text, width))
    yield Line()
    yield from _gates(suite, width)
    yield from _flips(suite, verbose)
    yield from _misses(suite, verbose)


def _laid_out(table: tables.Table, words: int = 0) -> list[str]:
    """The first column and the last `words` columns are text; the others are numbers."""
    rows = [[printable(row[0]).replace("  ", _INDENT * 2), *row[1:]] for row in table.rows]
    aligns = ["left", *["right"] * (len(table.headers) - 1 - words), *["left"] * words]
    text = tabulate(rows, table.headers, disable_numparse=True, colalign=aligns)
    return text.replace(_INDENT, " ").splitlines()


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(
        printable(text),
        width,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )


def _skips(suite: SuiteResult, verbose: bool) -> list[str]:
    reasons = Counter((v.family, v.reason) for v in suite.verdicts if v.outcome == "skipped")
    return [
        f"Skipped {times} in {family}: {reason}"
        for (family, reason), times in reasons.most_common(None if verbose else 0)
    ]


def _gates(suite: SuiteResult, width: int) -> Iterator[Line]:
    lines = _laid_out(tables.gates(suite), words=2)
    yield from map(Line, lines[:2])
    for gate, line in zip(suite.gates, lines[2:], strict=True):
        yield Line(line, _STATUS_STYLES[gate.status])
    names: dict[tuple[str, bool], list[str]] = {}
    for gate in suite.gates:
        if gate.message:
            names.setdefault((gate.message, gate.status == "failed"), []).append(gate.name)
    for (message, failed), gates in names.items():
        subject = "All gates" if len(gates) == len(suite.gates) > 1 else ", ".join(gates)
        yield Line(_wrapped(f"{subject}: {message}", width), "red" if failed else "yellow")


def _flips(suite: SuiteResult, verbose: bool) -> Iterator[Line]:
    if suite.changes is None:
        return
    flips: tuple[tuple[str, Style, list[Pair]], ...] = (
        ("Broke", "red", suite.changes.broke),
        ("Fixed", "green", suite.changes.fixed),
    )
    for heading, style, pairs in flips:
        if pairs:
            yield Line()
            yield Line(f"{heading} since the baseline:", "bold")
        shown = pairs if verbose else pairs[:_FLIPS]
        for before, after in shown:
            yield Line(printable(f"{after.id}: {before.outcome} -> {after.outcome}"), style)
            for label, verdict in (("before", before), ("after", after)):
                yield Line(labelled(label, one_line(verdict.predicted or verdict.reply, 300)))
        if len(shown) < len(pairs):
            yield Line(f"... and {len(pairs) - len(shown)} more; -v lists them all")


def _misses(suite: SuiteResult, verbose: bool) -> Iterator[Line]:
    chosen = worth_reading(suite, _MISSES * 5 if verbose else _MISSES)
    total = len({v.id for v in suite.verdicts if v.is_miss or v.outcome in ("error", "invalid")})
    if total == len(chosen) and all(verdict.id in suite.failed for verdict in chosen):
        return  # pytest has just printed each of them
    yield Line()
    rest = "; -rx lists the others" if total > max(len(chosen), len(suite.failed)) else ""
    yield Line(f"Most worth reading, {len(chosen)} of {count(total, 'item')} missed{rest}:", "bold")
    for verdict in chosen:
        headline, _, body = explain(verdict, suite.rerun_path).partition("\n")
        yield Line()
        yield Line(printable(verdict.id), "bold")
        yield Line(f"  {headline}", "red" if verdict.id in suite.failed else "yellow")
        yield Line(body)
