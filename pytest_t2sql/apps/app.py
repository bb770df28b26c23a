"""The one interface that every kind of app gives."""

from __future__ import annotations

from abc import ABC, abstractmethod

from pytest_t2sql.core.request import Request


class App(ABC):
    """The system under test. It may be asked from several threads."""

    reads_schema: bool = True
    default_concurrency: int = 1
    is_saved: bool = False
    """Its answers exist already: asking is no call, and works under replay."""
    keeps_deadline: bool = False
    """It holds itself to `limits.app_seconds`."""

    @abstractmethod
    def answer(self, request: Request) -> object:
        """A raw reply, an Answer, a model's Completion, or an awaitable of one of those.

        A failure that needs no traceback is an OutageError.
        """

    def identity(self, request: Request) -> object | None:
        """A JSON value of all that decides the answer beside the request; None to cache nothing."""
        return None

    def close(self) -> None:  # noqa: B027 - most apps hold nothing
        """Release connections."""
