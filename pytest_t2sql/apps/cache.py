"""The answer cache: one readable file for each request."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from pytest_t2sql.access.role import Role
from pytest_t2sql.apps.app import read_result
from pytest_t2sql.apps.request import (
    Answer,
    Reply,
    Request,
    answer_from_json,
    answer_to_json,
    to_json,
)
from pytest_t2sql.core.schema import Column, Table
from pytest_t2sql.core.secrets import redact, redacted
from pytest_t2sql.core.seeds import digest
from pytest_t2sql.databases.urls import user_of
from pytest_t2sql.files.store import VERSION, Entry, Store, is_fresh
from pytest_t2sql.sql.schema import Schema

_LOG = logging.getLogger("pytest_t2sql")
_UNSAID = {
    "type": "",
    "nullable": True,
    "description": "",
    "value_notes": "",
    "examples": (),
    "labels": (),
    "primary_key": (),
    "foreign_keys": (),
    "unique": (),
    "view_sql": None,
    "namespace": "",
    "delete": (),
    "params": [],
    "session": [],
    "login": None,
}
"""A key with this value is not hashed. List a new key here, or every cached answer misses."""


def cache_key(identity: object, request: Request, repeat: int) -> str:
    asked = (request.question, request.evidence, request.case_id, request.variant)
    # Masked, as they are when they come from the cache.
    history = (redacted([t.question, t.reply, answer_to_json(t.answer)]) for t in request.history)
    return digest(VERSION, identity, setting_digest(request), asked, repeat, *history)


def setting_digest(request: Request) -> str:
    """A digest of the schema, role, dialect and clock. The URL names a temporary copy."""
    role = request.role and _of_role(request.role)
    clock = [request.now.isoformat()] if request.now else []
    return digest(_schema_digest(request.schema), role, request.dialect, *clock)


class AnswerCache:
    def __init__(self, folder: Path, max_age_days: float | None) -> None:
        self._store = Store(folder, "answer cache", is_readable=True)
        self._max_age_days = max_age_days

    def get(self, key: str, request: Request, *, any_age: bool = False) -> Reply | None:
        """None if the entry is missing, old, damaged or in another version of the format."""

        def read(entry: Entry) -> Reply | None:
            is_usable = any_age or is_fresh(
                datetime.fromisoformat(entry["written"]).timestamp(), self._max_age_days
            )
            return _reply(entry, request) if is_usable and entry["key"] == key else None

        return self._store.get(key, read)

    def put(self, key: str, request: Request, reply: Reply) -> None:
        """A raw reply is kept raw, so that a later release reads it anew."""
        assert reply.answer is not None, "errors are never cached"
        raw = bool(reply.text)
        given = redacted(reply.text if raw else answer_to_json(reply.answer))
        if not raw or given != reply.text:
            kept = read_result(given if raw else answer_from_json(given), request.dialect)
            if _judged(kept) != _judged(reply.answer):
                message = "An answer to %s is not cached: its SQL holds a secret."
                _LOG.warning(message, request.case_id)
                return
        entry = {
            "key": key,
            "written": datetime.now(UTC).isoformat(timespec="seconds"),
            "case": redact(request.case_id),
            "variant": request.variant,
            "role": request.role.name if request.role else None,
            "question": redact(request.question),
            "reply": given,
            "seconds": round(reply.seconds or 0, 3),
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
        }
        self._store.put(key, entry if reply.usd is None else entry | {"usd": reply.usd})


def _judged(answer: Answer) -> object:
    """The parts that may get another verdict once a secret in them is masked."""
    statements = [answer.sql, answer.params, answer.executed, answer.executed_params]
    return to_json([statements, answer.rows, answer.text, answer.clarify])


def _reply(entry: Entry, request: Request) -> Reply:
    given = entry["reply"]
    if not math.isfinite(entry["seconds"] + entry.get("usd", 0)):
        raise ValueError("no report could hold that")
    result = given if isinstance(given, str) else answer_from_json(given)
    reply = Reply(
        answer=read_result(result, request.dialect),
        seconds=float(entry["seconds"]),
        cached=True,
        input_tokens=int(entry["input_tokens"]),
        output_tokens=int(entry["output_tokens"]),
        usd=entry.get("usd"),
    )
    return replace(reply, text=given) if isinstance(given, str) else reply


@lru_cache(maxsize=32)
def _schema_digest(schema: Schema) -> str:
    # On some servers the default namespace is the name of a temporary copy.
    return digest(schema.dialect, [_of_table(table) for table in schema.tables])


def _of_table(table: Table) -> Entry:
    return _hashed(
        name=table.name,
        columns=[_of_column(column) for column in table.columns],
        primary_key=table.primary_key,
        foreign_keys=tuple(
            _hashed(columns=key.columns, target=key.target, target_columns=key.target_columns)
            for key in table.foreign_keys
        ),
        unique=table.unique,
        description=table.description,
        view_sql=table.view_sql,
        namespace=table.namespace,
    )


def _of_column(column: Column) -> Entry:
    return _hashed(
        name=column.name,
        type=column.type,
        nullable=column.nullable,
        description=column.description,
        value_notes=column.value_notes,
        examples=column.examples,
        labels=column.labels,
    )


def _of_role(role: Role) -> Entry:
    return _hashed(
        name=role.name,
        description=role.description,
        select=dict(role.select),
        insert=dict(role.insert),
        update=dict(role.update),
        delete=role.delete,
        rows=dict(role.rows),
        params=to_json(sorted(role.params.items())),
        session=to_json(sorted(role.session.items())),
        login=user_of(role.login),
    )


def _hashed(**keys: object) -> Entry:
    """Users' caches rest on these keys, so they stay as they are when a field is renamed."""
    return {k: value for k, value in keys.items() if k not in _UNSAID or value != _UNSAID[k]}
