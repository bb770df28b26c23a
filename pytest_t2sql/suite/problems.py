"""Gather everything that is wrong with a suite, to report it at once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_t2sql.core import secrets
from pytest_t2sql.core.errors import FileError, Problem, T2SQLError
from pytest_t2sql.core.text import printable
from pytest_t2sql.suite.entries import Entry, Key, Place

MOST = 100


class TooManyProblemsError(Exception):
    """Ends a load early: nobody reads on, and each did-you-mean costs time."""


class Problems:
    def __init__(self) -> None:
        self.count = 0
        """How many were added, repeats too. A step has failed if it made this grow."""
        self._found: dict[Problem, None] = {}
        self._secrets: set[str] = set()
        self._unknown: set[tuple[Key, ...]] = set()

    def add(self, where: Entry | Place, message: str) -> None:
        if isinstance(where, Entry):
            if where.path in self._unknown:
                return
            where = where.place
        self._keep(Problem(str(where.file), where.line, message))

    def add_unknown(self, entry: Entry, message: str) -> None:
        """Report a value that cannot be known, and from then on nothing more about it."""
        self.add(entry.place, message)
        self._unknown.add(entry.path)

    def has_unknown(self, entry: Entry) -> bool:
        """Whether this entry is or holds a value that cannot be known."""
        depth = len(entry.path)
        return depth > 0 and any(path[:depth] == entry.path for path in self._unknown)

    @contextmanager
    def caught(self, entry: Entry) -> Iterator[None]:
        """Report an error of another layer as a problem of this entry, and go on."""
        try:
            yield
        except FileError as error:
            for problem in error.problems:
                if problem.file:
                    self._keep(problem)
                else:
                    self.add(entry, f"{entry.label}: {problem.message}")
        except T2SQLError as error:
            self.add(entry, f"{entry.label}: {error}")
        except OSError as error:
            self.add(entry, f"{entry.label}: cannot read {entry.shown}: {error.strerror}.")

    def hide(self, secret: str) -> None:
        """Keep a value out of all output, and out of these problems however short it is."""
        if secret:
            secrets.register(secret)
            self._secrets.add(secret)

    def error(self) -> FileError:
        """The problems by file, in the order of their lines."""
        files = list(dict.fromkeys(problem.file for problem in self._found))
        found = sorted(self._found, key=lambda p: (files.index(p.file), p.line or 0))
        if len(found) == MOST:
            message = f"stopped after {MOST} problems. There may be more."
            found.append(Problem(found[-1].file, None, message))
        return FileError(Problem(self._safe(p.file), p.line, self._safe(p.message)) for p in found)

    def _keep(self, problem: Problem) -> None:
        self.count += 1
        self._found[problem] = None
        if len(self._found) == MOST:
            raise TooManyProblemsError

    def _safe(self, text: str) -> str:
        text = secrets.redact(text)
        for secret in self._secrets:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", secrets.MASK, text)
        return printable(text)
