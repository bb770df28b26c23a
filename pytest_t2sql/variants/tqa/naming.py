"""Turn proposed names, whoever wrote them, into names that a database can take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from sqlglot import Dialect

from pytest_t2sql.core.names import RESERVED
from pytest_t2sql.core.renames import NO_RENAMES, Renames
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.variants.tqa.abbreviations import propose_names
from pytest_t2sql.variants.tqa.choices import chosen_names
from pytest_t2sql.variants.tqa.options import TqaOptions, is_usable_name

_SYSTEM_COLUMNS = ("_rowid_", "cmax", "cmin", "ctid", "oid", "rowid", "tableoid", "xmax", "xmin")
_NUMBER_BYTES = 5


def renames_for(schema: Schema, options: TqaOptions) -> Renames:
    """The rule-written names for a database."""
    proposed = propose_names(schema, options.level)
    return valid_renames(proposed, schema, chosen_names(schema, options))


def valid_renames(proposed: Renames, schema: Schema, chosen: Renames = NO_RENAMES) -> Renames:
    """The proposals, made unique, unreserved and consistent. `chosen` names are taken as they are.

    Columns that share a name get the same new one, the first that was proposed. No new name is
    one that the schema had, so SQL in the old names cannot read other data by accident.
    """
    keywords = Dialect.get_or_raise(schema.dialect).tokenizer_class.KEYWORDS
    reserved = [*RESERVED, *keywords, *_SYSTEM_COLUMNS]
    table_names = _Names([*reserved, *chosen.tables.values(), *(t.name for t in schema.tables)])
    old_columns = (column.name for table in schema.tables for column in table.columns)
    column_names = _Names([*reserved, *chosen.columns.values(), *old_columns])
    tables, columns = {}, {}
    for table in schema.tables:
        new = chosen.tables.get(table.key) or table_names.settle(
            table.name, proposed.table(table), table.namespace
        )
        if new != table.name:
            tables[table.key] = new
        for column in table.columns:
            place = table.key, column.name
            new = chosen.columns.get(place) or column_names.settle(
                column.name, proposed.column(*place), table.key
            )
            if new != column.name:
                columns[place] = new
    return Renames(tables, columns)


class _Names:
    """Hands out new names: one for each old name, whatever its case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.lower() for name in taken}
        self._given: dict[str, str] = {}
        self._seen: set[tuple[str, str]] = set()
        self._numbers: Counter[str] = Counter()

    def settle(self, old: str, proposal: str, owner: str) -> str:
        if proposal.lower() == old.lower() or not is_usable_name(proposal, spare=_NUMBER_BYTES):
            return old
        if (owner, old.lower()) in self._seen:  # Neighbours that differ only in case.
            return self._free(proposal)
        self._seen.add((owner, old.lower()))
        if old.lower() not in self._given:
            self._given[old.lower()] = self._free(proposal)
        given = self._given[old.lower()]
        return proposal if proposal.lower() == given.lower() else given

    def _free(self, proposal: str) -> str:
        name = proposal
        while name.lower() in self._taken:
            self._numbers[proposal.lower()] += 1
            name = f"{proposal}_{self._numbers[proposal.lower()]}"
        self._taken.add(name.lower())
        return name
