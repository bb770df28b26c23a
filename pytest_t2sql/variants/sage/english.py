"""Which text the rules may touch: English, outside quotation marks."""

from __future__ import annotations

import re
from collections.abc import Callable

from pytest_t2sql.variants.tqa.lexicon import is_word, singular

QUOTED = "\ue000"
"""Stands for a quotation while rules work on the text around it."""

# A quotation that is never closed runs to the end.
_QUOTATION = re.compile(
    rf"""``.*?(?:''|``|\Z) | ["“„«].*?(?:["”“»]|\Z) | `.*?(?:`|\Z)
    | (?<!\w)['‘].*?(?:['’](?!\w)|\Z) | {QUOTED}""",
    re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH_WORDS = """
    the what which who whose when where how many much list show find give return count tell are
    does did with that each every and from by than their there our has average number top most
    please delete update add remove
"""
_FOREIGN_WORDS = """
    der die das und ist sind wie welche viele von mit zeige nach le la les des du est sont quel
    quels quelle quelles combien et pour par el los las del cuál cuáles cuántos cuántas qué que por
    con de os quais qual quantos il di che quanti quali het een zijn hoeveel welke och hur vilka
    og hvor hvilke ile jest yang berapa
"""
_ENGLISH = frozenset(_ENGLISH_WORDS.split())
_FOREIGN = frozenset(_FOREIGN_WORDS.split())
_LAST_LATIN = "\u024f"
_LEAST_SHARE_KNOWN = 0.75


def is_english(text: str) -> bool:
    """Judged by the small words, or by the dictionary where those leave it open.

    Capitalised words don't count: they may be names like The Who.
    """
    found = _WORD.findall(_QUOTATION.sub(" ", text))
    words = [word.lower() for index, word in enumerate(found) if not (index and word.istitle())]
    foreign = sum(word in _FOREIGN or max(word) > _LAST_LATIN for word in words)
    english = sum(word in _ENGLISH for word in words)
    if english != foreign:
        return english > foreign
    known = sum(is_word(singular(word)) for word in words)
    return known > 0 and known >= _LEAST_SHARE_KNOWN * len(words)


def quotations(text: str) -> list[str]:
    return _QUOTATION.findall(text)


def outside_quotations(text: str, change: Callable[[str], str]) -> str:
    """Change a text with its quotations hidden. `change` keeps each QUOTED, in order."""
    hidden = iter(quotations(text))
    return re.sub(QUOTED, lambda _: next(hidden), change(_QUOTATION.sub(QUOTED, text)))
