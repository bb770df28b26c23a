"""Import `module:function` from a suite's folder, although other suites use the same names."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import cast

from pytest_t2sql.apps.failures import cause, own_frames
from pytest_t2sql.core.errors import T2SQLError, did_you_mean
from pytest_t2sql.core.request import Request
from pytest_t2sql.core.secrets import redact, register_environment


class Target:
    """A user's function, called with its suite's modules in place."""

    def __init__(self, name: str, folder: Path) -> None:
        self._module, _, self._attribute = (part.strip() for part in name.partition(":"))
        parts = [*self._module.split("."), *self._attribute.split(".")]
        if self._module.endswith(".py") or not all(part.isidentifier() for part in parts):
            raise T2SQLError(
                f"{name!r} is not `module:function`. For the function `answer` in "
                "shop/assistant.py, write `shop.assistant:answer`."
            )
        self.name = f"{self._module}:{self._attribute}"
        self._folder = folder.resolve()
        self._top = parts[0]
        stem = self._folder.joinpath(*self._module.split("."))
        package = stem / "__init__.py"
        self.file = package if package.exists() else stem.with_suffix(".py")
        """Where the module is, if it lies in the suite's folder."""
        self._function: Callable[[Request], object] | None = None

    def __call__(self, request: Request) -> object:
        function = self._function or self.load()
        if _FOLDERS.current != self._folder:
            _FOLDERS.enter(self._folder, self._top)
        return function(request)

    def load(self) -> Callable[[Request], object]:
        if self._top in sys.stdlib_module_names and self._top in _names_in(self._folder):
            raise T2SQLError(f"Python has a module {self._top!r} of its own. Rename yours.")
        _FOLDERS.enter(self._folder, self._top)
        found: object = self._import()
        for name in self._attribute.split("."):
            if not hasattr(found, name):
                hint = did_you_mean(name, (each for each in dir(found) if each[:2] != "__"))
                raise T2SQLError(f"the module {self._module!r} has no {self._attribute!r}.{hint}")
            found = getattr(found, name)
        self._function = check_callable(found, self.name)
        return self._function

    def _import(self) -> ModuleType:
        try:
            module = importlib.import_module(self._module)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            if missing and f"{self._module}.".startswith(f"{missing}."):
                raise self._not_found(missing) from None
            register_environment()
            message = f"importing {self._module!r} failed{self._place(error)}: {cause(error)}"
            raise T2SQLError(redact(message)) from None
        if _FOLDERS.is_foreign(sys.modules[self._top], self._folder):
            raise self._not_found(self._top)
        return module

    def _not_found(self, missing: str) -> T2SQLError:
        package, _, name = missing.rpartition(".")
        if package:
            paths = getattr(sys.modules.get(package), "__path__", [])
            names = {each.name for each in pkgutil.iter_modules(paths)}
        else:
            names = _names_in(self._folder)
        hint = did_you_mean(name, names) or (
            " Put it beside the suite, install it, or add its folder to pytest's `pythonpath`."
        )
        return T2SQLError(f"there is no module {missing!r}.{hint}")

    def _place(self, error: BaseException) -> str:
        if isinstance(error, SyntaxError) and error.filename:
            return f" at {error.filename}:{error.lineno}"
        frames = own_frames(error)
        return f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""


def check_callable(value: object, name: str) -> Callable[[Request], object]:
    if not callable(value):
        kind = type(value).__name__
        raise T2SQLError(f"{name} is of type {kind}. It must be a function that takes a Request.")
    try:
        inspect.signature(value).bind(None)
    except TypeError as error:
        raise T2SQLError(f"{name} must take one argument, the Request ({error}).") from None
    except ValueError:
        pass  # Some built-in callables have no signature.
    return cast(Callable[[Request], object], value)


class _Folders:
    """Gives each suite's folder its own modules, by putting aside their namesakes."""

    def __init__(self) -> None:
        self.current: Path | None = None
        self._aside: dict[Path, dict[str, ModuleType]] = {}
        self._added: set[Path] = set()
        self._lock = threading.Lock()

    def enter(self, folder: Path, wanted: str) -> None:
        with self._lock:
            if str(folder) in sys.path:
                sys.path.remove(str(folder))
            else:
                self._added.add(folder)
            sys.path.insert(0, str(folder))
            importlib.invalidate_caches()
            own = self._aside.pop(folder, {})
            for name in _names_in(folder) - {"conftest"}:
                home = _home(sys.modules.get(name))
                if home and home != folder and (name == wanted or home in self._aside):
                    family = [each for each in list(sys.modules) if each.split(".")[0] == name]
                    moved = {each: sys.modules.pop(each) for each in family}
                    self._aside.setdefault(home, {}).update(moved)
            sys.modules.update(own)
            self._aside[folder] = {}
            self.current = folder

    def is_foreign(self, module: ModuleType, folder: Path) -> bool:
        """Whether a module was found only because another suite was loaded first."""
        home = _home(module)
        return home in self._added and home != folder and home not in folder.parents


_FOLDERS = _Folders()


def _names_in(folder: Path) -> set[str]:
    return {each.name for each in pkgutil.iter_modules([str(folder)])}


def _home(module: ModuleType | None) -> Path | None:
    """The folder that a top-level module or package was imported from."""
    if not (file := getattr(module, "__file__", None)):
        return None
    folder = Path(file).parent
    return (folder.parent if hasattr(module, "__path__") else folder).resolve()
