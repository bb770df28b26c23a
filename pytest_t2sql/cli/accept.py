"""Add the answers that a report calls wrong to their cases' golds."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_t2sql.cli.suites import open_suite, tell
from pytest_t2sql.core.case import Case, Slot
from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.result import Result, finds_nothing
from pytest_t2sql.core.secrets import MASK
from pytest_t2sql.core.text import printable
from pytest_t2sql.core.verdict import Verdict
from pytest_t2sql.files.validation import unknown
from pytest_t2sql.judge.execution import blaming_the_gold
from pytest_t2sql.judge.verdicts import fingerprint
from pytest_t2sql.reports.json_report import Baseline, read_run
from pytest_t2sql.run.runner import Runner
from pytest_t2sql.sql.parse import writes
from pytest_t2sql.suite.editing import Change, save, with_golds
from pytest_t2sql.suite.load import load_cases
from pytest_t2sql.suite.suite import Suite
from pytest_t2sql.variants.items import Item


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if any item was not accepted."
    parser.add_argument("report", type=Path, metavar="REPORT", help="a JSON report")
    parser.add_argument("items", nargs="+", metavar="ITEM", help="such as open-orders::original")


def run(arguments: argparse.Namespace) -> int:
    report = read_run(arguments.report)
    named = [_item_named(name, report) for name in dict.fromkeys(arguments.items)]
    refused = 0
    for path in dict.fromkeys(path for path, _ in named):
        with open_suite(_suite_file(path, arguments.report)) as suite:
            checker = Checker(suite, report[path].verdicts)
            for verdict in (verdict for own, verdict in named if own == path):
                try:
                    case = checker.case_of(verdict)
                    saved = save(suite.path, case, checker.accepting(verdict, case))
                    print(printable(f"Accepted {verdict.id} in {saved.path}."))
                except T2SQLError as error:
                    refused += 1
                    tell([f"t2sql: {verdict.id} was not accepted: {error}"])
    return 1 if refused else 0


def _item_named(name: str, report: Baseline) -> tuple[str, Verdict]:
    """By its whole id, by that without the suite, or by its case. Of its repeats, a miss."""
    every = [(path, v) for path, suite in report.items() for v in suite.verdicts]
    spellings = (name, f"{name}::original")
    found = [(p, v) for p, v in every if v.id in spellings or f"{p}::{v.id}" in spellings]
    if not found:
        raise T2SQLError(unknown("item", name, [verdict.id for _, verdict in every]))
    if len({path for path, _ in found}) > 1:
        raise T2SQLError(f"several suites have {name!r}. Write {found[0][0]}::{name}.")
    return min(found, key=lambda each: (not each[1].is_violation, not each[1].is_miss))


def _suite_file(path: str, report: Path) -> Path:
    """A report names it from pytest's root folder."""
    here = Path.cwd()
    for root in (here, *here.parents, *report.absolute().parents):
        if (root / path).is_file():
            return root / path
    raise T2SQLError(f"there is no {path} here. Run this in the folder where pytest ran.")


class Checker:
    """Checks what a review wants to write against the suite as it was when the review began."""

    def __init__(self, suite: Suite, verdicts: Sequence[Verdict]) -> None:
        self._suite, self._runner = suite, Runner(suite)
        self._turns = {(turn.id, turn.turn): turn for turn in suite.turns}
        self._originals = [v for v in verdicts if v.variant == "original" and v.fingerprint]

    def case_of(self, verdict: Verdict) -> Case:
        """As its file has it now. Raises T2SQLError if it is not the one that the report judged."""
        for then in (each for each in self._originals if each.case == verdict.case):
            turn = self._turns.get((then.case, then.turn))
            if turn is None or fingerprint(self._item(turn)) != then.fingerprint:
                raise T2SQLError("its case has changed since the report. Run the suite again.")
        if (case := load_cases(self._suite.path).get(verdict.case)) is None:
            raise T2SQLError("its case is no longer in the suite.")
        return case

    def accepting(self, verdict: Verdict, case: Case) -> Change:
        if verdict.is_violation:
            raise T2SQLError("a violation cannot be accepted. Fix the app, or widen the role.")
        if verdict.variant != "original":
            raise T2SQLError("only an original's answer can become a gold. Veto an unfair variant.")
        golds = case.turns[(verdict.turn or 1) - 1].golds
        if verdict.is_right and not case.reviewed:
            return with_golds(case, verdict.turn, golds, review=True)
        sql = (verdict.predicted or "").strip()
        if not (verdict.outcome == "wrong" and sql and golds) or verdict.reason == "misreported":
            raise T2SQLError("it is no wrong SQL beside a gold, so there is nothing to add.")
        if not verdict.detail:
            raise T2SQLError("the report has its values left out. Run without --t2sql-no-rows.")
        source = self._suite.sources[case.db]
        role, dialect = source.roles.get(verdict.role or ""), source.schema.dialect
        if writes(sql, dialect) != writes(golds[0], dialect):
            raise T2SQLError("only one of it and the gold changes rows.")
        own = {str(value) for value in role.params.values()} if role else set()
        if MASK in sql or (role and role.rows) or own & set(re.findall(r"[\w.@-]+", sql)):
            raise T2SQLError(
                "its SQL may hold a secret or one role's own values. Add it by hand, with `:name`"
                " in their place."
            )
        self.check(case, verdict.turn, sql)
        return with_golds(case, verdict.turn, list(dict.fromkeys([*golds, sql])), review=False)

    def check(self, case: Case, turn: int | None, sql: str) -> None:
        """Raises T2SQLError unless the SQL would make a gold that can tell right from wrong."""
        result = self.result(case, turn, sql)
        if result is not None and finds_nothing(result):
            raise T2SQLError("its SQL finds no rows, so as a gold it would pass any empty answer.")

    def result(self, case: Case, turn: int | None, sql: str) -> Result | None:
        """The rows that the case's role gets. None for a write, which is only tried on a copy."""
        item = self._item(replace(self._turns[case.id, turn], golds=(sql,)))
        with blaming_the_gold():
            is_write = writes(sql, item.database.dialect)
            return None if is_write else item.database.query(item.golds[0])

    def _item(self, turn: Case) -> Item:
        item = self._runner.prepare(Slot(turn, "original", "original"))
        if isinstance(item, Verdict):
            raise T2SQLError(item.reason)
        return item
