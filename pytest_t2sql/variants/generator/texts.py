"""A suite's model-written texts: from its lock, or else written now, checked and locked."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.errors import OutageError, ParseError
from pytest_t2sql.core.secrets import MASK
from pytest_t2sql.core.text import one_line
from pytest_t2sql.core.threads import in_parallel
from pytest_t2sql.sql.schema import Schema
from pytest_t2sql.variants.codex import Codex
from pytest_t2sql.variants.english import Prose
from pytest_t2sql.variants.generator.model import ATTEMPTS, FLAG, PROMPTS, TEXT, Chat, Model, record
from pytest_t2sql.variants.lock import Lock, LockEntry, entry_of, source_of, variant_of
from pytest_t2sql.variants.mentions import gold_strings
from pytest_t2sql.variants.variant import Skip, Variant

_NUMBER = re.compile(r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty
"""
_SPELLED = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_NOT_ALWAYS_NUMBERS = {"0", "1"}
"""As words, as in "which one", they may come and go."""
_SQL = re.compile(r"```|\bSELECT\b.+\bFROM\b", re.S)
_SPARE_CHARACTERS = 500
_JUDGEMENT = record({"reason": TEXT, "ok": FLAG})
_QUESTION = record({"question": TEXT})
_NAMES_PER_CALL = 30

Attempt = Callable[[Model, Sequence[str]], Variant | Skip]
"""Writes a variant, given the faults of its earlier attempts."""
Fault = Callable[[Model, Variant], str]
"""Why a variant cannot be used, or nothing."""


def exact_fault(old: str, new: str, values: Iterable[str] = ()) -> str:
    """Why `new` cannot mean what `old` does, or nothing. `values` are the gold's strings."""
    if old.strip() and not new.strip():
        return "it is empty"
    if len(new) > 2 * len(old) + _SPARE_CHARACTERS:
        return "it is far too long"
    if MASK in new and MASK not in old:
        return "it holds a secret"
    if _SQL.search(new) and not _SQL.search(old):
        return "it holds SQL"
    for value in [*_quoted(old), *(value.strip("% ") for value in values)]:
        if _holds(old, value) and not _holds(new, value):
            return f"it lost the value {one_line(value, 60)!r}"
    if lost := _numbers(old) - _numbers(new) - _spelled(new):
        return f"it lost the number {min(lost)}"
    if added := _numbers(new) - _numbers(old) - _spelled(old):
        return f"it added the number {min(added)}"
    if invented := [value for value in _quoted(new) if value.lower() not in old.lower()]:
        return f"it added the value {one_line(invented[0], 60)!r}"
    return ""


def is_same(old: str, new: str) -> bool:
    """But for case, spacing and punctuation."""
    return re.findall(r"\w+", old.lower()) == re.findall(r"\w+", new.lower())


def _quoted(text: str) -> list[str]:
    """Also addresses and paths. Backticks quote a name, not a value."""
    found = (each[0] for each in Prose(text).quoted if each[0][0] != "`")
    return [each[1:-1] if each[0] in "\"'“„«‘’" else each.strip(".,;:?!()") for each in found]


def _holds(text: str, value: str) -> bool:
    # Only ASCII ends a word here, since Chinese and Japanese have no spaces.
    return bool(value and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.ASCII))


def _numbers(text: str) -> set[str]:
    written = (found.replace(",", "") for found in _NUMBER.findall(text))
    plain = {each.rstrip("0").rstrip(".") if "." in each else each for each in written}
    return plain | (_spelled(text) - _NOT_ALWAYS_NUMBERS)


def _spelled(text: str) -> set[str]:
    return {_SPELLED[word] for word in re.findall(r"\w+", text.lower()) if word in _SPELLED}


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


def strings_in(golds: Sequence[str], schema: Schema) -> list[str]:
    try:
        return [node.name for node, _ in gold_strings(golds, schema)]
    except ParseError:
        return []


class LockWriter(Protocol):
    """A `LockFile`, which may be in another process."""

    def keep(
        self, case_id: str, slot: str, entry: LockEntry, former_id: str | None
    ) -> LockEntry: ...

    def keep_names(self, group: str, names: Mapping[str, str]) -> dict[str, str]: ...


