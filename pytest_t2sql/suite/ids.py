"""Give every case an id that is unique and safe in a pytest node id."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.seeds import digest
from pytest_t2sql.suite.entries import Place
from pytest_t2sql.suite.problems import Problems

RESERVED = "gate"
_MAX_LENGTH = 200
_SLUG_LENGTH = 50
_UNSAFE = re.compile(r"[\[\]]|::|^:|:$")
_WORD = re.compile(r"[a-z0-9]+")


def why_unsafe(name: str) -> str:
    """What to change for a name to be part of a node id, or nothing."""
    if _UNSAFE.search(name):
        return (
            "Leave out brackets, `::` and a colon at either end, which pytest reads in a test id."
        )
    if not name.isprintable() or not 0 < len(name) <= _MAX_LENGTH:
        return f"Use 1 to {_MAX_LENGTH} printable characters, on one line."
    return ""


def with_ids(cases: Sequence[Case], may_repeat: set[int], problems: Problems) -> list[Case]:
    """Fill in the empty ids. The cases at the positions in `may_repeat` get a suffix if needed."""
    taken: dict[str, Case] = {}
    for position, case in enumerate(cases):
        if not case.id:
            continue
        if case.id not in taken:
            taken[case.id] = case
        elif position not in may_repeat:
            first = taken[case.id]
            where = (
                f"line {first.line}" if first.file == case.file else f"{first.file}:{first.line}"
            )
            message = f"duplicate id {case.id!r}: it is already used at {where}. Change one."
            problems.add(Place(Path(case.file), case.line), message)
    defaults = _default_ids(cases, {RESERVED, *taken})
    used = set(taken)
    copies: Counter[str] = Counter()
    named = []
    for position, case in enumerate(cases):
        if taken.get(case.id) is case:
            named.append(case)
            continue
        name = stem = case.id or defaults[position]
        while name in used:
            copies[stem] += 1
            name = f"{stem}-{copies[stem] + 1}"
        used.add(name)
        named.append(replace(case, id=name))
    return named


def _default_ids(cases: Sequence[Case], taken: set[str]) -> dict[int, str]:
    """Cases that share a slug all get a digest, so that none of them depends on their order."""
    slugs = {at: _slug(case.question) for at, case in enumerate(cases) if not case.id}
    uses = Counter(slugs.values())
    asked = Counter((cases[at].db, cases[at].question) for at in slugs)
    for at, slug in slugs.items():
        if uses[slug] > 1 or slug in taken:
            case = cases[at]
            same = (case.evidence, case.golds) if asked[case.db, case.question] > 1 else ()
            slugs[at] = f"{slug}-{digest(case.db, case.question, *same)[:8]}"
    return slugs


def _slug(question: str) -> str:
    """The question's words. Where some are lost, a digest stands for them."""
    folded = unicodedata.normalize("NFKD", question.casefold())
    slug = "-".join(_WORD.findall(re.sub("['\u2019\u0300-\u036f]", "", folded)))
    lost = not folded.isascii() and any(c.isalnum() and not c.isascii() for c in folded)
    if slug and len(slug) <= _SLUG_LENGTH and not lost:
        return slug
    if len(slug) > _SLUG_LENGTH:
        slug = slug[: _SLUG_LENGTH - 8].rpartition("-")[0]
    return f"{slug or 'case'}-{digest(folded.split())[:8]}"
