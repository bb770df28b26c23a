"""Describe what an app raised."""

from __future__ import annotations

import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.text import one_line

_OURS = (str(Path(__file__).parent.parent / "_")[:-1], "<frozen ")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MOST_FRAMES = 6
_LONGEST_CHAIN = 10


def cause(error: BaseException) -> str:
    """The error's type and message on one line."""
    try:
        # Before it is shortened, which could leave half of a key.
        message = one_line(redact(str(error)), 400)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The innermost frames of the app's code, or of any library if the app is installed."""
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [frame for frame in frames if not frame.filename.startswith(_OURS)]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    return (own or frames)[-_MOST_FRAMES:]


def short_traceback(error: BaseException) -> str:
    return redact("".join(traceback.format_list(own_frames(error))).rstrip())


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    for _ in range(_LONGEST_CHAIN):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
