"""A suite's generator and lock: the service that holds them, and how a worker reaches it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from pytest_t2sql.core.case import Case, Slot
from pytest_t2sql.core.errors import (
    FatalError,
    FileError,
    OutageError,
    Problem,
    SuiteStoppedError,
    T2SQLError,
)
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.settings import Generator
from pytest_t2sql.core.text import count, listing
from pytest_t2sql.core.threads import Once, Pool
from pytest_t2sql.run.coordinator import RunOptions
from pytest_t2sql.run.rpc import Message, RpcClient
from pytest_t2sql.run.schedule import Schedule
from pytest_t2sql.suite.suite import Suite
from pytest_t2sql.variants.codex import codex_path, read_codex
from pytest_t2sql.variants.found import Found, discovery
from pytest_t2sql.variants.generator.model import Calls, Chat, Model
from pytest_t2sql.variants.generator.texts import GeneratedTexts
from pytest_t2sql.variants.lock import Lock, LockEntry, lock_path
from pytest_t2sql.variants.lock_file import LockFile
from pytest_t2sql.variants.registry import built_in
from pytest_t2sql.variants.variant import Variant

PROGRESS_SECONDS = 10
_MOST_LISTED = 5


class SuiteGenerator:
    """One suite's lock, and the calls of its generator."""

    calls: Calls
    exploring_calls: Calls
    """Apart, so that neither their count nor their failure can stop the ordinary items."""

    def __init__(self, opening: OpenLock, options: RunOptions) -> None:
        path, self.settings = options.absolute(opening.path), opening.generator
        self.file = LockFile(lock_path(path))
        self.at_start = self.file.lock
        """Every worker must collect the same items, even one that starts late."""
        self.tasks = itertools.count()
        self.total = self.done = 0
        self.next_progress = time.monotonic()
        if self.settings:
            root = options.cache_folder(opening.cache)
            calls = partial(Calls, seconds=opening.seconds, folder=root and root / "generator")
            try:
                self.calls = calls(self.settings, frozen=options.frozen)
                self.exploring_calls = calls(replace(self.settings, max_calls=None))
            except T2SQLError as error:
                raise FileError([Problem(str(path), None, f"`generator`: {error}")]) from None


class GeneratorService:
    def __init__(
        self,
        options: RunOptions,
        schedules: Mapping[str, Schedule],
        show: Callable[[str, str], None],
    ) -> None:
        """`show` takes a suite's path and a line about its progress."""
        self._options, self.schedules, self._show = options, schedules, show
        self._opening: Once[SuiteGenerator] = Once()
        self.suites: dict[str, SuiteGenerator] = {}

    def open(self, opening: OpenLock) -> Lock:
        make = partial(SuiteGenerator, opening, self._options)
        suite = self.suites[opening.path] = self._opening.get(opening.path, make)
        return suite.at_start

    @contextmanager
    def calling(self, path: str, *, exploring: bool) -> Iterator[Calls]:
        if exploring:
            yield self.suites[path].exploring_calls
            return
        with self.stopping(path) as suite:
            if reason := self.schedules[path].stopped:
                raise FatalError(reason)
            self._show_progress(path, suite)
            yield suite.calls

    @contextmanager
    def stopping(self, path: str) -> Iterator[SuiteGenerator]:
        """A FatalError inside stops the suite."""
        try:
            yield self.suites[path]
        except FatalError as error:
            reason = redact(str(error))
            self.schedules[path].stop(reason)
            raise SuiteStoppedError.because(reason) from None

    def spending(self) -> Iterator[str]:
        """A line for each suite whose generator was called."""
        for path, suite in sorted(self.suites.items()):
            if suite.settings and suite.calls.made:
                made, tokens = count(suite.calls.made, "call"), count(suite.calls.tokens, "token")
                line = f"t2sql: {path}: the generator took {made} and {tokens}."
                if suite.file.lock != suite.at_start:
                    line += f" Review and commit {suite.file.path.name}."
                yield line

    def close(self) -> None:
        for suite in self.suites.values():
            if suite.settings:
                suite.calls.close()
                suite.exploring_calls.close()

    def _show_progress(self, path: str, suite: SuiteGenerator) -> None:
        if suite.done < suite.total and (now := time.monotonic()) >= suite.next_progress:
            suite.next_progress = now + PROGRESS_SECONDS
            ready = f"{suite.done:,} of {count(suite.total, 'variant')} ready"
            self._show(path, f"generating, {ready} after {count(suite.calls.made, 'call')}")


class OpenLock(Message[GeneratorService, Lock]):
    generator: Generator | None
    seconds: float
    cache: str | None

    def serve(self, service: GeneratorService) -> Lock:
        return service.open(self)


class TakeVariant(Message[GeneratorService, int | None]):
    """Gives the number of a variant that nobody is writing yet, or None when there is none."""

    total: int

    def serve(self, service: GeneratorService) -> int | None:
        suite = service.suites[self.path]
        suite.total, task = self.total, next(suite.tasks)
        return task if task < self.total and not service.schedules[self.path].stopped else None


class WroteVariant(Message[GeneratorService, None]):
    def serve(self, service: GeneratorService) -> None:
        service.suites[self.path].done += 1


