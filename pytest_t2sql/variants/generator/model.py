"""Ask a suite's generator from templates: each call made once, a few at a time, up to a limit."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from pytest_t2sql.core.errors import FatalError, OutageError
from pytest_t2sql.core.seeds import digest
from pytest_t2sql.core.settings import Generator
from pytest_t2sql.core.threads import Once
from pytest_t2sql.files.store import VERSION, Store
from pytest_t2sql.files.text import read_text
from pytest_t2sql.llm.client import Client
from pytest_t2sql.llm.retries import excerpt
from pytest_t2sql.variants.lock import storable

Shape = Mapping[str, Any]

PROMPTS = Path(__file__).with_name("prompts")
ATTEMPTS = 3
"""How often a model is asked for one thing, each time with the faults of its earlier replies."""
TEXT: Shape = {"type": "string"}
FLAG: Shape = {"type": "boolean"}
_VECTOR: Shape = {"type": "array", "items": {"type": "number"}}
_TYPES = {"string": str, "boolean": bool, "number": float, "array": list, "object": dict}
_MOST_STARTS = 200
_READINGS = 3
_UNREADABLE_IN_A_ROW = 5
_WRITING_TEMPERATURE = 0.7
_REMINDER = PROMPTS / "reminder.txt"


def record(fields: Mapping[str, Shape]) -> Shape:
    """An object with all these fields. A model writes them in this order."""
    return {
        "type": "object",
        "properties": dict(fields),
        "required": list(fields),
        "additionalProperties": False,
    }


def list_of(member: Shape) -> Shape:
    return {"type": "array", "items": member}


def one_of(options: Iterable[str]) -> Shape:
    return {"type": "string", "enum": list(options)}


def read_record(text: str, shape: Shape) -> dict[str, Any] | None:
    """The last object in a reply that fits, whatever fences or reasoning surround it."""
    text = text.rpartition("</think>")[2]
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    for start in islice((i for i, c in enumerate(text) if c == "{"), _MOST_STARTS):
        try:
            value, stop = decoder.raw_decode(text, start)
        except (RecursionError, ValueError):
            continue
        if start >= end and fits(value, shape):
            found, end = value, stop
    return found


def fits(value: Any, shape: Shape) -> bool:
    """Fields that were not asked for do no harm."""
    if not isinstance(value, _TYPES.get(shape.get("type", ""), object)):
        return False
    if isinstance(value, dict):
        fields = shape.get("properties", {}).items()
        present = all(name in value for name in shape.get("required", ()))
        return present and all(fits(value[name], own) for name, own in fields if name in value)
    if isinstance(value, list):
        return all(fits(each, shape.get("items", {})) for each in value)
    return value in shape.get("enum", (value,))


@dataclass(frozen=True)
class Chat:
    """One prompt for the generator. `Model` says what its fields mean."""

    prompt: str
    shape: Shape
    checking: bool
    cached: bool
    draw: Any
    former: str
    """The prompt as version 1 worded it, or nothing if that has not changed."""

    def model(self, settings: Generator) -> str:
        return (self.checking and settings.checker_model) or settings.model

    @property
    def wordings(self) -> list[str]:
        """Those under which a reply to it may be stored, today's first."""
        return [self.prompt, self.former] if self.former else [self.prompt]


class Caller(Protocol):
    """A `Calls`, which may be in another process."""

    def chat(self, chat: Chat) -> dict[str, Any]: ...

    def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


