"""Apps that are Python callables."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Hashable
from functools import lru_cache

from pytest_t2sql.apps.app import App
from pytest_t2sql.apps.cache import setting_digest
from pytest_t2sql.apps.importing import check_callable
from pytest_t2sql.apps.watching import Watched
from pytest_t2sql.core.once import Once
from pytest_t2sql.core.request import Request

Function = Callable[[Request], object]
_MOST_BUILT = 256
"""Each built app may hold connections, and many schema variants serve only one item."""


class PythonApp(App):
    def __init__(
        self, function: Function, watched: Watched | None = None, *, reads_schema: bool = True
    ) -> None:
        self._function = function
        self._watched = watched
        self.reads_schema = reads_schema

    def answer(self, request: Request) -> object:
        return self._function(request)

    def identity(self, request: Request) -> object | None:
        return self._watched.identity() if self._watched else None


class FactoryApp(PythonApp):
    """Its function builds the real app, once for each schema variant and role."""

    def __init__(self, function: Function, watched: Watched, *, reads_schema: bool) -> None:
        super().__init__(function, watched, reads_schema=reads_schema)
        self._lock = threading.Lock()
        self._memo: Callable[[Hashable], Once[Function]] = lru_cache(_MOST_BUILT)(lambda _: Once())

    def answer(self, request: Request) -> object:
        key = (setting_digest(request), request.database_url)
        with self._lock:
            memo = self._memo(key)
        return memo.get(key, lambda: self._build(request))(request)

    def _build(self, request: Request) -> Function:
        # What is built serves many questions, so it is shown none of them.
        setting = Request(
            question="",
            schema=request.schema,
            dialect=request.dialect,
            database_url=request.database_url,
            role=request.role,
        )
        built = self._function(setting)
        return _BuiltLater(built) if inspect.isawaitable(built) else _checked(built)


class _BuiltLater:
    """What an async factory returns."""

    def __init__(self, building: Awaitable[object]) -> None:
        self._building = building

    async def __call__(self, request: Request) -> object:
        self._building = asyncio.ensure_future(self._building)
        # One call's timeout must not cancel the building that others wait for.
        result = _checked(await asyncio.shield(self._building))(request)
        return await result if inspect.isawaitable(result) else result


def _checked(built: object) -> Function:
    return check_callable(built, "what the factory returned")
