"""Pay for each call once, and for no more than the budget."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Literal

from pytest_t2sql.core.once import Once
from pytest_t2sql.core.text import count

Payee = Literal["app", "generator"]


class StopError(Exception):
    """No more calls may be made. It is no T2SQLError, so nothing takes it for a call's failure."""


class Ledger:
    """Safe to use from several threads."""

    def __init__(
        self, budget: int, earlier: Mapping[str, Any], record: Callable[[str, Any], None]
    ) -> None:
        """`earlier` is what an unfinished search gave to its `record`."""
        self.earlier = earlier
        self.record = record
        self.calls: Counter[Payee] = Counter()
        self.resumed = 0
        """The calls that the earlier search had paid for."""
        self.stopped: str | None = None
        self.is_fatal = False
        self._budget = budget
        self._values: Once[Any] = Once()
        self._lock = threading.Lock()

    def once(self, key: str, get: Callable[[], Any]) -> Any:
        """A JSON value. `get` calls `spend` before it pays, and raises if it fails."""

        def first_time() -> Any:
            if key in self.earlier:
                with self._lock:
                    self.resumed += 1
                return self.earlier[key]
            value = get()
            self.record(key, value)
            return value

        return self._values.get(key, first_time)

    def spend(self, payee: Payee) -> None:
        with self._lock:
            if self.calls.total() == self._budget:
                self.stop(f"it made the {count(self._budget, 'call')} that explore.calls allows")
            if self.stopped:
                raise StopError
            self.calls[payee] += 1

    def stop(self, reason: str, *, fatal: bool = False) -> None:
        if self.stopped is None:
            self.stopped, self.is_fatal = reason, fatal
