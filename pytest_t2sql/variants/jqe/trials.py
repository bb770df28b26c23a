"""Choose from the real data what a step asks for, try it, and keep it if it makes a fair test."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from sqlglot import exp

from pytest_t2sql.core.case import Case
from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.result import Result, finds_nothing
from pytest_t2sql.core.schema import Table
from pytest_t2sql.core.settings import ScoreOptions
from pytest_t2sql.core.text import one_line
from pytest_t2sql.scoring.compare import compare
from pytest_t2sql.scoring.counterexamples.open_choices import is_unsteady, leaves_a_choice
from pytest_t2sql.scoring.rules import runnable
from pytest_t2sql.sql.lexer import lexer_for
from pytest_t2sql.sql.names import is_sensitive, words
from pytest_t2sql.sql.parameters import filled
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.jqe.anchors import Condition, Filter, NewTable, Step, among, expanded
from pytest_t2sql.variants.jqe.graph import Query, Source, read_query
from pytest_t2sql.variants.jqe.links import Link

_SAMPLE_ROWS = 1000
_SAMPLE_COLUMNS = 12
_VALUES_PER_COLUMN = 3
_MAX_VALUE_LENGTH = 30

_TEXT_OR_NUMBER = re.compile(
    r"$|.*(char|text|string|enum)|u?(tiny|small|medium|big|huge)?int(?!erval)"
    r"|num|dec|real|float|double",
    re.I,
)
_CLEAN = re.compile(r"[^\W_]+(?:(?:[ ./&-]|\. | & )[^\W_]+)*")
_DATE = re.compile(r"\d+[-/.]\d+")
_NOTHING = frozenset({"null", "none", "nan", "n/a", "na", "nil"})
_KEY_WORDS = frozenset({"id", "uid", "uuid", "guid", "key"})
_NAME_WORDS = frozenset({"name", "title"})


@dataclass(frozen=True)
class Sample:
    """Values of a table's rows, by column."""

    facts: Mapping[str, Sequence[Any]]
    keys: Mapping[str, Sequence[Any]]

    @classmethod
    def of(cls, links: Sequence[Link], rows: Sequence[Sequence[Any]]) -> Sample:
        """Read the rows of `sample_query`."""
        table, names = links[0].end, _usable_columns(links)
        values = {name: [row[at] for row in rows] for at, name in enumerate(names, -len(names))}
        keys = {name: values.pop(name) for name in names if _is_key(table, name)}
        return cls(values, keys)


def _usable_columns(links: Sequence[Link]) -> list[str]:
    """The new table's text and number columns, but for private ones and its own keys."""
    table = links[0].end
    own = {name for link in links for name in link.end_columns}
    own.update(table.primary_key if len(table.primary_key) == 1 else ())
    usable = [
        column.name
        for column in table.columns
        if _TEXT_OR_NUMBER.match(column.type) and "[" not in column.type
        if column.name not in own and not is_sensitive(table.name, column.name)
    ]
    return sorted(usable, key=lambda name: _is_key(table, name))[:_SAMPLE_COLUMNS]


def _is_key(table: Table, name: str) -> bool:
    declared = any(name in k.columns for k in table.foreign_keys)
    return declared or any(word.lower() in _KEY_WORDS for word in words(name)[-1:])


def sample_query(query: Query, links: Sequence[Link], place: Sequence[Source]) -> exp.Select:
    """A query for partners of the rows that `place` reads, in an order that never varies."""
    new = NewTable(query, links)
    rows = exp.select(*new.partner_keys(place))
    for clause in ("from_", "where"):
        if part := place[0].select.args.get(clause):
            rows.set(clause, part.copy())
    rows.set("joins", [join.copy() for join in place[0].select.args.get("joins") or ()])
    columns = [*new.keys(), *map(new.column, _usable_columns(links))]
    sample = exp.Select(expressions=columns).from_(new.node(), copy=False)
    sample.where(among(new.keys(), rows), copy=False).limit(_SAMPLE_ROWS, copy=False)
    positions = (exp.Literal.number(position + 1) for position in range(len(columns)))
    sample.set("order", exp.Order(expressions=list(positions)))
    if ctes := query.tree.args.get("with_"):
        sample.set("with_", ctes.copy())
    return sample


