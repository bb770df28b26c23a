"""The plugin's part in a process that collects and runs items: a worker, or a serial run."""

from __future__ import annotations

import json
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_t2sql.run.coordinator import SawSuite, relative
from pytest_t2sql.run.rpc import RpcClient
from pytest_t2sql.run.suite_run import SuiteRun
from pytest_t2sql.session.nodes import FIXTURE, OpenSuites, SlotItem, SuiteFile
from pytest_t2sql.session.options import SUFFIXES, runs_tests


class WorkerPlugin:
    def __init__(self, config: pytest.Config, rpc: RpcClient) -> None:
        self._config, self._rpc = config, rpc
        self._suites = OpenSuites(config, rpc)
        self.begun: list[SuiteRun] = []
        # A gate's id, as a FAILED line shows it, stands for the suite that it judges.
        config.args = [re.sub(r"(\.t2sql\.ya?ml)::gate(::.*)?$", r"\1", arg) for arg in config.args]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
        if not file_path.name.endswith(SUFFIXES):
            return None
        # Outside the root folder, pytest's own ids would not tell two suites apart.
        nodeid = relative(file_path, self._config.rootpath)
        return SuiteFile.from_parent(parent, path=file_path, nodeid=nodeid, suites=self._suites)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, SuiteFile):
            self._rpc.call(SawSuite(collector.nodeid))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Explore each suite after its last item. A selection narrows the search, and keeps it."""
        yield
        if not self._config.getoption("t2sql_explore"):
            return
        last: dict[SuiteRun, tuple[int, SuiteFile]] = {}
        cases: dict[SuiteRun, set[str]] = {}
        for position, item in enumerate(items):
            if isinstance(item, SlotItem):
                last[item.run] = position, item.file
                cases.setdefault(item.run, set()).add(item.slot.case.id)
        for position, file in sorted(last.values(), reverse=True):
            items.insert(position + 1, file.explore_item(cases[file.run]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        selected: dict[SuiteRun, list[SlotItem]] = {run: [] for run in self._suites.runs.values()}
        for item in session.items:
            if isinstance(item, SlotItem):
                selected[item.run].append(item)
        # No text is paid for where pytest only lists items, or stops at a collection error.
        goes_on = not session.testsfailed or self._config.getoption("continue_on_collection_errors")
        for run, items in selected.items():
            fixture = self._suites.fixture_of.get(run)
            if run.suite.app or fixture:
                slots = {item.slot.id: item.slot for item in items}
                skipped = {item.slot.id for item in items if _may_not_run(item)}
                own = [slot for slot in slots.values() if slot.id not in skipped]
                per_item = bool(fixture and fixture.is_made_per_item)
                run.begin(
                    own,
                    others=len(slots) - len(own),
                    app_per_item=per_item,
                    has_xfail=any(item.get_closest_marker("xfail") for item in items),
                )
                # One item's turn lasts for all the calls of a conversation, or of an early run.
                for item in (i for i in items if run.plan.early or i.slot.case.turn):
                    item.lift_timeout()
                self.begun.append(run)
                if goes_on and runs_tests(self._config):
                    run.write_ahead(own)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if fixturedef.argname != FIXTURE or fixturedef not in self._suites.fixtures:
            return (yield)
        with pytest.MonkeyPatch.context() as patch:
            wrapped = self._suites.fixtures[fixturedef].noting_its_loop(fixturedef.func)
            patch.setattr(fixturedef, "func", wrapped)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call" and isinstance(item, SlotItem) and item.verdicts is not None:
            # One ASCII string, since xdist cannot send a lone surrogate.
            verdicts = [verdict.to_dict() for verdict in item.verdicts]
            position = item.run.positions[item.slot.id]
            fails = call.excinfo is not None and call.excinfo.type is pytest.fail.Exception
            vars(report)["t2sql"] = json.dumps([item.run.path, position, verdicts, fails])
            if isinstance(report.longrepr, tuple):  # a skip: point at the suite, not at this plugin
                report.longrepr = str(item.path), 1, report.longrepr[2]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        if isinstance(item, SlotItem):
            goes_on = isinstance(nextitem, SlotItem) and nextitem.run is item.run
            if not goes_on or item.session.shouldfail or item.session.shouldstop:
                item.run.pause(wait=True)

    def pytest_keyboard_interrupt(self) -> None:
        for run in self._suites.runs.values():
            run.pause(wait=False)


def _may_not_run(item: pytest.Item) -> bool:
    """Whether a mark may skip it. pytest evaluates a condition in a string only in its turn."""
    return any(
        mark.name == "skip"
        or (mark.name == "skipif" and any(mark.args or [mark.kwargs.get("condition", True)]))
        or (mark.name == "xfail" and not mark.kwargs.get("run", True))
        for mark in item.iter_markers()
    )
