"""Ask the generator a question from a template."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pytest_t2sql.core.settings import Generator
from pytest_t2sql.variants.generator.shapes import Shape

if TYPE_CHECKING:
    from jinja2 import Template

PROMPTS = Path(__file__).with_name("prompts")


class Caller(Protocol):
    """A `Calls`, which may be in another process."""

    def chat(
        self, prompt: str, shape: Shape, checking: bool, cached: bool, draw: object
    ) -> dict[str, Any]: ...

    def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


@dataclass(frozen=True)
class Model:
    """Its calls raise OutageError, or FatalError once the suite has stopped."""

    settings: Generator
    caller: Caller
    cached: bool = True
    """Whether replies are kept in the cache folder, so that a later run pays nothing for them."""
    asked: list[Sequence[Any]] | None = None
    """Where given, it notes each chat, as `Calls.forget` takes them."""

    def ask(
        self,
        template: Path,
        shape: Shape,
        /,
        *,
        checking: bool = False,
        draw: object = None,
        **variables: object,
    ) -> dict[str, Any]:
        """The reply to a Jinja template, as an object that fits the shape.

        `checking` asks the checker's model, at temperature 0. A prompt is sent once, whoever asks:
        another `draw`, which is any JSON value, gets another reply to it.
        """
        prompt = _template(template).render(variables).strip()
        if self.asked is not None:
            self.asked.append((prompt, shape, checking, draw))
        return self.caller.chat(prompt, shape, checking, self.cached, draw)

    @property
    def embed(self) -> Callable[[Sequence[str]], list[list[float]]] | None:
        """None where the suite names no `embedding_model`."""
        return self.caller.embed if self.settings.embedding_model else None


@cache
def _template(path: Path) -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(path.parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(path.name)
