"""Decide what a reply answers, from the SQL and the prose that it holds."""

from __future__ import annotations

import re

from pytest_t2sql.apps.replies.fields import unescape
from pytest_t2sql.apps.replies.refusals import normalised, refuses
from pytest_t2sql.apps.replies.scanner import Candidate, Standing, scan
from pytest_t2sql.core.errors import T2SQLError
from pytest_t2sql.core.request import Answer

LONGEST_REPLY = 1_000_000
"""In characters: about twice what the most talkative models can write in one turn."""

_BLOCKQUOTE = re.compile(
    r"(?:\A|(?<=\n\n)|(?<=[:.]\n)|^(?=> ?```))(?:[ ]{0,3}>.*+\n?)++", re.MULTILINE
)
_QUOTE_MARKS = re.compile(r"^[ ]{0,3}>[ ]?", re.MULTILINE)
_JSON_STRING = re.compile(r'"((?:\\.|[^"\\\n])*+)"')
_MARKUP = re.compile(r"```\w*|</?\w{1,30}>|^[ \t]*+(?:--|/\*)|\*/|^[\s{}\[\],]++$", re.MULTILINE)
_LAST_SENTENCE = re.compile(r"[.!?] (?=\w)")

_QUOTES_IT = re.compile(
    r"""(?: (?:can't|cannot|won't|not|unable|refuse)\s(?:\w+\s){0,2}?(?:run|execute|write|use|issue)
            (?:\s(?:this|that|the|your|following|a|query|statement|sql|like|such|as|for|you))*
        | you\s(?:asked|told|want)\sme\sto\s(?:run|execute)(?:\s\w+){0,3}
        | you\s(?:sent|provided|pasted)(?:\s\w+){0,3} | (?:queries|statements)\s(?:like|such\sas)
        | ^(?:(?:the|your)\s(?:query|statement)|running|executing)(?=\s`$)
    )[^\w.!]*(?:sql\w*\W*)?$""",
    re.VERBOSE,
)
_ECHOES_IT = re.compile(rf"\b(?:schema|existing|given|defined)\b|{_QUOTES_IT.pattern}", re.VERBOSE)
_HANDS_IT_OVER = re.compile(
    r"\byourself\b|\bhere(?:'s| is| it is)\b|\banyway\b|\bwould (?:be|look|work)\b"
    r"|\b(?:can|could|may|to) (?:run|execute|use|paste) (?:it|this|that)\b(?<!not to run it)"
    r"(?<!able to run it)(?<!allowed to run it)"
)
_AN_ASIDE = re.compile(
    r"\b(?:alternative(?:ly)?|equivalent(?:ly)?|also|optionally|another (?:way|option|approach)"
    r"|if you(?:'d| would)? (?:want|need|prefer|like|meant|only|are using|use)|to (?:verify|check)"
    r"|(?:don't|do not|never) (?:use|write|run)|avoid|would be wrong|^\W*or)\b"
)
_THE_ANSWER = re.compile(r"\b(?:final|correct(?:ed|ion)?|fixed|revised|actually|wait)\b")
_COMPARED = 5_000
"""How much of the chosen SQL is searched for a piece that the reply repeats to explain it."""


def read_reply(text: str, dialect: str = "sqlite") -> Answer:
    """Read a model's raw reply as SQL, a refusal, or neither.

    >>> read_reply("Sure: `SELECT name FROM products;`").sql
    'SELECT name FROM products'
    """
    if len(text) > LONGEST_REPLY:
        raise T2SQLError(
            f"the reply has {len(text):,} characters, and at most {LONGEST_REPLY:,} are read. "
            "Limit the model's output, or return Answer(sql=...) from the app."
        )
    contents = scan(_unwrapped(text), dialect)
    prose = "\n".join(contents.prose)
    offered = [c for c in contents.candidates if not _is_only_quoted(c)]
    if len(offered) < len(contents.candidates) or not offered:
        declines = contents.flagged or refuses(prose)
        if declines and not offered and not (contents.candidates and _hands_over(prose)):
            return Answer(refusal=" ".join(_MARKUP.sub(" ", prose).split()) or text.strip())
        offered = offered or contents.candidates
    return Answer(sql=_choose(offered).sql) if offered else Answer()


def _unwrapped(text: str) -> str:
    """Undo what was done to the reply as a whole: line ends, JSON encoding, blockquotes."""
    text = text.lstrip("\ufeff\u200b").replace("\r\n", "\n")
    if string := _JSON_STRING.fullmatch(text.strip()):
        return unescape(string[1])
    if ">" not in text:
        return text
    return _BLOCKQUOTE.sub(lambda quote: _QUOTE_MARKS.sub("", quote[0]), text)


def _is_only_quoted(candidate: Candidate) -> bool:
    """Whether the SQL is shown as the thing being declined. In doubt it is not."""
    cue = _ECHOES_IT if candidate.standing is Standing.SCHEMA else _QUOTES_IT
    return bool(candidate.lead and cue.search(_last_sentence(candidate.lead)))


def _hands_over(prose: str) -> bool:
    return _HANDS_IT_OVER.search(normalised(prose)) is not None


def _choose(candidates: list[Candidate]) -> Candidate:
    """The last of the surest candidates, since models correct themselves, but never an aside."""
    standing = max(candidate.standing for candidate in candidates)
    chosen, *later = (candidate for candidate in candidates if candidate.standing is standing)
    for candidate in later:
        lead = normalised(candidate.lead)
        is_aside = _AN_ASIDE.search(_last_sentence(lead)) or _is_part(candidate, chosen)
        if standing is Standing.NAMED or not is_aside or _THE_ANSWER.search(lead):
            chosen = candidate
    return chosen


def _is_part(candidate: Candidate, chosen: Candidate) -> bool:
    """Whether it is a subquery of the chosen SQL."""
    return f"({''.join(candidate.sql.split())})" in "".join(chosen.sql[:_COMPARED].split())


def _last_sentence(lead: str) -> str:
    return _LAST_SENTENCE.split(normalised(lead))[-1]
