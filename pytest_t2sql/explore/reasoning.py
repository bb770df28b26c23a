"""What exploring asks the generator beside variants: hypotheses, and lessons from failures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.seeds import digest
from pytest_t2sql.core.settings import Generator
from pytest_t2sql.core.text import one_line, printable
from pytest_t2sql.explore.findings import Discovery
from pytest_t2sql.explore.ledger import Ledger
from pytest_t2sql.variants.codex import KINDS, Archetype
from pytest_t2sql.variants.generator.model import Caller, Model
from pytest_t2sql.variants.generator.shapes import TEXT, Shape, one_of, record

_PROMPTS = Path(__file__).with_name("prompts")
_ARCHETYPE = record({"summary": TEXT, "detail": TEXT, "kind": one_of(KINDS)})
_WIDTH = 400


@dataclass(frozen=True)
class PaidCaller:
    """Takes a generator's chats through the ledger. Embeddings cost too little to count."""

    caller: Caller
    settings: Generator
    ledger: Ledger
    _vectors: dict[str, list[float]] = field(default_factory=dict)
    """The whole Codex is embedded for each hypothesis, and `caller` may be far away."""

    def chat(
        self, prompt: str, shape: Shape, checking: bool, cached: bool, draw: object
    ) -> dict[str, Any]:
        def get() -> dict[str, Any]:
            self.ledger.spend("generator")
            return self.caller.chat(prompt, shape, checking, cached, draw)

        model = (checking and self.settings.checker_model) or self.settings.model
        key = digest(self.settings.base_url, model, prompt, shape, draw)
        return dict(self.ledger.once(key, get))

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if missing := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(missing, self.caller.embed(missing), strict=True))
        return [self._vectors[text] for text in texts]


def hypotheses(model: Model, case: Case, count: int) -> list[str]:
    """A field for each makes even a small model give as many as it is asked for.

    Blank ones are left out: an endpoint may refuse to embed them.
    """
    shape = record({str(number): TEXT for number in range(1, count + 1)})
    reply = model.ask(_PROMPTS / "hypotheses.jinja", shape, count=count, case=case)
    return [text for number in shape["properties"] if (text := _line(reply[number]))]


def abstracted(model: Model, case: Case, discovery: Discovery) -> Archetype | None:
    verdict, change = discovery.verdict, discovery.variant.change
    reply = model.ask(
        _PROMPTS / "archetype.jinja",
        _ARCHETYPE,
        kinds=KINDS,
        question=case.question,
        change=change,
        gold=verdict.gold,
        answer=one_line(verdict.predicted or verdict.reply, 5 * _WIDTH),
    )
    return _archetype(reply, example=f"{case.question} Broken by {change}")


def merged(model: Model, group: Sequence[Archetype]) -> Archetype | None:
    reply = model.ask(_PROMPTS / "merge.jinja", _ARCHETYPE, kinds=KINDS, archetypes=group)
    return _archetype(reply, example=next((each.example for each in group if each.example), ""))


def _archetype(reply: Mapping[str, Any], example: str) -> Archetype | None:
    """None where the model left a text blank."""
    summary, detail = _line(reply["summary"]), _line(reply["detail"])
    if not (summary and detail):
        return None
    return Archetype(kind=reply["kind"], summary=summary, detail=detail, example=_line(example))


def _line(text: str) -> str:
    """As it reads back from the Codex's file."""
    return one_line(printable(redact(text)), _WIDTH)
