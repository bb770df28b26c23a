"""Spare the garbage collector work that cannot free anything."""

from __future__ import annotations

import atexit
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_keeping = threading.Event()


@contextmanager
def long_lived() -> Iterator[None]:
    """For making what lasts the whole run, such as modules. It joins the oldest generation."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if not _keeping.is_set():
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def keep_until_the_end() -> None:
    """No collection scans what exists now, or is long-lived later.

    That hides it from `gc.get_referrers`, on which other people's tests may rely: Hypothesis does.
    """
    _keeping.set()
    gc.freeze()


def collect_for_the_last_time() -> None:
    """pytest would scan what is left again, and again."""
    gc.collect()
    gc.freeze()


def end_run() -> None:
    """A process that goes on can free it all. One that exits need not look at it."""
    _keeping.clear()
    gc.unfreeze()
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
