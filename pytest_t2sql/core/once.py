"""A thread-safe memo for things that are costly to build."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from pytest_t2sql.core.errors import T2SQLError

T = TypeVar("T")


class Once(Generic[T]):
    """Builds each key's value once, however many threads ask. Our own errors are kept too."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, T] = {}
        self._errors: dict[Hashable, T2SQLError] = {}

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._errors:
                raise self._errors[key].with_traceback(None)
            with suppress(KeyError):
                return self._values[key]
            try:
                value = self._values[key] = build()
            except T2SQLError as error:
                self._errors[key] = error
                raise
            return value

    def forget(self, key: Hashable) -> None:
        self._values.pop(key, None)
        self._locks.pop(key, None)

    def values(self) -> list[T]:
        return list(self._values.values())
