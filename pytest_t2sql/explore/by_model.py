"""SAGE's loop: hypotheses, variants that the Codex guides, and lessons from failures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.variant import Skip
from pytest_t2sql.explore import reasoning
from pytest_t2sql.explore.findings import Discovery
from pytest_t2sql.explore.parts import Written
from pytest_t2sql.explore.rules import sage_scopes
from pytest_t2sql.explore.search import Search, Trial
from pytest_t2sql.variants.codex import Archetype, Codex
from pytest_t2sql.variants.generator.model import Model
from pytest_t2sql.variants.sage.options import Scope
from pytest_t2sql.variants.sage.writing import write_variant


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
        if not sage_scopes(self.search.suite, case):
            return []
        texts = reasoning.hypotheses(self.model, case, self.search.options.hypotheses)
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
                if archetype := reasoning.abstracted(self.model, case, found):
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
        merges = search.each("merging", alike, partial(reasoning.merged, self.model))
        replaced = {
            old: new for group, new in zip(alike, merges, strict=True) if new for old in group
        }
        found = search.findings.archetypes
        for old, new in replaced.items():
            if discoveries := found.pop(old.summary, None):
                found.setdefault(new.summary, []).extend(discoveries)
        return Codex(()).plus(replaced.get(each, each) for each in codex.archetypes)
