"""An app that is a running HTTP service."""

from __future__ import annotations

import json
import re
import urllib.request
from email.message import Message
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.parse import parse_qsl, quote

from pytest_t2sql.apps.app import App
from pytest_t2sql.apps.options import HttpOptions
from pytest_t2sql.apps.templates import JsonTemplate
from pytest_t2sql.apps.watching import Watched
from pytest_t2sql.core.errors import FatalError, OutageError, T2SQLError
from pytest_t2sql.core.request import Answer, Request
from pytest_t2sql.core.settings import Limits
from pytest_t2sql.llm.credentials import basic_login, hide, is_credential, without_credentials
from pytest_t2sql.llm.endpoint import split_url, without_login
from pytest_t2sql.llm.faults import AttemptError, answered, excerpt, status_error
from pytest_t2sql.llm.retries import Retrier

_MAX_MB = 16
_MISSING = object()


class HttpApp(App):
    default_concurrency = 8
    keeps_deadline = True

    def __init__(self, options: HttpOptions, folder: Path, limits: Limits) -> None:
        parts = split_url(options.http, "http")
        self._options = options
        self._url = quote(without_login(parts.geturl()), safe="%/:=&?~#+!$,;'@()*[]")
        headers = {"content-type": "application/json"}
        if login := basic_login(parts):
            headers["authorization"] = f"Basic {login}"
        headers |= {name.lower(): value.strip() for name, value in options.headers.items()}
        hide(headers.items())
        hide((name, str(value)) for name, value in options.body.items() if is_credential(name))
        self._headers = JsonTemplate(headers, "headers")
        self._body = JsonTemplate(options.body, "body")
        if "question" not in self._body.uses:
            raise T2SQLError('`body` never asks the question. Add a value "{{ question }}".')
        uses_schema = bool(self._body.uses & {"schema", "database_url"})
        self.reads_schema = uses_schema if options.reads_schema is None else options.reads_schema

        query = [pair for pair in parse_qsl(parts.query, True) if not is_credential(pair[0])]
        sent = (query, without_credentials(headers), without_credentials(options.body))
        paths = (options.sql_path, options.refusal_path)
        name = (self._url.partition("?")[0], json.dumps(sent, default=str), paths)
        self._watched = Watched(options, folder, name=name)
        self._seconds = min(limits.app_seconds + 1, 1e6)
        self._retrier = Retrier(self._url, limits.app_seconds, lambda: self._send("OPTIONS", {}))
        # These handlers alone follow no redirect, which would carry the headers to another host.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())

    def answer(self, request: Request) -> str | Answer:
        headers = self._headers.render(request)
        body = json.dumps(self._body.render(request), default=str).encode()
        return self._retrier.run(lambda: self._post(headers, body), request.case_id)

    def identity(self, request: Request) -> object | None:
        return self._watched.identity()

    def close(self) -> None:
        self._retrier.stop("the run has ended")

    def _post(self, headers: dict[str, str], body: bytes) -> str | Answer:
        status, received, text = self._send("POST", headers, body)
        data = _json(text)
        refusal = _at(data, self._options.refusal_path)
        refusal = refusal if isinstance(refusal, str) and refusal.strip() else None
        if status == 403 and refusal:
            return Answer(refusal=refusal)
        said = f"{self._url} {answered(status, text)}"
        if 300 <= status < 400:
            raise FatalError(f"{self._url} redirects. Set `http` to {received['location']}")
        if status in (401, 402, 405, 407):
            raise FatalError(f"check `http` and `headers`: {said}")
        if status >= 400:
            raise status_error(status, text, received) or OutageError(said)
        if data is _MISSING or data is None:
            is_text = received["content-type"] and received.get_content_type() == "text/plain"
            if is_text and data is _MISSING and text.strip()[:1] not in ("", "{"):
                return text
            raise AttemptError("failing", f"answered with a malformed body: {excerpt(text)}")
        sql = data if isinstance(data, str) else _at(data, self._options.sql_path)
        if isinstance(sql, str) and sql.strip():
            return sql
        if refusal:
            return Answer(refusal=refusal)
        if _tells_of_a_failure(data):
            hint = "(if that is a refusal, set `refusal_path`)"
            raise AttemptError("failing", f"{answered(status, text)} {hint}")
        if sql is None or isinstance(sql, str):
            return Answer()
        path = self._options.sql_path
        raise AttemptError("denied", f"has no text at sql_path {path!r} in: {excerpt(text)}")

    def _send(
        self, method: str, headers: dict[str, str], body: bytes | None = None
    ) -> tuple[int, Message, str]:
        encoded: dict[str, Any] = {name: value.encode() for name, value in headers.items()}
        request = urllib.request.Request(self._url, body, encoded, method=method)
        try:
            with self._opener.open(request, timeout=self._seconds) as response:
                data = response.read(_MAX_MB * 2**20 + 1)
                if len(data) > _MAX_MB * 2**20:
                    raise OutageError(f"the response of {self._url} is over {_MAX_MB} MB")
                if response.length:
                    raise ConnectionResetError("the body is incomplete")
        except (OSError, HTTPException) as error:
            why = error.reason if isinstance(error, URLError) else error
            if why is error or isinstance(why, BrokenPipeError | ConnectionResetError):
                raise AttemptError("failing", f"dropped the connection: {why}") from None
            raise AttemptError("unreachable", f"cannot be reached: {why}") from None
        except ValueError:
            raise OutageError("a header is not valid in HTTP. Check `headers`.") from None
        return response.status, response.headers, _decoded(data, response.headers)


def _tells_of_a_failure(data: object, depth: int = 2) -> bool:
    """Many services report an outage of their own model under status 200."""
    if not isinstance(data, dict):
        return False
    return any(
        (re.match(r"err(or|$)|exception", name, re.I) and value)
        or (name.lower() in ("ok", "success") and value is False)
        or (name.lower() == "status" and re.match(r"error|fail|time|5\d\d$|429", str(value), re.I))
        or (depth > 1 and _tells_of_a_failure(value, depth - 1))
        for name, value in data.items()
    )


def _decoded(data: bytes, headers: Message) -> str:
    try:
        text = data.decode(headers.get_content_charset() or "utf-8", errors="replace")
    except LookupError:
        text = data.decode(errors="replace")
    return text.lstrip("\ufeff")


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (RecursionError, ValueError):
        return _MISSING


def _at(data: object, path: str) -> object:
    """The value at a path such as `data.sql` or `$.choices[0].text`."""
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(data, dict):
            data = data.get(step, _MISSING)
        elif isinstance(data, list) and re.fullmatch(r"-?\d+", step):
            data = data[int(step)] if -len(data) <= int(step) < len(data) else _MISSING
        else:
            return _MISSING
    return data