class SendChat(Message[GeneratorService, dict[str, Any]]):
    exploring: bool
    chat: Chat

    def serve(self, service: GeneratorService) -> dict[str, Any]:
        with service.calling(self.path, exploring=self.exploring) as calls:
            return calls.chat(self.chat)


class Embed(Message[GeneratorService, list[list[float]]]):
    exploring: bool
    texts: list[str]

    def serve(self, service: GeneratorService) -> list[list[float]]:
        with service.calling(self.path, exploring=self.exploring) as calls:
            return calls.embed(self.texts)


class ForgetChats(Message[GeneratorService, None]):
    chats: Sequence[Chat]

    def serve(self, service: GeneratorService) -> None:
        service.suites[self.path].calls.forget(self.chats)


class KeepEntry(Message[GeneratorService, LockEntry]):
    case_id: str
    slot: str
    entry: LockEntry
    former_id: str | None

    def serve(self, service: GeneratorService) -> LockEntry:
        with service.stopping(self.path) as suite:
            return suite.file.keep(self.case_id, self.slot, self.entry, self.former_id)


class KeepNames(Message[GeneratorService, dict[str, str]]):
    group: str
    names: Mapping[str, str]

    def serve(self, service: GeneratorService) -> dict[str, str]:
        with service.stopping(self.path) as suite:
            return suite.file.keep_names(self.group, self.names)


class PinEntry(Message[GeneratorService, str | None]):
    case_id: str
    entry: LockEntry

    def serve(self, service: GeneratorService) -> str | None:
        with service.stopping(self.path) as suite:
            return suite.file.pin(self.case_id, self.entry)


@dataclass(frozen=True)
class RemoteCalls:
    """Stands for one of a SuiteGenerator's two `Calls`."""

    rpc: RpcClient
    path: str
    exploring: bool = False

    def chat(self, chat: Chat) -> dict[str, Any]:
        return dict(self.rpc.call(SendChat(self.path, self.exploring, chat)))

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return self.rpc.call(Embed(self.path, self.exploring, list(texts)))


class GeneratorClient:
    def __init__(
        self, suite: Suite, path: str, cache_dir: str | None, frozen: str, rpc: RpcClient
    ) -> None:
        """Both paths are from pytest's root folder. Raises FileError if the lock is damaged."""
        self._suite, self._path, self._frozen, self._rpc = suite, path, frozen, rpc
        self._lock = rpc.call(OpenLock(path, suite.generator, suite.limits.app_seconds, cache_dir))

    def found(self) -> Found:
        app = self._suite.app
        return Found(self._lock, reads_schema=app is None or app.reads_schema)

    def texts(self) -> GeneratedTexts | None:
        if self._suite.generator is None:
            return None
        return GeneratedTexts(
            model=Model(self._suite.generator, RemoteCalls(self._rpc, self._path)),
            lock=self._lock,
            writer=self,
            forget=lambda chats: self._rpc.call(ForgetChats(self._path, chats)),
            case_ids={case.id for case in self._suite.cases},
            codex=cache(
                partial(read_codex, codex_path(self._suite.path, self._suite.explore.codex))
            ),
            frozen=self._frozen,
        )

    def notes(self) -> list[str]:
        """A case with no `id` gets a new one when its question changes."""
        gone = sorted(
            case_id
            for case_id in self._lock.cases.keys() - {case.id for case in self._suite.cases}
            if any(not entry.is_rejected for entry in self._lock.found(case_id).values())
        )
        if not gone:
            return []
        more = [count(len(gone) - _MOST_LISTED, "other")] if len(gone) > _MOST_LISTED else []
        return [
            "Not replayed, since the suite has no such case: the lock's discoveries for"
            f" {listing(gone[:_MOST_LISTED] + more)}. Rename or delete them in the lock."
        ]

    def write_ahead(self, selected: Sequence[Slot], write: Callable[[Slot], object]) -> None:
        """Have the selected items' variants written, with the other workers, and wait for it."""
        if self._suite.generator is None or self._frozen:
            return
        own = (replace(slot, role=None) for slot in selected if slot.family in built_in())
        slots = list({(slot.case.id, slot.name): slot for slot in own}.values())

        def work(number: int) -> None:
            write(slots[number])
            self._rpc.call(WroteVariant(self._path))

        take = partial(self._rpc.call, TakeVariant(self._path, len(slots)))
        with suppress(OutageError):  # the controller has gone, which each item will report
            Pool(take, work, most=min(len(slots), self._suite.generator.concurrency)).run()

    def pin(self, case: Case, variant: Variant, note: str) -> str | None:
        """Keep a discovery in the lock. Gives its slot, or None if it is there or was rejected."""
        model = self._suite.generator.model if self._suite.generator else ""
        entry = discovery(case, variant, note, self._suite.sources[case.db].schema, model)
        return self._rpc.call(PinEntry(self._path, case.id, entry.storable()))

    def keep(self, case_id: str, slot: str, entry: LockEntry, former_id: str | None) -> LockEntry:
        # Secrets are masked here too: the app may have made some known only in this process.
        return self._rpc.call(KeepEntry(self._path, case_id, slot, entry.storable(), former_id))

    def keep_names(self, group: str, names: Mapping[str, str]) -> dict[str, str]:
        return self._rpc.call(KeepNames(self._path, group, dict(names)))
