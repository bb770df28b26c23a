"""Connections to a server: what each engine's must do, and how they are reused and retried."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, TypeVar

from pytest_t2sql.core.errors import OutageError, QueryError
from pytest_t2sql.core.result import Row
from pytest_t2sql.databases.plans import in_any_order

_PAUSES = (0.0, 0.5)
"""Seconds before each further attempt. The first replaces a connection that went stale."""
_MOST_IDLE = 12
"""In the whole process: a suite may span more databases than a server takes connections."""


class LostConnectionError(OutageError):
    """A failure that another attempt may not meet."""


class Session(ABC):
    """One connection. It raises our errors, never the driver's."""

    @property
    @abstractmethod
    def reusable(self) -> bool:
        """Whether it is open, and as it was before its last statement."""

    @abstractmethod
    def run(self, sql: str, *parameters: Any) -> list[Row]:
        """Run a statement of our own, under no limit."""

    @abstractmethod
    def cancel(self) -> None:
        """From another thread, stop what the server is running for this session."""

    @abstractmethod
    def close(self) -> None: ...

    def run_in_any_order(self, statements: Iterable[str]) -> dict[str, QueryError]:
        return in_any_order(statements, self.run, QueryError)


S = TypeVar("S", bound=Session)
T = TypeVar("T")


def retried(attempt: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return attempt()
        except LostConnectionError:
            time.sleep(pause)
    return attempt()


class Pool(Generic[S]):
    """The sessions of one database."""

    _idle: ClassVar[dict[Any, Pool[Any]]] = {}
    """Every pool's idle sessions, oldest first."""
    _lock: ClassVar = threading.Lock()

    def __init__(self, connect: Callable[[], S]) -> None:
        self._connect = connect
        self._busy: set[S] = set()
        self._closed = False

    def use(self, work: Callable[[S], T]) -> T:
        """Do something that is safe to repeat, again if the connection is lost."""
        return retried(lambda: self._attempt(work))

    def close(self) -> None:
        self._closed = True
        self._close_idle()
        for session in list(self._busy):
            session.cancel()

    def _attempt(self, work: Callable[[S], T]) -> T:
        session = self._take()
        self._busy.add(session)
        try:
            return work(session)
        except LostConnectionError:
            self._close_idle()  # what ended this one has most likely ended them too
            raise
        finally:
            self._busy.discard(session)
            self._give_back(session)

    def _take(self) -> S:
        if self._closed:
            raise OutageError("the database has been closed")
        with self._lock:
            session: S | None = next((s for s, pool in self._idle.items() if pool is self), None)
            self._idle.pop(session, None)
        return session or self._connect()

    def _give_back(self, session: S) -> None:
        with self._lock:
            if self._closed or not session.reusable:
                session.close()
                return
            self._idle[session] = self
            if len(self._idle) > _MOST_IDLE:
                oldest = next(iter(self._idle))
                del self._idle[oldest]
                oldest.close()

    def _close_idle(self) -> None:
        with self._lock:
            for session in [s for s, pool in self._idle.items() if pool is self]:
                del self._idle[session]
                session.close()
