"""SAGE's loop: hypotheses, variants that the Codex guides, and lessons from failures."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.schema import ColumnNote
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.seeds import digest
from pytest_t2sql.core.settings import Generator
from pytest_t2sql.core.text import one_line, printable
from pytest_t2sql.explore.budget import CallBudget
from pytest_t2sql.explore.findings import Discovery
from pytest_t2sql.explore.rules import sage_scopes
from pytest_t2sql.explore.search import Search, Trial
from pytest_t2sql.explore.shrinking import Change, Edit, edited, edits_between
from pytest_t2sql.variants.codex import KINDS, Archetype, Codex
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.generator.model import TEXT, Caller, Chat, Model, one_of, record
from pytest_t2sql.variants.sage.family import variant_fault, write_variant
from pytest_t2sql.variants.sage.perturbation import Draft, Scope
from pytest_t2sql.variants.variant import Skip, Variant

_PROMPTS = Path(__file__).with_name("prompts")
_ARCHETYPE = record({"summary": TEXT, "detail": TEXT, "kind": one_of(KINDS)})
_WIDTH = 400


@dataclass(frozen=True)
class Part(Change):
    edit: Edit | None = None
    note: ColumnNote | None = None
    """With a single text."""


@dataclass(frozen=True)
class Written:
    case: Case
    variant: Variant
    context: Context
    model: Model

    def parts(self) -> list[Part]:
        question = self.variant.question
        edits = () if question is None else edits_between(self.case.question, question)
        parts = [Part(*edit.in_words(), edit=edit) for edit in edits]
        for note in self.variant.notes:
            for kind, one, text in (
                ("description", replace(note, value_notes=None), note.description),
                ("value notes", replace(note, description=None), note.value_notes),
            ):
                if text is not None:
                    subject = f'the {kind} of {note.table}.{note.column} to "{one_line(text)}"'
                    parts.append(Part("changing", subject, note=one))
        return parts

    def build(self, parts: Sequence[Part]) -> Variant | Skip:
        """The variant with only these parts, if the checker passes it."""
        variant = self.variant
        if len(parts) < len(self.parts()):
            draft = Draft(edited(self.case.question, (part.edit for part in parts if part.edit)))
            for note in filter(None, (part.note for part in parts)):
                draft = draft.noted(note)
            if not any(part.edit for part in parts):
                # Each note was passed on its own merits. Half of a rewording was not.
                return replace(variant, question=None, notes=draft.notes)
            variant = replace(variant, question=draft.question, notes=draft.notes)
        fault = variant_fault(self.case, self.context, self.model, variant)
        return Skip(fault) if fault else variant


@dataclass(frozen=True)
class PaidCaller:
    """Takes a generator's chats through the budget. Embeddings cost too little to count."""

    caller: Caller
    settings: Generator
    budget: CallBudget
    _vectors: dict[str, list[float]] = field(default_factory=dict)
    """The whole Codex is embedded for each hypothesis, and `caller` may be far away."""

    def chat(self, chat: Chat) -> dict[str, Any]:
        def get() -> dict[str, Any]:
            self.budget.spend("generator")
            return self.caller.chat(chat)

        url, model = self.settings.base_url, chat.model(self.settings)
        keys = [digest(url, model, prompt, chat.shape, chat.draw) for prompt in chat.wordings]
        return dict(self.budget.once(keys[-1] if keys[-1] in self.budget.earlier else keys[0], get))

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if missing := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(missing, self.caller.embed(missing), strict=True))
        return [self._vectors[text] for text in texts]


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


@dataclass
class _Hypothesis:
    case: Case
    number: int
    """From 0, among those of its case."""
    text: str
    is_open: bool = True


@dataclass(frozen=True)
class Loop:
    search: Search
    model: Model
    save: Callable[[Codex], None]
    """Is given the Codex after each round that changed it."""

    def explore(self, cases: Sequence[Case], codex: Codex) -> None:
        """Raises StopError."""
        search = self.search
        by_case = search.each("hypotheses", search.correct(cases), self._hypotheses)
        hypotheses = [each for own in by_case for each in own or ()]
        for round in range(1, search.options.rounds + 1):
            hypotheses = [each for each in hypotheses if each.is_open]
            lessons = search.each(f"round {round}", hypotheses, partial(self._pursue, round, codex))
            if any(lessons):
                codex = self._merged(codex.plus(filter(None, lessons)))
                self.save(codex)

    def _hypotheses(self, case: Case) -> list[_Hypothesis]:
        """A field for each makes even a small model give as many as it is asked for.

        Blank ones are left out: an endpoint may refuse to embed them.
        """
        if not sage_scopes(self.search.suite, case):
            return []
        count = self.search.options.hypotheses
        shape = record({str(number): TEXT for number in range(1, count + 1)})
        reply = self.model.ask(_PROMPTS / "hypotheses.jinja", shape, count=count, case=case)
        texts = filter(None, (_line(reply[number]) for number in shape["properties"]))
        return [_Hypothesis(case, number, text) for number, text in enumerate(texts)]

    def _pursue(self, round: int, codex: Codex, hypothesis: _Hypothesis) -> Archetype | None:
        """One round of one hypothesis, which ends at its first discovery."""
        search, case = self.search, hypothesis.case
        nearest = codex.nearest(hypothesis.text, search.options.neighbours, self.model.embed)
        guidance = [hypothesis.text, *(each.detail for each in nearest)]
        scopes = sage_scopes(search.suite, case)
        for scope in [scopes[hypothesis.number % len(scopes)]] if round == 1 else scopes:
            if found := search.guarded(partial(self._attempt, round, hypothesis, scope, guidance)):
                hypothesis.is_open = False
                if archetype := abstracted(self.model, case, found):
                    search.findings.archetypes.setdefault(archetype.summary, []).append(found)
                return archetype
        return None

    def _attempt(
        self, round: int, hypothesis: _Hypothesis, scope: Scope, guidance: Sequence[str]
    ) -> Discovery | None:
        search, case = self.search, hypothesis.case
        context = search.context(case)
        turn = (round - 1) * search.options.hypotheses + hypothesis.number
        variant = write_variant(case, scope, context, self.model, guidance=guidance, turn=turn)
        if isinstance(variant, Skip):
            return None
        written = Written(case, variant, context, self.model)
        trial = Trial(case, written.parts(), written.build, f"Hypothesis: {hypothesis.text}")
        found = search.attempt(trial, round=round, scope=scope)
        return found if isinstance(found, Discovery) else None

    def _merged(self, codex: Codex) -> Codex:
        """A group stays as it is where the generator fails to merge it."""
        search = self.search
        threshold = search.options.merge_threshold
        groups = search.guarded(partial(codex.groups, threshold, self.model.embed)) or []
        alike = [group for group in groups if len(group) > 1]
        merges = search.each("merging", alike, partial(merged, self.model))
        replaced = {
            old: new for group, new in zip(alike, merges, strict=True) if new for old in group
        }
        found = search.findings.archetypes
        for old, new in replaced.items():
            if discoveries := found.pop(old.summary, None):
                found.setdefault(new.summary, []).extend(discoveries)
        return Codex(()).plus(replaced.get(each, each) for each in codex.archetypes)