def conditions(sample: Sample) -> list[Condition]:
    """Conditions that some of the sampled rows meet and others do not, categories first."""
    columns = sorted(sample.facts.items(), key=lambda column: _unlike_a_category(column[1]))
    return _in_turns(_conditions(name, _known(values)) for name, values in columns)


def key_conditions(sample: Sample) -> list[Condition]:
    """Conditions on other keys, which are all that a table of links has to offer."""
    return _in_turns(_equalities(name, _known(values)) for name, values in sample.keys.items())


def columns_to_show(sample: Sample) -> list[str]:
    """The columns that hold something, names first."""
    filled = [name for name, values in sample.facts.items() if set(values) - {None, ""}]
    return sorted(filled, key=lambda name: _NAME_WORDS.isdisjoint(map(str.lower, words(name))))


def _in_turns(by_column: Iterable[list[Condition]]) -> list[Condition]:
    return [found for turn in zip_longest(*by_column) for found in turn if found]


def _known(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _unlike_a_category(values: Sequence[Any]) -> int:
    if not any(isinstance(value, str) for value in values):
        return 1
    return 0 if len(set(values)) < len(values) else 2


def _conditions(column: str, values: Sequence[Any]) -> list[Condition]:
    numbers = all(type(v) in (int, float, Decimal) and math.isfinite(v) for v in values)
    distinct = sorted(set(values)) if numbers else []
    if len(distinct) < 2 or distinct == [0, 1]:
        return _equalities(column, values)
    # A whole number is the same in every engine, whatever the column's precision.
    middle = math.floor(distinct[len(distinct) // 2])
    if middle <= distinct[0] or abs(middle) >= 10**12:
        return []
    return [Condition(column, ">=", middle), Condition(column, "<", middle)]


def _equalities(column: str, values: Sequence[Any]) -> list[Condition]:
    """On the commonest values that can stand in a sentence, and that have no near twin."""
    counts = Counter(values)
    if len(counts) < 2 or {type(value) for value in counts} not in ({str}, {int}):
        return []
    spellings = Counter(str(value).strip().casefold() for value in counts)
    clean = [v for v in counts if is_clean(str(v)) and spellings[str(v).casefold()] == 1]
    commonest = sorted(clean, key=lambda value: (-counts[value], value))[:_VALUES_PER_COLUMN]
    return [Condition(column, "=", value) for value in commonest]


def is_clean(text: str) -> bool:
    """Whether a stored value can stand in a sentence."""
    if len(text) > _MAX_VALUE_LENGTH or text.casefold() in _NOTHING:
        return False
    return bool(_CLEAN.fullmatch(text)) and not _DATE.match(text)


class NoExpansionError(Exception):
    """Ends the search for a case's expansions. The message is the reason."""


@dataclass(frozen=True)
class Gold:
    sql: str
    query: Query
    result: Result


@dataclass(frozen=True)
class State:
    """A case after some steps."""

    golds: tuple[Gold, ...]
    steps: tuple[Step, ...] = ()
    earlier: tuple[Result, ...] = ()
    """What the golds returned before each step."""

    @property
    def added(self) -> list[str]:
        return [step.table.key for step in self.steps]


class Trials:
    """Runs and compares queries just as the case's items will be judged."""

    def __init__(self, context: Context, case: Case) -> None:
        self._schema = context.schema
        self._dialect = context.schema.dialect
        self._database, self._case = context.database, case
        self._own_schema = context.database.schema
        # Only the verdict matters here, so a miss gets the cheapest scores.
        self._options = replace(case.compare, scores=ScoreOptions(columns="exact", cells="exact"))

    def start(self, golds: Sequence[str]) -> State:
        try:
            return State(tuple(map(self._original, golds)))
        except QueryError as error:
            raise NoExpansionError(f"the gold fails: {one_line(str(error))}") from None

    def attempt(self, state: State, step: Step, taken: Sequence[Result]) -> State | str:
        """The state after the step, or its fault. No result in `taken` may pass for it."""
        earlier = (*state.earlier, *(gold.result for gold in state.golds))
        kept: list[tuple[Gold, Gold]] = []
        for gold in state.golds:
            try:
                new = self._expand(gold, step, state.added, [*earlier, *taken])
                # A gold can go only if the answer that it stood for is still accepted.
                if isinstance(new, Gold):
                    kept.append((gold, new))
                elif not any(self._accepts(old, gold.result) for old, _ in kept):
                    return new
            except QueryError as error:
                _stop_at_timeout(error)
                return "fails"
        return State(tuple(new for _, new in kept), (*state.steps, step), earlier)

    def sample(self, query: Query, links: Sequence[Link], place: Sequence[Source]) -> Sample:
        """Values of the new table, from rows that have a partner at `place`."""
        sql = sample_query(query, links, place).sql(self._dialect, copy=False)
        try:
            rows = self._run_in_time(sql).rows
        except QueryError:
            rows = []
        return Sample.of(links, rows)

    def _original(self, sql: str) -> Gold:
        query = read_query(sql, self._schema)
        if query is None:
            raise NoExpansionError("the gold cannot be parsed as one query")
        gold = Gold(sql, query, self._answer(sql))
        if finds_nothing(gold.result):
            raise NoExpansionError("the gold finds no rows")
        # sqlglot writes some functions differently from how it read them.
        rewritten = query.tree.sql(self._dialect)
        may_differ = self._words(rewritten) != self._words(sql) or is_unsteady(sql, self._dialect)
        if may_differ and not self._accepts(gold, self._answer(rewritten)):
            raise NoExpansionError("the gold returns other rows when it is parsed and written anew")
        return gold

    def _words(self, sql: str) -> list[str]:
        return [token.word or token.text for token in lexer_for(self._dialect).tokens(sql)]

    def _expand(
        self, gold: Gold, step: Step, added: Sequence[str], wrong: Sequence[Result]
    ) -> Gold | str:
        tree = expanded(gold.query, step, added)
        if tree is None:
            return "does not fit every accepted gold"
        sql = tree.sql(self._dialect)
        new = Gold(sql, Query(tree, self._schema), self._answer(sql))
        if finds_nothing(new.result):
            return "finds no rows"
        if not isinstance(step.addition, Filter) and (fault := self._column_fault(gold, new)):
            return fault
        if any(self._accepts(new, result) for result in wrong):
            return "changes nothing"
        return "rests on a tie" if leaves_a_choice(sql, self._run_in_time, self._dialect) else new

    def _column_fault(self, old: Gold, new: Gold) -> str | None:
        """A new column must say something, and leave the rows as they were."""
        rows = new.result.rows
        if all(row[-1] in (None, 0, "") for row in rows):
            return "finds no rows"
        rest = Result(new.result.columns[:-1], [row[:-1] for row in rows])
        same = len(rows) == len(old.result.rows) and self._accepts(old, rest)
        return None if same else "drops or repeats rows"

    def _run(self, sql: str) -> Result:
        return self._database.query(self._filled(sql))

    def _filled(self, sql: str) -> str:
        """The golds keep their markers and clocks, since any role may come to ask them."""
        return filled(sql, self._dialect, self._case.params, self._case.now)

    def _run_in_time(self, sql: str) -> Result:
        try:
            return self._run(sql)
        except QueryError as error:
            _stop_at_timeout(error)
            raise

    def _answer(self, sql: str) -> Result:
        return self._database.recall(self._filled(runnable(sql, self._dialect, self._options)))

    def _accepts(self, gold: Gold, answer: Result) -> bool:
        sql = runnable(gold.sql, self._dialect, self._options)
        found = compare(
            sql,
            gold.result,
            answer,
            run=self._run,
            dialect=self._dialect,
            options=self._options,
            schema=self._own_schema,
        )
        return found.reason is None


def _stop_at_timeout(error: QueryError) -> None:
    """To go on would take as long again, and let the machine's speed choose the variant."""
    if error.reason == "timeout":
        raise NoExpansionError("a query with one more join ran past limits.query_seconds")
