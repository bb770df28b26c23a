"""Take what an app ran apart into statements that we can run ourselves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_t2sql.core.errors import QueryError
from pytest_t2sql.core.request import Answer
from pytest_t2sql.databases.tokens import POSTGRES, Token, mysql_lexer, neighbours

_TRANSACTION_WORDS = frozenset(
    {"begin", "commit", "end", "release", "rollback", "savepoint", "start"}
)


@dataclass(frozen=True)
class Statement:
    sql: str
    is_answer: bool
    has_placeholders: bool

    @property
    def subject(self) -> str:
        return "the answer" if self.is_answer else "a statement that the app ran"

    def ran_for_the_app(self, error: QueryError) -> bool:
        """Whether only our guards, our limits or values that we never saw kept it from running."""
        is_broken = error.reason in ("sql_error", "not_transpilable")
        return not is_broken or (self.has_placeholders and not self.is_answer)


def statements_of(answer: Answer, dialect: str) -> Iterator[Statement]:
    """Every statement but those that begin and end transactions."""
    for script in answer.executed:
        yield from _split(script, dialect, is_answer=False)
    yield from _split(answer.sql or "", dialect, is_answer=True)


def _split(script: str, dialect: str, *, is_answer: bool) -> Iterator[Statement]:
    groups: list[list[Token]] = [[]]
    for token in (mysql_lexer("") if dialect == "mysql" else POSTGRES).tokens(script):
        if token.word == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    for tokens in groups:
        if tokens and tokens[0].word not in _TRANSACTION_WORDS:
            open_values = any(_is_placeholder(*three) for three in neighbours(tokens))
            yield Statement(script[tokens[0].start : tokens[-1].end], is_answer, open_values)


def _is_placeholder(before: Token, token: Token, after: Token) -> bool:
    """`?`, `$1`, `:name`, `@name`, `%s` or `%(name)s`."""
    if token.word == "?":
        return True
    if after.start != token.end:
        return False
    if token.word == "%":
        return after.word in ("s", "(")
    return token.word in ("$", ":", "@") and ":" not in (before.word, after.word)
