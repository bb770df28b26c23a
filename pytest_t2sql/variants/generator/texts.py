"""A suite's model-written texts: from its lock, or else written now and locked."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.errors import OutageError
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.llm.threads import in_background
from pytest_t2sql.variants.codex import Codex
from pytest_t2sql.variants.generator.model import Model
from pytest_t2sql.variants.lock.entries import Entry, Lock
from pytest_t2sql.variants.lock.variants import entry_of, variant_of

_NAMES_PER_CALL = 30


class Keeper(Protocol):
    """A `LockFile`, which may be in another process."""

    def keep(self, case_id: str, slot: str, entry: Entry) -> Entry: ...

    def keep_names(self, group: str, names: Mapping[str, str]) -> dict[str, str]: ...


@dataclass(frozen=True, kw_only=True)
class Texts:
    """Processes that want the same text take the same steps, so each call is made once."""

    model: Model
    lock: Lock
    """As it was when the run began."""
    keeper: Keeper
    codex: Callable[[], Codex]
    frozen: str = ""
    """The option that forbids writing, if one was given."""

    def variant(
        self,
        case: Case,
        slot: str,
        source: str,
        schema: Schema,
        write: Callable[[Model], Variant | Skip],
    ) -> Variant | Skip:
        """What the lock has from this source, or else what `write` gives, be it a skip."""
        entry = self.lock.entry(case.id, slot, source)
        if entry is None:
            is_old = slot in self.lock.cases.get(case.id, {})
            written = write(self._writer("an outdated text" if is_old else "no text"))
            entry = replace(entry_of(written), source=source, model=self.model.settings.model)
            entry = self.keeper.keep(case.id, slot, entry)
        return variant_of(entry, schema)

    def names(
        self,
        group: str,
        wanted: Sequence[str],
        write: Callable[[Model, Sequence[str]], Mapping[str, str]],
    ) -> dict[str, str]:
        """A new name for each wanted one. `write` is given those that the lock lacks."""
        names = dict(self.lock.names.get(group, {}))
        if missing := [name for name in wanted if name not in names]:
            model = self._writer(f"no new name for {missing[0]!r}")

            def lane(first: int) -> None:
                for start in starts[first :: model.settings.concurrency]:
                    written = write(model, missing[start : start + _NAMES_PER_CALL])
                    names.update(self.keeper.keep_names(group, written))

            starts = range(0, len(missing), _NAMES_PER_CALL)
            lanes = range(min(len(starts), model.settings.concurrency))
            for thread in [in_background(partial(lane, first)) for first in lanes]:
                thread.result()
        return names

    def _writer(self, lack: str) -> Model:
        if self.frozen:
            raise OutageError(
                f"the lock has {lack} for this item, and {self.frozen} forbids writing one."
                " Run once without it, and commit the lock."
            )
        # Not from the cache: a user who deletes an entry wants another text.
        return replace(self.model, cached=False)
