"""Find the credentials in an address, in headers and in a body, to mask them and to key without."""

from __future__ import annotations

import logging
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import SplitResult, unquote, unquote_plus

from pytest_t2sql.core import secrets

_SURELY = re.compile(
    r"(authorization|cookie|token|secret|password|signature"
    r"|(^|api|access|subscription|functions)[-_]?key)$",
    re.I,
)
"""Narrow, since a setting such as `X-Max-Tokens` that it matched could change unnoticed."""
_PERHAPS = re.compile(r"auth|key|token|secret|password|cookie|signature|session|^(code|sig)$", re.I)
_PUBLIC = ("accept", "content-type", "user-agent", "api-version")
_LONG = 12
"""A shorter value, such as a tenant's name or a date, may well stand in a question or in SQL."""
_LITERAL = re.compile(rf"(?=[\w.~+/-]*\d)[\w.~+/-]{{{_LONG},}}")
_HTTP_LOGGERS = ("httpx", "httpx2", "openai._base_client")


def is_credential(name: object) -> bool:
    return bool(_SURELY.search(str(name)))


def without_credentials(values: Mapping[str, Any]) -> dict[str, Any]:
    """What may go into a cache key, so that a run with no credentials finds the same entries."""
    return {name: value for name, value in values.items() if not is_credential(name)}


def hide(pairs: Iterable[tuple[str, str]]) -> None:
    """Mask the values of headers or parameters that may be credentials."""
    for name, value in pairs:
        is_template = "{{" in value or "{%" in value
        if _PERHAPS.search(name):
            # A service may quote the token without the "Bearer" before it, or one cookie of many.
            whole = () if is_template else (value, value.partition(" ")[2])
            secrets.register(*whole, *_LITERAL.findall(value))
        elif len(value) >= _LONG and name not in _PUBLIC and not is_template:
            secrets.register(value)


def hide_in_url(parts: SplitResult) -> None:
    """A user's name with no password is a token."""
    secret = parts.password or parts.username or ""
    secrets.register(secret, unquote(secret), basic_login(parts))
    pairs = [each.partition("=")[::2] for each in parts.query.split("&")]
    hide([*pairs, *((name, unquote_plus(value)) for name, value in pairs)])


def basic_login(parts: SplitResult) -> str | None:
    if not (parts.username or parts.password):
        return None
    return b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def hide_in_logs() -> None:
    """The HTTP client logs each address whole, and pytest puts captured logs in its reports."""
    for name in _HTTP_LOGGERS:
        logging.getLogger(name).addFilter(_masked)


def _masked(record: logging.LogRecord) -> bool:
    record.msg, record.args = secrets.redact(record.getMessage()), None
    if record.exc_info:
        record.exc_text = secrets.redact(logging.Formatter().formatException(record.exc_info))
        record.exc_info = None
    return True
