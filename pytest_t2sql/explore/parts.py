"""Take a variant that a model wrote apart, so that it can be shrunk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.schema import ColumnNote
from pytest_t2sql.core.text import one_line
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.explore.edits import Edit, edited, edits_between
from pytest_t2sql.explore.shrinking import Change
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.generator.model import Model
from pytest_t2sql.variants.sage.perturbation import Draft
from pytest_t2sql.variants.sage.writing import variant_fault


@dataclass(frozen=True, kw_only=True)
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
        return [*self._edits(), *self._notes()]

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
        fault = variant_fault(self.case, variant, self.context, self.model)
        return Skip(fault) if fault else variant

    def _edits(self) -> Iterator[Part]:
        question = self.variant.question
        for edit in () if question is None else edits_between(self.case.question, question):
            verb, subject = edit.in_words()
            yield Part(verb=verb, subject=subject, edit=edit)

    def _notes(self) -> Iterator[Part]:
        for note in self.variant.notes:
            for kind, one, text in (
                ("description", replace(note, value_notes=None), note.description),
                ("value notes", replace(note, description=None), note.value_notes),
            ):
                if text is not None:
                    subject = f'the {kind} of {note.table}.{note.column} to "{one_line(text)}"'
                    yield Part(verb="changing", subject=subject, note=one)
