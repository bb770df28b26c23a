"""Suites, cases and items as pytest's nodes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_t2sql.core.case import Slot
from pytest_t2sql.core.errors import FileError, Problem, T2SQLError
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.text import printable
from pytest_t2sql.core.verdict import Verdict
from pytest_t2sql.session.fixture import FIXTURE, AppFixture
from pytest_t2sql.session.outcomes import conclude
from pytest_t2sql.session.suite_run import SuiteRun

if TYPE_CHECKING:
    from pytest_t2sql.session.collection import Collection


def _ask() -> None:
    """Stands for an item's test function, whose arguments name the fixtures that it needs."""


def _ask_fixture(t2sql_app: object) -> None:
    """The same, for a suite whose app is the fixture."""


class SuiteFile(pytest.Module):
    """A Module, so that fixtures with that scope last as long as a suite does."""

    def __init__(self, *, collection: Collection, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.collection = collection

    def _getobj(self) -> ModuleType:
        module = ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        return module

    def collect(self) -> Iterator[CaseGroup]:
        try:
            self.run = self.collection.open(self)
            self._refuse_shared_ids()
            self.function = _ask if self.run.suite.app else _ask_fixture
            # Working out an item's fixtures is slow, and the answer is the same for all of them.
            model = pytest.Function.from_parent(self, name="item", callobj=self.function)
            self.fixtureinfo = model._fixtureinfo
            if self.run.suite.app is None:
                self.run.fixture = self.collection.watch(self._fixture())
        except FileError as error:
            start = f"{self.config.invocation_params.dir}{os.sep}"
            lines = (str(problem).removeprefix(start) for problem in error.problems)
            raise self.CollectError(printable(redact("\n".join(lines)))) from None
        for case_id, slots in self.run.slots.items():
            yield CaseGroup.from_parent(self, name=case_id, suite=self, slots=slots)

    def _refuse_shared_ids(self) -> None:
        for slots in self.run.slots.values():
            if len({slot.name for slot in slots}) < len(slots):
                name = Counter(slot.name for slot in slots).most_common(1)[0][0]
                message = f"two items of a case are named {name!r}. Rename the role or the variant."
                raise FileError([Problem(str(self.path), None, message)])

    def _fixture(self) -> AppFixture:
        definitions = self.fixtureinfo.name2fixturedefs.get(FIXTURE)
        if not definitions:
            message = (
                "this suite has no app. Add `app: module:function`, or define a"
                f" `{FIXTURE}` fixture in a conftest.py."
            )
        elif definitions[-1].params is not None:
            message = f"the `{FIXTURE}` fixture has params. Give each app a suite of its own."
        else:
            return AppFixture(definitions[-1])
        raise FileError([Problem(str(self.path), 1, message)])


class CaseGroup(pytest.Collector):
    def __init__(self, *, suite: SuiteFile, slots: Sequence[Slot], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._suite = suite
        self._slots = slots

    def collect(self) -> Iterator[SlotItem]:
        suite = self._suite
        for slot in self._slots:
            item = SlotItem.from_parent(
                self, name=slot.name, callobj=suite.function, fixtureinfo=suite.fixtureinfo
            )
            item.run, item.slot = suite.run, slot
            for name in ("t2sql", f"t2sql_{'rbac' if slot.role else slot.family}"):
                item.add_marker(suite.collection.marker(name))
            yield item


class SlotItem(pytest.Function):
    run: SuiteRun
    slot: Slot
    verdicts: list[Verdict] | None = None

    def runtest(self) -> None:
        # A rerun plugin gets the first verdict again: asking until it is right would be no test.
        if self.verdicts is None:
            function: Callable[..., Any] | None = self.funcargs.get(FIXTURE)  # type: ignore[assignment]
            self.verdicts = self.run.verdicts(self.slot, function if self.run.fixture else None)
        conclude(self.verdicts, self.run)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:  # type: ignore[override]
        """A traceback through pytest would cost a hundred times the miss, and say nothing."""
        if isinstance(excinfo.value, pytest.fail.Exception) and self.verdicts is not None:
            return str(excinfo.value)
        if isinstance(excinfo.value, T2SQLError):
            return printable(redact(str(excinfo.value)))
        return super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        case = self.slot.case
        line = case.line if case.line and Path(case.file).name == self.path.name else 1
        return self.path, line - 1, printable(self.slot.id)
