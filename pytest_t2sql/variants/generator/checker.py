"""Confirm that what a model wrote keeps its meaning, and try again where it does not."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from pytest_t2sql.core.errors import ParseError
from pytest_t2sql.core.sql import parse
from pytest_t2sql.core.text import one_line
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.generator.model import PROMPTS, Model
from pytest_t2sql.variants.generator.shapes import FLAG, TEXT, record

ATTEMPTS = 3
_JUDGEMENT = record({"reason": TEXT, "ok": FLAG})


def first_sound(
    write: Callable[[Sequence[str]], Variant | Skip], fault: Callable[[Variant], str]
) -> Variant | Skip:
    """`write` is told the faults of its earlier attempts."""
    faults: list[str] = []
    while len(faults) < ATTEMPTS:
        variant = write(faults)
        if isinstance(variant, Skip) or not (found := fault(variant)):
            return variant
        faults.append(found)
    return Skip(
        f"all {ATTEMPTS} texts that the generator wrote failed, the last since {faults[-1]}"
    )


def meaning_fault(model: Model, old: str, new: str, golds: Sequence[str]) -> str:
    """Why the checker takes the new question to ask for something else, or nothing."""
    return objection(model, "check_question", old=old, new=new, golds=golds)


def objection(model: Model, prompt: str, **variables: object) -> str:
    reply = model.ask(
        PROMPTS / f"{prompt}.jinja", _JUDGEMENT, checking=True, draw=None, **variables
    )
    return "" if reply["ok"] else f"the checker objects: {one_line(reply['reason']) or 'no reason'}"


def with_hint(question: str, evidence: str) -> str:
    return f"{question} ({evidence})" if evidence else question


def strings_in(golds: Sequence[str], dialect: str) -> list[str]:
    try:
        nodes = [node for gold in golds for tree in parse(gold, dialect) for node in tree.walk()]
    except ParseError:
        return []
    return [node.name for node in nodes if isinstance(node, exp.Literal) and node.is_string]