@dataclass(frozen=True)
class Model:
    """Its calls raise OutageError, or FatalError once the suite has stopped."""

    settings: Generator
    caller: Caller
    cached: bool = True
    """Whether replies are kept in the cache folder, so that a later run pays nothing for them."""
    asked: list[Chat] | None = None
    """Where given, it notes each chat, for `Calls.forget`."""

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

        `NAME.1.jinja` is a template's wording in version 1 of the cache and the journal. It is
        never sent, but a reply to it that is stored there still counts.
        """
        prompt, old = _template(template).render(variables), template.with_suffix(".1.jinja")
        former = _template(old).render(variables) if old.exists() else ""
        chat = Chat(prompt.strip(), shape, checking, self.cached, draw, former.strip())
        if self.asked is not None:
            self.asked.append(chat)
        return self.caller.chat(chat)

    @property
    def embed(self) -> Callable[[Sequence[str]], list[list[float]]] | None:
        """None where the suite names no `embedding_model`."""
        return self.caller.embed if self.settings.embedding_model else None


@cache
def _template(path: Path) -> Template:
    environment = Environment(
        loader=FileSystemLoader(path.parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(path.name)


class Calls:
    """Thread-safe. Calls raise OutageError, or FatalError if later ones would too.

    `folder` keeps replies between runs. `frozen` names the option that forbids calls, if any.
    """

    def __init__(
        self, settings: Generator, *, seconds: float, folder: Path | None = None, frozen: str = ""
    ) -> None:
        self._settings = settings
        self._store = Store(folder, "cache")
        self._frozen = frozen
        self._client = Client(settings.base_url, settings.api_key_env, seconds=seconds)
        self._in_flight = threading.Semaphore(settings.concurrency)
        self._counting = threading.Lock()
        self._embedding = threading.Lock()
        self._replies: Once[dict[str, Any]] = Once()
        self._vectors: dict[str, list[float]] = {}
        self._unreadable = 0
        self.made = 0
        self.tokens = 0

    def chat(self, chat: Chat) -> dict[str, Any]:
        """A reply that fits the shape. Equal prompts get one reply, unless their `draw` differs."""
        keys = self._keys(chat)

        def ask() -> dict[str, Any]:
            for key in keys if chat.cached else ():
                stored: dict[str, Any] | None = self._recall(key, chat.shape)
                if stored is not None:
                    return stored
            temperature = 0 if chat.checking else _WRITING_TEMPERATURE
            reply = self._ask(chat.model(self._settings), chat.prompt, chat.shape, temperature)
            if chat.cached:
                self._store.put(keys[0], {"reply": reply})
            return reply

        return self._replies.get((keys[0], chat.cached), ask)

    def forget(self, chats: Sequence[Chat]) -> None:
        """Take the replies to these chats out of the folder. This run still remembers them."""
        for chat in chats:
            for key in self._keys(chat):
                self._store.forget(key)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        model = self._settings.embedding_model
        if model is None:
            raise FatalError("embeddings need a model. Set `embedding_model` under `generator`.")
        # One call at a time, so that two threads never pay for the same text.
        with self._embedding:
            for text in set(texts) - self._vectors.keys():
                if vector := self._recall(self._key(model, text), _VECTOR):
                    self._vectors[text] = vector
            if missing := list(dict.fromkeys(t for t in texts if t not in self._vectors)):
                with self._calling():
                    vectors = self._client.embed(model, missing)
                for text, vector in zip(missing, vectors, strict=True):
                    self._vectors[text] = vector
                    self._store.put(self._key(model, text), {"reply": vector})
            return [self._vectors[text] for text in texts]

    def close(self) -> None:
        self._client.close()

    def _keys(self, chat: Chat) -> list[str]:
        model, rest = chat.model(self._settings), (chat.shape, chat.checking, chat.draw)
        return [self._key(model, prompt, *rest) for prompt in chat.wordings]

    def _ask(self, model: str, prompt: str, shape: Shape, temperature: float) -> dict[str, Any]:
        content = prompt
        for _ in range(_READINGS):
            with self._calling():
                messages = [{"role": "user", "content": content}]
                reply = self._client.chat(
                    model, messages, {"temperature": temperature}, schema=shape
                )
            found = read_record(reply.text, shape)
            with self._counting:
                self.tokens += reply.input_tokens + reply.output_tokens
                if found is not None:
                    self._unreadable = 0
                    return dict(storable(found))
            content = f"{prompt}\n\n{read_text(_REMINDER)}{json.dumps(shape)}"
        with self._counting:
            self._unreadable += 1
            hopeless = self._unreadable >= _UNREADABLE_IN_A_ROW
        raise (FatalError if hopeless else OutageError)(
            f"the generator's model {model!r} does not reply with the JSON that it is asked for."
            f" Try a stronger one. It last said: {excerpt(reply.text)}"
        )

    @contextmanager
    def _calling(self) -> Iterator[None]:
        if self._frozen:
            raise OutageError(
                f"this needs a call of the generator, which {self._frozen} forbids."
                " Run once without it, and keep the cache folder."
            )
        with self._in_flight:
            with self._counting:
                if self.made == self._settings.max_calls:
                    raise FatalError(
                        f"the run has made the {self.made:,} calls that generator.max_calls allows."
                        " What they wrote is kept: run again to go on, or raise the limit."
                    )
                self.made += 1
            try:
                yield
            except OutageError as error:
                kind = FatalError if isinstance(error, FatalError) else OutageError
                raise kind(f"the generator failed: {error}") from None

    def _key(self, *request: object) -> str:
        return digest(VERSION, self._client.endpoint.identity, request)

    def _recall(self, key: str, shape: Shape) -> Any:
        return self._store.get(key, lambda e: e["reply"] if fits(e["reply"], shape) else None)
