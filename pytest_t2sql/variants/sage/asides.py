"""Sentences of context that ask for nothing, and that no app could take to be about the data."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.names import words
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.sage.english import quotations
from pytest_t2sql.variants.tqa.lexicon import pieces, singular


@dataclass(frozen=True)
class Aside:
    name: str
    sentence: str
    follows: bool = False
    """Whether it comes after the question."""


# None names a time, a place, an amount or a format, which an app could fairly take as a condition.
_ASIDES = (
    Aside("slides", "I am putting some slides together and got stuck on one of them."),
    Aside("disagreement", "We had a disagreement about this and would like to settle it."),
    Aside("spreadsheet", "My old spreadsheet no longer opens, so I am asking here."),
    Aside("newcomer", "I am still learning my way around this database."),
    Aside("passed on", "Somebody asked me this and I did not want to guess."),
    Aside("by hand", "I tried to work it out by hand and gave up.", follows=True),
    Aside("no hurry", "There is no hurry, I am just curious.", follows=True),
    Aside("notes", "I had this written down somewhere, but I lost my notes.", follows=True),
)
_SPARES = (Aside("bother", "Sorry to bother you."), Aside("hello", "Hello again."))
"""For a schema so large that it has a word of each of the others."""

_ENDING = re.compile(r"(?<=...)(?:ing|ed|er|e)$")
_DOUBLED = re.compile(r"(?<=(.))\1$")
_STEM_LENGTH = 5


def asides(case: Case, context: Context) -> list[Aside]:
    """Those that share no stem with a name in the schema or a value in the gold."""
    names = context.once(("sage", "stems"), lambda: _stems_of_names(context.schema))
    values = _stems(word for gold in case.golds for word in words(" ".join(quotations(gold))))
    ends_a_sentence = case.question.rstrip().endswith((".", "?", "!"))

    def fits(aside: Aside) -> bool:
        own = _stems(words(aside.sentence))
        return not (own & names or own & values) and (ends_a_sentence or not aside.follows)

    return list(filter(fits, _ASIDES)) or list(filter(fits, _SPARES))


def _stems_of_names(schema: Schema) -> set[str]:
    """The `is` of `is_open` names nothing, so the shortest words are left out."""
    names = {table.name for table in schema.tables}
    names |= {column.name for table in schema.tables for column in table.columns}
    runs = {run.lower() for name in names for run in words(name)}
    return _stems(word for run in runs for word in (run, *pieces(run)) if len(word) > 2)


def _stems(found: Iterable[str]) -> set[str]:
    """Rough, since a stem too many only costs a choice of sentence.

    >>> sorted(_stems(["opens", "Opened", "putting", "put", "tried", "try"]))
    ['open', 'put', 'tri']
    """
    bare = (_ENDING.sub("", singular(word.lower())) for word in found)
    return {_DOUBLED.sub("", word).replace("y", "i")[:_STEM_LENGTH] for word in bare}
