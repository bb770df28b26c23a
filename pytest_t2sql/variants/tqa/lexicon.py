"""English words: which exist, how they run together in a name, and their singulars."""

from __future__ import annotations

import gzip
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files

DATA = files("pytest_t2sql.variants.tqa") / "data"
COMMON = 20
"""The rarity up to which a word is in everyday use."""

_LONGEST_WORD = 24
_IRREGULAR = {
    "analyses": "analysis",
    "children": "child",
    "criteria": "criterion",
    "diagnoses": "diagnosis",
    "indices": "index",
    "men": "man",
    "people": "person",
    "women": "woman",
}
_NOT_PLURAL = frozenset({"as", "does", "has", "his", "is", "its", "news", "series", "was", "yes"})


@cache
def rarities() -> Mapping[str, int]:
    """Each lower-case word's rarity, from 10 (the commonest) to 50."""
    lines = gzip.decompress((DATA / "words.txt.gz").read_bytes()).decode("ascii").splitlines()
    found: dict[str, int] = {}
    for line in lines[1:]:  # The first holds the format's version.
        rarity, *words = line.split()
        found.update(dict.fromkeys(words, int(rarity)))
    return found


def is_word(text: str) -> bool:
    return text in rarities()


@lru_cache(maxsize=65536)
def pieces(run: str) -> tuple[str, ...]:
    """Split lower-case letters into as few words as cover most of them, and what lies between.

    >>> pieces("countrylanguage"), pieces("cdcplane")
    (('country', 'language'), ('cdc', 'plane'))
    """
    known = rarities()
    if run in known or len(run) > 4 * _LONGEST_WORD:
        return (run,)
    best: list[tuple[float, tuple[str, ...]]] = [(0.0, ())]
    for end in range(1, len(run) + 1):
        options = []
        for start in range(max(0, end - _LONGEST_WORD), end):
            cost, before = best[start]
            options.append((cost + _cost(run[start:end], known), (*before, run[start:end])))
        best.append(min(options))
    return best[-1][1]


def _cost(piece: str, known: Mapping[str, int]) -> float:
    rarity = known.get(piece)
    # Short and rare words turn up in any run of letters by chance.
    if piece == "id" or (rarity and len(piece) >= (3 if rarity <= COMMON else 4)):
        return 1 + (rarity or 0) / 100
    return 0.8 + 0.5 * len(piece)


@lru_cache(maxsize=65536)
def singular(word: str) -> str:
    """The singular of a lower-case word, or the word itself."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if not word.endswith("s") or word.endswith("ss") or word in _NOT_PLURAL or len(word) < 3:
        return word
    options = [word[:-1]]
    if word.endswith("ies"):
        options.append(f"{word[:-3]}y")
    elif word.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
        options.append(word[:-2])
    elif word.endswith("ves"):
        options.append(f"{word[:-3]}f")
    if known := [option for option in options if is_word(option)]:
        return min(known, key=lambda option: rarities()[option])
    return word if is_word(word) or len(word) < 4 else word[:-1]


def plural(abbreviation: str) -> str:
    """An abbreviation takes the plainest ending, so that it can still be seen in its plural."""
    return abbreviation + ("es" if abbreviation.lower().endswith("s") else "s")
