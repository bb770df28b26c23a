"""Decide what a question's mentions ask for."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from assistant.reading import Mention
from pytest_t2sql import Schema

NOTHING = Mention("")


@dataclass
class Plan:
    schema: Schema
    subject: str
    """The table that the question is about."""
    outputs: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    joined: set[str] = field(default_factory=set)
    """The tables whose columns are shown or sorted by."""
    conditions: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    counts: dict[str, str] = field(default_factory=dict)
    """How many rows of a table there must be for each of the subject's, such as `>= 3`."""
    distinct: bool = False
    order: str = ""
    limit: str = "1"

    @property
    def tables(self) -> dict[str, tuple[str, str]]:
        """Every table of the query, with the one that leads to it and their join condition."""
        routes = _routes(self.subject, self.schema)
        needed = {self.subject, *self.joined, *self.conditions, *self.counts}
        for table in reversed(routes):
            if table in needed:
                needed.add(routes[table][0])
        return {table: route for table, route in routes.items() if table in needed}

    def restrict(self, table: str, row_rules: Mapping[str, str]) -> None:
        """Keep only the rows of a table that its rule allows, if it has one."""
        if rule := row_rules.get(table):
            # Inside its own subquery, a rule's bare column names cannot be ambiguous.
            allowed = f"SELECT {self.key(table)} FROM {table} WHERE {rule}"
            self.conditions[table].append(f"{self.key(table)} IN ({allowed})")

    def key(self, table: str) -> str:
        return f"{table}.{self.schema.table(table).primary_key[0]}"

    def use(self, table: str, column: str) -> str:
        self.joined.add(table)
        return f"{table}.{column}"


def make_plan(mentions: list[Mention], schema: Schema) -> Plan | None:
    """None if the question names no table and no column."""
    named = [i for i, mention in enumerate(mentions) if mention.kind in ("table", "column")]
    if not named:
        return None
    first = mentions[named[0]]
    plan = Plan(schema, first.text or _column(mentions, named[0])[0])
    position = 0
    while position < len(mentions):
        position += _take(plan, mentions, position)
    if not plan.outputs:
        # Here a table's first column is its key, and its second says which row it is.
        plan.outputs.append(plan.use(plan.subject, schema.table(plan.subject).columns[1].name))
    return plan


def _take(plan: Plan, mentions: list[Mention], at: int) -> int:
    """Add the phrase that starts at a mention to the plan, and return its length."""
    this, second, third = [*mentions[at : at + 3], NOTHING, NOTHING][:3]

    def where(offset: int, test: str) -> None:
        table, column = _column(mentions, at + offset)
        plan.conditions[table].append(f"{table}.{column} {test}")

    def column(offset: int) -> str:
        return plan.use(*_column(mentions, at + offset))

    match this.kind, second.kind, third.kind:
        case "column", "compare", "value":
            where(0, f"{second.text} {third.text}")
            return 3
        case "compare", "value", "table":
            plan.counts[third.text] = f"{this.text} {second.text}"
            return 3
        case "column", "value", _ if not second.columns:
            where(0, f"= {second.text}")
        case "none", "column", _:
            where(1, "IS NULL")
        case "none", "table", _:
            plan.counts[second.text] = "= 0"
        case "group", "column", _:
            plan.groups.append(column(1))
        case "extreme", "column", _ if any(m.kind == "table" for m in mentions[:at]):
            plan.order = column(1) + (" DESC" if this.text == "max" else "")
        case (("extreme" | "aggregate"), "column", _):
            plan.outputs.append(f"{this.text}({column(1)})")
        case _:
            _take_one(plan, mentions, at)
            return 1
    return 2


def _take_one(plan: Plan, mentions: list[Mention], at: int) -> None:
    mention = mentions[at]
    match mention.kind:
        case "value" if mention.columns:
            table, column = _column(mentions, at)
            plan.conditions[table].append(f"{table}.{column} = {mention.text}")
        case "value" if mention.text.isdigit():
            plan.limit = mention.text
        case "column":
            plan.outputs.append(plan.use(*_column(mentions, at)))
        case "table":
            plan.counts.setdefault(mention.text, ">= 1")
        case "count":
            plan.outputs.append("count(*)")
        case "distinct":
            plan.distinct = True


def _column(mentions: list[Mention], at: int) -> tuple[str, str]:
    """Of the columns that could be meant, the one whose table is mentioned nearest."""

    def distance(place: tuple[str, str]) -> int:
        table = Mention("table", place[0])
        return min((abs(i - at) for i, m in enumerate(mentions) if m == table), default=99)

    return min(mentions[at].columns, key=distance)


def _routes(start: str, schema: Schema) -> dict[str, tuple[str, str]]:
    """The shortest way along foreign keys to each table, the nearest tables first."""
    links = defaultdict(list)
    for table in schema.tables:
        for key in table.foreign_keys:
            on = f"{table.name}.{key.columns[0]} = {key.target}.{key.target_columns[0]}"
            links[table.name].append((key.target, on))
            links[key.target].append((table.name, on))
    routes = {start: ("", "")}
    queue = [start]
    for here in queue:
        for there, on in links[here]:
            if there not in routes:
                routes[there] = here, on
                queue.append(there)
    return routes
