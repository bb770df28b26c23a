"""The keys under a suite's `app`, for each kind of app that is called."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Watch:
    """What decides the answers of an app that we cannot see into. Without it, none is cached."""

    watch: tuple[str, ...] = ()
    watch_env: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.watch_env and not self.watch:
            raise ValueError("`watch_env` does nothing alone. List the app's files under `watch`.")


@dataclass(frozen=True, kw_only=True)
class PythonOptions(Watch):
    python: str
    reads_schema: bool = True


@dataclass(frozen=True, kw_only=True)
class FactoryOptions(Watch):
    factory: str
    reads_schema: bool = True


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: str
    prompt: str | None = None
    system: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    reads_schema: bool | None = None
    """None stands for whether the prompt uses the schema."""

    def __post_init__(self) -> None:
        if ours := sorted(self.settings.keys() & {"model", "messages", "stream"}):
            raise ValueError(f"`settings` cannot set {ours[0]!r}. Remove it.")


@dataclass(frozen=True, kw_only=True)
class HttpOptions(Watch):
    http: str
    headers: dict[str, str] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=lambda: {"question": "{{ question }}"})
    sql_path: str = "sql"
    refusal_path: str = "refusal"
    reads_schema: bool | None = None
    """None stands for whether the body uses the schema."""


AppOptions = PythonOptions | FactoryOptions | ModelOptions | HttpOptions
