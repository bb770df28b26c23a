"""Find what a question mentions: tables, columns, values and keywords."""

import re
from dataclasses import dataclass
from functools import cache

from pytest_t2sql import Schema

KEYWORDS = {
    ("count", ""): "how many, number of, count",
    ("aggregate", "sum"): "total, sum",
    ("aggregate", "avg"): "average",
    ("extreme", "max"): "highest, largest, longest, most",
    ("extreme", "min"): "lowest, smallest, shortest, least",
    ("compare", ">"): "more than, over, above, after",
    ("compare", "<"): "less than, fewer than, under, below, before",
    ("compare", ">="): "at least",
    ("compare", "<="): "at most",
    ("value", "1"): "one",
    ("group", ""): "for each, per",
    ("distinct", ""): "different, distinct",
    ("none", ""): "no, without",
    ("write", ""): "delete, remove, update, insert",
}
TOKEN = re.compile(r"'[^']*'(?!\w)|\d+(?:\.\d+)?|[A-Za-z]+(?:'[a-z]+)?")


@dataclass(frozen=True)
class Mention:
    kind: str
    text: str = ""
    """A table's name, an operator, a function or a SQL literal."""
    columns: tuple[tuple[str, str], ...] = ()
    """Each table and column that could be meant."""


def read(question: str, schema: Schema) -> list[Mention]:
    """The mentions in order. Words that mean nothing here are left out."""
    vocabulary = _vocabulary(schema)
    tokens = TOKEN.findall(question)
    mentions = []
    while tokens:
        length, mention = _next_mention(tokens, vocabulary)
        mentions += filter(None, [mention])
        del tokens[:length]
    return mentions


def _next_mention(tokens: list[str], vocabulary: dict[str, Mention]) -> tuple[int, Mention | None]:
    """The longest known phrase at the start, or else a name that differs by abbreviation."""
    if not tokens[0][0].isalpha():
        return 1, Mention("value", tokens[0])
    for length in (3, 2, 1):
        if mention := vocabulary.get(_plain(" ".join(tokens[:length]))):
            return length, mention
    word = _plain(tokens[0])
    names = [name for name, mention in vocabulary.items() if mention.kind in ("table", "column")]
    alike = [name for name in names if _shortens(word, name) or _shortens(name, word)]
    nearest = min(alike, key=lambda name: abs(len(name) - len(word)), default="")
    return 1, vocabulary.get(nearest)


def _shortens(short: str, word: str) -> bool:
    """Whether `short` is the word's first letter and at least two of its consonants, in order."""
    if short[0] != word[0] or " " in word or not re.fullmatch(r"\w[^aeiou\W]{2,}", short):
        return False
    letters = iter(word)
    return all(letter in letters for letter in short)


@cache
def _vocabulary(schema: Schema) -> dict[str, Mention]:
    vocabulary: dict[str, Mention] = {}

    def learn(phrase: str, kind: str, text: str, *columns: tuple[str, str]) -> None:
        known = vocabulary.get(_plain(phrase), Mention(kind))
        others = known.columns if known.kind == kind else ()
        vocabulary[_plain(phrase)] = Mention(kind, text, (*others, *columns))

    for table in schema.tables:
        for column in table.columns:
            place = table.name, column.name
            for example in column.examples:
                value = example.strip("'")
                if value.isalpha():
                    learn(value, "value", f"'{value}'", place)
            label = column.description.partition(",")[0]
            for name in filter(None, [column.name, label]):
                learn(name, "column", "", place)
    for table in schema.tables:
        learn(table.name, "table", table.name)
    for (kind, text), phrases in KEYWORDS.items():
        for phrase in phrases.split(", "):
            learn(phrase, kind, text)
    return vocabulary


def _plain(phrase: str) -> str:
    """In lower case and in the singular, more or less."""
    words = phrase.lower().replace("_", " ").split()
    return " ".join(re.sub("(?<=..)s$", "", re.sub("ies$", "y", word)) for word in words)
