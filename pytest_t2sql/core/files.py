"""Read text files as people save them, and write files so that a kill damages none."""

from __future__ import annotations

import codecs
import os
import uuid
from pathlib import Path

from pytest_t2sql.core.errors import FileError, Problem

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, max_mb: float = 256) -> str:
    """Read UTF-8, UTF-16 or Windows-1252, with any mark and line ending, as plain text."""
    try:
        if path.stat().st_size > max_mb * 2**20:
            raise _error(path, f"this file is over the limit of {max_mb:g} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise _error(path, f"cannot read this file: {error.strerror}.") from None
    try:
        text = _decode(data)
    except UnicodeError:
        raise _error(path, "this file is not text in a known encoding. Save it as UTF-8.") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    head = data[:200]
    if head.count(0) > len(head) // 4:
        return data.decode("utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252")


def _error(path: Path, message: str) -> FileError:
    return FileError([Problem(str(path), None, message)])
