"""Split a rewritten text into the edits that it is made of."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from pytest_t2sql.core.text import one_line

_TOKEN = re.compile(r"\s*(?:\w+(?:['’.,-]\w+)*|\S)")
_APART = 2
"""Edits with fewer unchanged words between them are one phrase, and make no sense alone."""
_WIDTH = 120


@dataclass(frozen=True)
class Edit:
    start: int
    old: str
    new: str

    def in_words(self) -> tuple[str, str]:
        """A verb and its subject."""
        old, new = one_line(self.old, _WIDTH), one_line(self.new, _WIDTH)
        if not old:
            return "adding", f'"{new}"'
        return ("writing", f'"{new}" for "{old}"') if new else ("dropping", f'"{old}"')


def edits_between(old: str, new: str) -> list[Edit]:
    before, after = _tokens(old), _tokens(new)
    matcher = SequenceMatcher(None, [*map(str.strip, before)], [*map(str.strip, after)], False)
    spans: list[tuple[int, int, int, int]] = []
    for tag, first, last, new_first, new_last in matcher.get_opcodes():
        if tag == "equal":
            continue
        if spans and first - spans[-1][1] < _APART:
            first, _, new_first, _ = spans.pop()
        spans.append((first, last, new_first, new_last))
    return [
        Edit(len("".join(before[:a])), "".join(before[a:b]), "".join(after[c:d]))
        for a, b, c, d in spans
    ]


def edited(text: str, edits: Iterable[Edit]) -> str:
    text = f" {text.strip()}"
    for edit in sorted(edits, key=lambda each: -each.start):
        text = text[: edit.start] + edit.new + text[edit.start + len(edit.old) :]
    return text.strip()


def _tokens(text: str) -> list[str]:
    """Each with the space before it. The first gets one too, in case words are put in front."""
    return _TOKEN.findall(f" {text.strip()}")
