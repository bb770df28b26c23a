"""The perturbations of the query scope: rewordings, and context that asks for nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.names import words
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.sage.asides import Aside, asides
from pytest_t2sql.variants.sage.english import is_english
from pytest_t2sql.variants.sage.perturbation import Draft, Perturbation
from pytest_t2sql.variants.sage.rewordings import REWORDINGS, Rewording

_LONGEST_QUESTION = 2_000
"""A longer one is a document, whose sentences the rules cannot tell apart."""


def question_perturbations(case: Case, context: Context) -> Iterator[Perturbation]:
    if not is_english(case.question):
        return
    if len(case.question) <= _LONGEST_QUESTION:
        yield from _rewordings(case)
    for aside in asides(case, context):
        yield Perturbation("context", aside.name, partial(_add, aside))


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


def _add(aside: Aside, draft: Draft) -> Draft:
    if aside.follows:
        return replace(draft, question=f"{draft.question.rstrip()} {aside.sentence}")
    return replace(draft, question=f"{aside.sentence} {draft.question.lstrip()}")
