"""Find rows that, added to a suite's own data, would kill a survivor."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.result import Row
from pytest_t2sql.core.schema import Table
from pytest_t2sql.explore.audit.flaws import faults, reached
from pytest_t2sql.explore.audit.grafting import grafts
from pytest_t2sql.explore.audit.inserts import Inserts
from pytest_t2sql.explore.audit.mutants import Mutant, fate_on
from pytest_t2sql.explore.audit.weight import at_the_extremes, with_real_bounds
from pytest_t2sql.scoring.counterexamples.facts import select_all
from pytest_t2sql.scoring.counterexamples.reach import Reach
from pytest_t2sql.scoring.counterexamples.search import find_counterexample
from pytest_t2sql.scoring.counterexamples.space import Rows
from pytest_t2sql.suite.suite import Source

_SEARCHES = 6
"""Rows that tell two queries apart by themselves may be drowned out by the real ones."""


class Remedies:
    """Offers rows for one database. No two offers take the same key, so all can be applied."""

    def __init__(self, source: Source, seed: int) -> None:
        self._source, self._seed = source, seed
        self._inserts = Inserts(source.database)
        self._real: dict[str, list[Row]] = {}
        self._offered: dict[str, list[Row]] = {}
        self._scripts: dict[str, list[str]] = {}
        """By a case's id."""

    def find(self, mutant: Mutant) -> str | None:
        """INSERT statements that have been seen to apply and to kill, on a copy.

        An earlier offer for the same case is repeated where it will do. Raises OutageError if the
        database cannot be copied.
        """
        earlier = self._scripts.setdefault(mutant.case.id, [])
        if script := next((script for script in earlier if self._kills(script, mutant)), None):
            return script
        with suppress(QueryError):  # a table is past the suite's limits
            for rows in self._candidates(mutant):
                if self._kills(script := self._inserts.write(rows), mutant):
                    for key, added in rows.items():
                        self._offered.setdefault(key, []).extend(added)
                    earlier.append(script)
                    return script
        return None

    def _candidates(self, mutant: Mutant) -> Iterator[Rows]:
        schema = self._source.schema
        read = Reach.of([mutant.gold], schema).columns
        for wanted in self._counterexamples(mutant):
            real = {
                table.key: self._rows(table) for table in filter(None, map(schema.table, wanted))
            }
            fitted = list(grafts(wanted, schema, real=real, reserved=self._offered))
            yield from fitted
            for rows in fitted:
                yield from at_the_extremes(rows, read, schema, real)

    def _counterexamples(self, mutant: Mutant) -> Iterator[Rows]:
        database, queries = self._source.database, (mutant.gold, mutant.sql)
        bounded = tuple(with_real_bounds(sql, database) for sql in queries)
        for gold, other in dict.fromkeys([bounded, queries]):
            for search in range(_SEARCHES):
                found = find_counterexample(
                    gold,
                    other,
                    database=database,
                    schema=self._source.schema,
                    options=mutant.case.compare,
                    seed=self._seed + search,
                )
                if found is None:
                    break
                yield found.rows

    def _kills(self, script: str, mutant: Mutant) -> bool:
        """And leaves the case with no flaw that it did not have, such as a tie."""
        source, case = self._source, mutant.case
        read = (t for sql in (*case.golds, mutant.sql) for t in reached(sql, source.schema))
        try:
            rows = {table.key: self._rows(table) for table in read if not table.is_view}
            for key, result in source.database.after_write(script).items():
                rows[key] = list(map(tuple, result.rows))
            with closing(source.database.copy_filled(rows)) as copy:
                if fate_on(copy, mutant.sql, case) != "killed":
                    return False
                after = faults(mutant.gold, case, replace(source, database=copy))
        except QueryError:  # the rows break a constraint
            return False
        return set(after) <= set(faults(mutant.gold, case, source))

    def _rows(self, table: Table) -> list[Row]:
        if table.key not in self._real:
            database = self._source.database
            result = database.query(select_all(table, database.dialect))
            self._real[table.key] = list(map(tuple, result.rows))
        return self._real[table.key]
