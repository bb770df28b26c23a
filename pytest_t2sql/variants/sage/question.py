"""The perturbations of the query scope: rewordings, and context that asks for nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.names import words
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.sage.columns import unused_tables
from pytest_t2sql.variants.sage.english import is_english
from pytest_t2sql.variants.sage.perturbation import Draft, Perturbation
from pytest_t2sql.variants.sage.rewordings import REWORDINGS, Rewording

# None names a time, a place, an amount or a format, which an app could fairly take as a condition.
_BEFORE = {
    "slides": "I am putting some slides together and got stuck on one of them.",
    "disagreement": "We had a disagreement about this and would like to settle it.",
    "spreadsheet": "My old spreadsheet no longer opens, so I am asking here.",
    "newcomer": "I am still learning my way around this database.",
    "passed on": "Somebody asked me this and I did not want to guess.",
}
_AFTER = {
    "by hand": "I tried to work it out by hand and gave up.",
    "no hurry": "There is no hurry, I am just curious.",
    "notes": "I had this written down somewhere, but I lost my notes.",
}
_OTHER_TABLE = "I was reading about the {} table earlier, but this is a separate question."
_LONGEST_QUESTION = 2_000
"""A longer one is a document, whose sentences the rules cannot tell apart."""


def question_perturbations(case: Case, context: Context) -> Iterator[Perturbation]:
    if not is_english(case.question):
        return
    if len(case.question) <= _LONGEST_QUESTION:
        yield from _rewordings(case)
    for name, sentence in _BEFORE.items():
        yield Perturbation("context", name, partial(_prepend, sentence))
    if case.question.rstrip().endswith((".", "?", "!")):
        for name, sentence in _AFTER.items():
            yield Perturbation("context", name, partial(_append, sentence))
    asked = _plain(case.question)
    for table in unused_tables(case, context):
        # To call a table beside the point would mislead, if the question seems to be about it.
        if not any(f" {word.lower()[:4]}" in asked for word in words(table.name)):
            sentence = _OTHER_TABLE.format(table.name)
            yield Perturbation("context", "other table", partial(_prepend, sentence))
            return


def _rewordings(case: Case) -> Iterator[Perturbation]:
    gold = _plain(" ".join(case.golds))
    fixed = gold + _plain(case.evidence)
    question = case.question.strip()
    for rule in REWORDINGS:
        matches = [found[0] for found in re.finditer(rule.pattern, question)]
        if not matches or (rule.gold_has and f" {rule.gold_has} " not in gold):
            continue
        # A phrase that the gold or the evidence spells out is a name, a value or a defined term.
        if rule.kind == "phrase" and any(_plain(match) in fixed for match in matches):
            continue
        if rule.applied_to(question) != question:
            yield Perturbation(rule.kind, rule.name, partial(_reword, rule))


def _plain(text: str) -> str:
    return f" {' '.join(words(text)).lower()} "


def _reword(rule: Rewording, draft: Draft) -> Draft:
    question = rule.applied_to(draft.question.strip())
    return draft if question == draft.question.strip() else replace(draft, question=question)


def _prepend(sentence: str, draft: Draft) -> Draft:
    return replace(draft, question=f"{sentence} {draft.question.lstrip()}")


def _append(sentence: str, draft: Draft) -> Draft:
    return replace(draft, question=f"{draft.question.rstrip()} {sentence}")
