"""SQL pasted from a page has no-break and invisible spaces, which engines take for letters."""

from __future__ import annotations

import re

_INVISIBLE = "\u200b\u2060\ufeff"
_ODD_SPACE = re.compile(f"[\xa0\u2000-\u200a\u202f\u205f\u3000{_INVISIBLE}]")
# A bracket straight after a name is a subscript or an array, and any other is a quoted name.
_KEPT_OR_ODD_SPACE = re.compile(
    r"""('[^']*'|"[^"]*"|`[^`]*`|(?<![\w\])])\[[^\[\]]*\]|--[^\n]*|/\*.*?(?:\*/|\Z))|"""
    + _ODD_SPACE.pattern,
    re.DOTALL,
)


def with_plain_spaces(sql: str) -> str:
    """The SQL as it looks. Strings, quoted names and comments stay as they are."""
    if not _ODD_SPACE.search(sql):
        return sql
    return _KEPT_OR_ODD_SPACE.sub(lambda found: found[1] or _as_seen(found[0]), sql)


def _as_seen(space: str) -> str:
    return "" if space in _INVISIBLE else " "
