"""Read text files as people save them, and write files so that a kill damages none."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import charset_normalizer

from pytest_t2sql.core.errors import FileError, Problem

_ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "utf_16_be": "UTF-16",
    "utf_32": "UTF-32",
    "cp1252": "Windows-1252",
}
READ_AS = "read as "
_remarks: ContextVar[list[Problem]] = ContextVar("remarks")


@contextmanager
def gathering_remarks() -> Iterator[list[Problem]]:
    """What readers remark on in this block and thread. Outside such a block, nothing is kept."""
    token = _remarks.set([])
    try:
        yield _remarks.get()
    finally:
        _remarks.reset(token)


def remark(path: Path, message: str) -> None:
    """Say of a file that loads how it was read, where its writer may have meant otherwise."""
    gathered, said = _remarks.get([]), Problem(str(path), None, message)
    if said not in gathered:
        gathered.append(said)


def read_text(path: Path, *, max_mb: float = 256, ours: bool = False) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, with any mark and line ending, as plain text.

    A file of `ours` starts with plain words. With only those sampled, valid UTF-8 wins whatever
    follows. A user's file may start with a row of stars, which would mislead so small a sample.
    """
    try:
        if path.stat().st_size > max_mb * 2**20:
            raise _error(path, f"this file is over the limit of {max_mb:g} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise _error(path, f"cannot read this file: {error.strerror}.") from None
    # With its defaults, the library refuses text with many accents, reads some UTF-8 as
    # Windows-1252, and trusts a `charset=` inside the text.
    match = charset_normalizer.from_bytes(
        data,
        steps=1 if ours else 5,
        chunk_size=40 if ours else 512,
        cp_isolation=list(_ENCODINGS),
        threshold=1.0,
        language_threshold=1.0,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise _error(path, "this file is not text in a known encoding. Save it as UTF-8.")
    if match.encoding != "utf_8":
        fix = "If that is wrong, save it as UTF-8 with a byte-order mark."
        remark(path, f"{READ_AS}{_ENCODINGS[match.encoding]}. {fix}")
    return str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, text: str, *, like: Path | None = None, sync: bool = True) -> None:
    """A reader sees the old file or the new one, never a part. It gets the mode of `like`.

    Without `sync` we do not wait for the disk, so a power cut may damage the file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if like:
            shutil.copymode(like, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _error(path: Path, message: str) -> FileError:
    return FileError([Problem(str(path), None, message)])
