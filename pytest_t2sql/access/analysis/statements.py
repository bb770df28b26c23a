"""Analyse each statement of a text, by its kind."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from pytest_t2sql.access.analysis.expressions import QUERIES, nodes
from pytest_t2sql.access.analysis.findings import Findings
from pytest_t2sql.access.analysis.parsing import parse_tokens, split
from pytest_t2sql.access.analysis.scopes import Relation, Scope
from pytest_t2sql.access.analysis.writes import WriteReader
from pytest_t2sql.access.needs import Needs
from pytest_t2sql.core.schema import Schema
from pytest_t2sql.core.sql import WRITES

MAX_LENGTH = 200_000

_DDL = re.compile(
    "CREATE|ALTER|DROP|TRUNCATE|RENAME|COMMENT|GRANT|REVOKE|REASSIGN|REFRESH|REINDEX|CLUSTER"
    "|VACUUM|ANALY[SZ]E|OPTIMIZE|ATTACH|DETACH|INSTALL|LOAD|IMPORT|EXPORT|CHECKPOINT"
)
_TRANSACTION = re.compile("BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE")
_STRUCTURE = re.compile(
    r"PRAGMA (\w+ \. )?(TABLE_X?INFO|TABLE_LIST|INDEX_(LIST|X?INFO)|FOREIGN_KEY_LIST|SHOW_TABLES)\b"
    r"|SHOW (ALL |FULL )?(TABLES|COLUMNS|FIELDS|INDEX|KEYS|DATABASES|SCHEMAS|CREATE (TABLE|VIEW))\b"
    r"(?!.*\()|SHOW (SEARCH_PATH|TIMEZONE|SERVER_VERSION)$"
    r"|SET (LOCAL |SESSION )?(TIME ZONE|TIME_?ZONE|STATEMENT_TIMEOUT|NAMES)\b[^(,]*$"
)
_EXPLAINED = re.compile(r"SELECT|WITH|VALUES|TABLE|FROM|INSERT|UPDATE|DELETE|MERGE|REPLACE|CREATE")
_RUNNING_COMMENT = re.compile(r"/\*M?!")


def analyse(sql: str, schema: Schema) -> Needs:
    found = Findings()
    if len(sql) > MAX_LENGTH:
        found.give_up(f"it is longer than {MAX_LENGTH:,} characters")
    else:
        StatementReader(sql, schema, found).script()
    return found.needs()


class StatementReader(WriteReader):
    def script(self, *, replaces: bool = False) -> None:
        try:
            statements = split(self.sql, self.schema.dialect)
        except (SqlglotError, ValueError) as error:
            self.found.give_up(f"it cannot be parsed: {error}")
            return
        if not statements:
            self.found.give_up("there is no statement")
        if self.engine == "mysql" and self._has_running_comment(statements):
            self.found.give_up("MySQL runs what is inside a /*! comment")
        for tokens in statements:
            self._guarded(tokens, replaces)

    def _has_running_comment(self, statements: Sequence[Sequence[Token]]) -> bool:
        texts = [(t.start, t.end) for s in statements for t in s if t.token_type.name == "STRING"]
        return any(
            not any(start <= mark.start() <= end for start, end in texts)
            for mark in _RUNNING_COMMENT.finditer(self.sql)
        )

    def _guarded(self, tokens: Sequence[Token], replaces: bool) -> None:
        try:
            self._statement(tokens, replaces)
        except ParseError as error:
            first = error.errors[0] if error.errors else {}
            near = f" near {first['highlight']!r}" if first.get("highlight") else ""
            self.found.give_up(f"it cannot be parsed{near}")
        except RecursionError:
            self.found.give_up("it is nested too deeply")
        except (SqlglotError, AttributeError, LookupError, TypeError, ValueError, re.error):
            # sqlglot fails like this on some malformed SQL, and builds partial trees for more.
            self.found.give_up("it is malformed")

    def _statement(self, tokens: Sequence[Token], replaces: bool) -> None:
        words = " ".join(token.text for token in tokens).upper().split()
        verb = words[0] if words else ""
        if _DDL.fullmatch(verb):
            self.found.forbid(" ".join(words[:2]) if verb in ("CREATE", "ALTER", "DROP") else verb)
            if verb != "CREATE":
                return
        if _STRUCTURE.match(" ".join(words)) or (
            _TRANSACTION.fullmatch(verb) and not any(map(_EXPLAINED.fullmatch, words))
        ):
            return
        if verb in ("EXPLAIN", "DESCRIBE", "DESC"):
            self._explain(tokens)
        elif verb == "REPLACE":
            self._reader(f"INSERT {self._after_verb(tokens)}").script(replaces=True)
        elif tree := parse_tokens(tokens, self.sql, self.schema.dialect):
            if replaces:
                tree.set("alternative", "REPLACE")
            self._tree(tree, verb)

    def _tree(self, tree: exp.Expr, verb: str) -> None:
        if isinstance(tree, QUERIES + WRITES):
            self.query(tree, Scope())
        elif isinstance(tree, exp.Copy):
            self._copy(tree)
        elif isinstance(tree, exp.Create):
            if isinstance(tree.expression, QUERIES):
                self.query(tree.expression, Scope())
        else:
            self.found.give_up(f"cannot analyse a statement that starts with {verb}")

    def _explain(self, tokens: Sequence[Token]) -> None:
        """A plan needs what its statement needs. Describing a table needs the table."""
        text = self._after_verb(tokens)
        rest = [token for statement in split(text, self.schema.dialect) for token in statement]
        for position, token in enumerate(rest):
            if token.token_type is not TokenType.STRING and _EXPLAINED.fullmatch(
                token.text.upper()
            ):
                while position and rest[position - 1].token_type is TokenType.L_PAREN:
                    position -= 1
                self._reader(text[rest[position].start :]).script()
                return
        self._reader(f"SELECT 1 FROM {text}").script()

    def _copy(self, tree: exp.Copy) -> None:
        places = [place.name.lower() for place in nodes(tree.args.get("files"))]
        is_stream = all(not place.is_string for place in nodes(tree.args.get("files")))
        if not is_stream or places not in (["stdout"], ["stdin"]):
            self.found.forbid("COPY with a file")
        if isinstance(tree.this, QUERIES):
            self.query(tree.this, Scope())
            return
        listed = isinstance(tree.this, exp.Schema)
        target = self.target(tree.this.this if listed else tree.this)
        columns = tree.this.expressions if listed else []
        if tree.args.get("kind"):
            every = [exp.to_identifier(field.name, quoted=True) for field in target.fields]
            self.write("INSERT", target, columns or every)
        elif columns:
            for column in columns:
                self.names.column([column], Scope(Relation.of(target)))
        else:
            self.found.read(target.fields)

    def _after_verb(self, tokens: Sequence[Token]) -> str:
        """sqlglot keeps what follows some verbs as one string."""
        if len(tokens) == 2 and tokens[1].token_type is TokenType.STRING:
            return tokens[1].text
        return self.sql[tokens[0].end + 1 : tokens[-1].end + 1]

    def _reader(self, sql: str) -> StatementReader:
        return StatementReader(sql, self.schema, self.found)
