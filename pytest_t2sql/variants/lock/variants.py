"""Turn a variant into an entry of the lock, and back."""

from __future__ import annotations

from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.schema import ColumnNote, Schema
from pytest_t2sql.core.variant import Skip, Variant
from pytest_t2sql.variants.lock.entries import ColumnText, Entry
from pytest_t2sql.variants.tqa.choices import places_named


def entry_of(variant: Variant | Skip) -> Entry:
    if isinstance(variant, Skip):
        return Entry(skipped=variant.reason)
    columns = {
        f"{note.table}.{note.column}": ColumnText(
            description=note.description, value_notes=note.value_notes, examples=note.examples
        )
        for note in variant.notes
    }
    return Entry(
        change=variant.change,
        question=variant.question,
        evidence=variant.evidence,
        sql=variant.golds,
        renames=dict(sorted(variant.renames.as_dict().items())),
        columns=dict(sorted(columns.items())),
    )


def variant_of(entry: Entry, schema: Schema) -> Variant | Skip:
    if entry.is_rejected:
        said = entry.rejected and entry.rejected.lower() not in ("true", "yes")
        return Skip(f"rejected in the lock: {entry.rejected}" if said else "rejected in the lock")
    if not any(entry.asked):
        return Skip(entry.skipped or "its entry in the lock changes nothing")
    places = {name: places_named(name, schema) for name in (*entry.renames, *entry.columns)}
    for name, found in places.items():
        if len(found) != 1 or (name in entry.columns and not found[0][1]):
            return Skip(f"its entry in the lock names {name}, which the schema does not have")
    new_names = {places[name][0]: new for name, new in entry.renames.items()}
    renames = Renames(
        {table: new for (table, column), new in new_names.items() if not column},
        {place: new for place, new in new_names.items() if place[1]},
    )
    return Variant(
        change=entry.change or "as the lock has it",
        question=entry.question,
        evidence=entry.evidence,
        golds=entry.sql,
        renames=renames,
        shown_renames=renames.as_dict(),
        notes=tuple(ColumnNote(*places[n][0], **vars(text)) for n, text in entry.columns.items()),
        written_by="model" if entry.model else "rules" if entry.source else "user",
    )
