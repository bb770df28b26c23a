"""Write an expansion's question by rules: the original, then a sentence or two for each step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pytest_t2sql.core.schema import Table
from pytest_t2sql.core.text import listing
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.jqe.links import Link, SchemaGraph
from pytest_t2sql.variants.jqe.nouns import Nouns, label
from pytest_t2sql.variants.jqe.step import Condition, Filter, Show, Step

_COMPARISONS = {"=": "is", ">=": "is at least", "<": "is less than"}


def question_for(question: str, steps: Sequence[Step], context: Context) -> str:
    wording = _Wording(SchemaGraph.of(context), context.once(Nouns, lambda: Nouns(context.schema)))
    question = question.rstrip()
    if not question.endswith((".", "?", "!", "。", "？", "！")):
        question += "."
    said = [question, *map(wording.sentences, steps)]
    filters = [step.addition for step in steps if isinstance(step.addition, Filter)]
    if any(one.first and not (one.aside or one.repeated) for one in filters):
        which = "this restriction" if len(steps) == 1 else "every such restriction"
        said.append(f"Apply {which} first, before any calculation or ranking.")
    return " ".join(said)


class _Wording:
    def __init__(self, graph: SchemaGraph, nouns: Nouns) -> None:
        self._graph = graph
        self._nouns = nouns

    def sentences(self, step: Step) -> str:
        if isinstance(step.addition, Filter):
            return self._filter(step, step.addition)
        link = step.links[0]
        old, new, way = self._nouns[link.start], self._nouns[link.end], self._way(link)
        if isinstance(step.addition, Show):
            column = self._label(link.end, step.addition.column)
            owner = f"the {new.one} linked to each {old.one}{way}"
            if step.addition.per_partner and not way:
                owner = f"each {new.one}"
            none = f", or NULL where there is no {new.one}" if step.addition.optional else ""
            return f"Also show the {column} of {owner}{none}."
        return f"Also show the number of {new.many} that each {old.one} has{way}, or 0 if none."

    def _filter(self, step: Step, addition: Filter) -> str:
        whose = self._whose(step.table, addition.condition) if addition.condition else ""
        starts = [self._nouns[link.start] for link in step.links]
        if len({noun.one for noun in starts}) == 1:
            subject = starts[0].many
        else:
            subject = f"combinations of {listing(list(dict.fromkeys(n.one for n in starts)))}"
        if len(step.links) == 1:
            test = self._has_partner(step.links[0], whose)
        else:
            clauses = listing([self._is_partner(link) for link in step.links])
            new = self._nouns[step.table].one
            test = (
                f"for which there is at least one {new}{whose}{' and' * bool(whose)} that {clauses}"
            )
        if addition.aside:
            return f"Wherever {subject} matter here, count only those {test}, and ignore the rest."
        said = f"Consider only {subject} {test}."
        if addition.empties_groups:
            said += f" Leave out any group with no such {subject}."
        if addition.repeated:
            said += f" Apply this first, to every part of the question that involves {subject}."
        return said

    def _has_partner(self, link: Link, whose: str) -> str:
        """What follows "consider only orders"."""
        new, way = self._nouns[link.end], self._way(link)
        if link.kind == "child":
            return f"that have at least one {new.one}{way}{whose}"
        if link.kind == "parent":
            return f"that are linked{way} to {new.with_article}{whose}"
        if shared := self._shared(link):
            return f"that have the same {shared} as at least one {new.one}{whose}"
        ours, theirs = _columns(link.start_columns), _columns(link.end_columns)
        return f"whose {ours} can be found as the {theirs} of at least one {new.one}{whose}"

    def _is_partner(self, link: Link) -> str:
        """What follows "there is at least one order that"."""
        old = self._nouns[link.start].one
        if link.kind != "sibling":
            return f"is linked to that {old}{self._way(link)}"
        if shared := self._shared(link):
            return f"has the same {shared} as that {old}"
        return (
            f"has that {old}'s {_columns(link.start_columns)} as its {_columns(link.end_columns)}"
        )

    def _way(self, link: Link) -> str:
        """Which link is meant, where the two tables have several."""
        if len(self._graph.between(link.start, link.end)) == 1:
            return ""
        holder, key = link.start, link.start_columns
        if link.kind == "child":
            holder, key = link.end, link.end_columns
        return f" (through the {self._nouns[holder].one}'s {_columns(key)})"

    def _shared(self, link: Link) -> str | None:
        """What two siblings have in common, unless either has several links to it."""
        target = link.shared
        if target and all(len(self._graph.between(t, target)) == 1 for t in (link.start, link.end)):
            return self._nouns[target].one
        return None

    def _whose(self, table: Table, condition: Condition) -> str:
        value = f"'{condition.value}'" if isinstance(condition.value, str) else condition.value
        column = self._label(table, condition.column)
        return f" whose {column} {_COMPARISONS[condition.operator]} {value}"

    def _label(self, table: Table, column: str) -> str:
        said = label(table, column)
        # "The maker of the car maker" could be the key that leads there.
        return f'"{column}" value' if said in self._nouns[table].one.split() else said


def _columns(names: Iterable[str]) -> str:
    return listing([f'"{name}"' for name in names])
