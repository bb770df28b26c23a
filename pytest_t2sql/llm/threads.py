"""Futures on daemon threads, which unlike an executor's never hold up the exit."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    threading.Thread(target=settle, args=(future, work), daemon=True).start()
    return future


def settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def is_done(future: Future[T], seconds: float) -> bool:
    """Wait for at most this long."""
    return bool(wait([future], min(max(seconds, 0), threading.TIMEOUT_MAX)).done)