@dataclass(frozen=True, kw_only=True)
class GeneratedTexts:
    """Processes that want the same text take the same steps, so each call is made once."""

    model: Model
    lock: Lock
    """As it was when the run began."""
    writer: LockWriter
    forget: Callable[[Sequence[Chat]], None]
    """`Calls.forget`."""
    case_ids: Collection[str]
    """Of the whole suite."""
    codex: Callable[[], Codex]
    frozen: str = ""
    """The option that forbids writing, if one was given."""

    def variant(
        self,
        case: Case,
        slot: str,
        source: str,
        schema: Schema,
        attempt: Attempt,
        fault: Fault,
        otherwise: Variant | None = None,
    ) -> Variant | Skip:
        """What the lock has from this source, or else the first sound attempt, or `otherwise`."""
        holder = self.lock.holder(case.id, slot, source)
        if holder is None:
            is_old = slot in self.lock.cases.get(case.id, {})
            with self._writing("an outdated text" if is_old else "no text") as model:
                entry = entry_of(_first_sound(model, attempt, fault))
                entry = replace(entry, source=source, model=model.settings.model)
                entry = self.writer.keep(case.id, slot, entry, None)
        else:
            entry = self.lock.cases[holder][slot]
            if holder != case.id and not self.frozen:
                # Left under its former id, it would be lost to the next case that takes that id.
                former_id = None if holder in self.case_ids else holder
                entry = self.writer.keep(case.id, slot, entry, former_id)
        if otherwise and not entry.is_rejected and not any(entry.asked):
            return otherwise
        return variant_of(entry, schema)

    def reworded(
        self,
        case: Case,
        slot: str,
        draft: Variant,
        schema: Schema,
        aim: str,
        fault: Callable[[str], str] = lambda question: "",
    ) -> Variant | Skip:
        """A draft by rules with its question in the model's words, checked and locked.

        `aim` is a sentence on how it should read, and `fault` the family's own exact check of a new
        question. The draft stands where every attempt fails. List the slot in `lock_entries`.
        """
        old = case.question if draft.question is None else draft.question
        golds = case.golds if draft.golds is None else draft.golds
        evidence = case.evidence if draft.evidence is None else draft.evidence

        def attempt(model: Model, faults: Sequence[str]) -> Variant:
            ask = partial(model.ask, PROMPTS / "reword.jinja", _QUESTION, draw=slot)
            reply = ask(aim=aim, draft=old, evidence=evidence, faults=faults)
            return Variant(change=draft.change, question=reply["question"])

        def check(model: Model, variant: Variant) -> str:
            new = variant.question or ""
            if is_same(case.question, new):
                return "it is the question that the case already asks"
            found = exact_fault(old, new, strings_in(golds, schema)) or fault(new)
            if found or is_same(old, new):
                return found
            return meaning_fault(model, with_hint(old, evidence), with_hint(new, evidence), golds)

        source = source_of(case, old, golds)
        locked = self.variant(case, slot, source, schema, attempt, check, otherwise=draft)
        if isinstance(locked, Skip) or locked is draft:
            return locked
        return replace(draft, question=locked.question or old, written_by=locked.written_by)

    def names(
        self,
        group: str,
        wanted: Sequence[str],
        write: Callable[[Model, Sequence[str]], Mapping[str, str]],
    ) -> dict[str, str]:
        """A new name for each wanted one. `write` is given those that the lock lacks."""
        names = dict(self.lock.names.get(group, {}))
        missing = [name for name in wanted if name not in names]

        def write_from(start: int) -> None:
            with self._writing(f"no new name for {missing[start]!r}") as model:
                written = write(model, missing[start : start + _NAMES_PER_CALL])
                names.update(self.writer.keep_names(group, written))

        starts = range(0, len(missing), _NAMES_PER_CALL)
        in_parallel(write_from, starts, self.model.settings.concurrency)
        return names

    @contextmanager
    def _writing(self, lack: str) -> Iterator[Model]:
        """Its replies are cached until their text is locked, so that an interruption loses none.

        No longer than that: a user who deletes an entry wants another text.
        """
        if self.frozen:
            raise OutageError(
                f"the lock has {lack} for this item, and {self.frozen} forbids writing one."
                " Run once without it, and commit the lock."
            )
        asked: list[Chat] = []
        yield replace(self.model, asked=asked)
        self.forget(asked)


def _first_sound(model: Model, attempt: Attempt, fault: Fault) -> Variant | Skip:
    faults: list[str] = []
    while len(faults) < ATTEMPTS:
        variant = attempt(model, faults)
        if isinstance(variant, Skip) or not (found := fault(model, variant)):
            return variant
        faults.append(found)
    return Skip(
        f"all {ATTEMPTS} texts that the generator wrote failed, the last since {faults[-1]}"
    )
