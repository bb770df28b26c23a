"""The fields of JSON in a reply.

They are read one by one, because models also write Python's quotes, trailing commas, raw line
breaks and objects that never close.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Literal

from pytest_t2sql.core.names import words

KEY = r"""(?:"[\w -]{1,40}"|'[\w -]{1,40}')[ ]?:\s{0,40}+(?=["'\[{tfnTFN])"""

_STRING = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*+)(\1)?""", re.S)
_BEFORE_ITEM = re.compile(r"""[\[,]\s*+(?=["'])""")
_FLAG = re.compile(r"true|false", re.I)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})++|\\["\\/nrt]|\\'""")

Role = Literal["sql", "answer", "remark", "refusal", "permission", "status", "ignored"]
_ROLES: tuple[tuple[Role, str], ...] = (
    ("ignored", "question input prompt draft previous original wrong alternative alternatives"),
    ("remark", "reasoning thought thoughts thinking explanation analysis plan steps note notes"),
    ("refusal", "refusal refused refuse denied declined rejected blocked"),
    ("permission", "allowed authorized authorised permitted answerable can"),
    ("status", "status action type decision"),
    ("sql", "sql"),
    ("remark", "reason error comment description"),
)
_DECLINED = re.compile(
    r"(?:access.|permission.)?denied|refus(?:e|ed|al)|deny|declined?|forbidden|unanswerable", re.I
)


@dataclass(frozen=True)
class Field:
    role: Role
    text: str
    """Empty unless the value is text, or a list of texts, that was not cut off."""
    refuses: bool
    end: int


def read_field(text: str, key: str, start: int) -> Field:
    """Read the value at `start`, which follows a match of KEY."""
    named = {word.lower() for word in words(key)}
    roles = [role for role, names in _ROLES if not named.isdisjoint(names.split())]
    role: Role = roles[0] if roles else "answer"
    if flag := _FLAG.match(text, start):
        refuses = role == ("refusal" if flag[0].lower() == "true" else "permission")
        return Field(role, "", refuses, flag.end())
    value, end = _texts(text, start)
    if role == "refusal":
        return Field(role, value, value.lower() not in ("", "no", "none", "false", "n/a"), end)
    return Field(role, value, role == "status" and bool(_DECLINED.fullmatch(value)), end)


def unescape(body: str) -> str:
    """The text that a JSON or Python string stands for. An unknown escape stays as it is."""
    return _ESCAPE.sub(
        lambda found: "'" if found[0] == r"\'" else json.loads(f'"{found[0]}"'), body
    )


def _texts(text: str, start: int) -> tuple[str, int]:
    if string := _STRING.match(text, start):
        return unescape(string[2]) if string[3] else "", string.end()
    items = []
    while before := _BEFORE_ITEM.match(text, start):
        item, start = _texts(text, before.end())
        items.append(item)
    return "\n".join(items), start
