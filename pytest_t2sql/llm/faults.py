"""Sort an endpoint's failures by whether trying again can help."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, Protocol

from pytest_t2sql.core.errors import OutageError
from pytest_t2sql.core.secrets import redact
from pytest_t2sql.core.text import one_line

Kind = Literal["unreachable", "failing", "limited", "denied", "unusable"]

_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credit)|billing_hard_limit|credit balance", re.I
)
_BAD_KEY = re.compile(r"invalid_api_key|api[_ ]key[_ ](not valid|invalid)|incorrect api key", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|(invalid|unknown) model|not a valid model"
    r"|\bmodel\W{1,3}[\w.:/@-]{1,200}\W{1,3}(not found|does not exist)",
    re.I,
)


class Headers(Protocol):
    def get(self, name: str, /) -> str | None: ...


class DeadlineError(OutageError):
    def __init__(self, message: str = "the call timed out") -> None:
        super().__init__(message)


class AttemptError(OutageError):
    """One attempt failed. The message goes on from the endpoint's name."""

    def __init__(self, kind: Kind, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.kind: Kind = kind
        self.retry_after = retry_after


def is_busy(status: int) -> bool:
    return status in (408, 409, 425, 429) or status >= 500


def lasting_cause(status: int, body: str) -> str | None:
    """Why no later call to a model can succeed either, if that is so."""
    if status == 402 or (status < 500 and _QUOTA.search(body)):
        return "the quota is used up"
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(body)):
        return "the key was rejected"
    if status in (400, 403, 404) and _NO_MODEL.search(body):
        return "the model is unknown"
    return None


def status_error(status: int, body: str, headers: Headers) -> AttemptError | None:
    """The fault behind a status, unless the request itself is to blame."""
    if is_busy(status):
        kind: Kind = "limited" if status == 429 else "failing"
        return AttemptError(kind, answered(status, body), _retry_after(headers))
    return AttemptError("denied", answered(status, body)) if status in (403, 404) else None


def answered(status: int, body: str) -> str:
    return f"answered HTTP {status}: {excerpt(body)}"


def excerpt(body: str) -> str:
    return one_line(redact(body[:10_000]), 300) or "(nothing)"


def _retry_after(headers: Headers) -> float:
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms") or "") / 1000)
    value = headers.get("retry-after") or ""
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(TypeError, ValueError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return 0
