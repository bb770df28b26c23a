"""Read `app`, and open it."""

from __future__ import annotations

from typing import Any

from pytest_t2sql.apps.app import App
from pytest_t2sql.apps.opening import open_app
from pytest_t2sql.apps.options import FactoryOptions, HttpOptions, ModelOptions, PythonOptions
from pytest_t2sql.core.errors import did_you_mean
from pytest_t2sql.core.settings import Limits
from pytest_t2sql.core.text import listing
from pytest_t2sql.suite.cases import Cases
from pytest_t2sql.suite.entries import Entry
from pytest_t2sql.suite.problems import Problems
from pytest_t2sql.suite.shapes import PREDICTIONS
from pytest_t2sql.suite.validation import read, read_options

KINDS: dict[str, Any] = {
    "python": PythonOptions,
    "factory": FactoryOptions,
    "model": ModelOptions,
    "http": HttpOptions,
}


def read_app(
    section: Entry, cases: Cases, limits: Limits, problems: Problems, *, replay: bool
) -> App | None:
    if isinstance(section.value, str):
        section = section.holding({"python": section.value})
    names = [*KINDS, "predictions"]
    kinds = [name for name in names if section.has(name)]
    if len(kinds) != 1:
        hints = (did_you_mean(key, names) for key, _ in section.items() if not kinds)
        message = f"`app` must be `module:function`, or have just one of {listing(names, 'or')}."
        problems.add(section, message + next(filter(None, hints), ""))
        return None
    with problems.caught(section):
        if kinds == ["predictions"]:
            return _predictions(section, cases, problems)
        if options := read_options(section, KINDS[kinds[0]], problems):
            return open_app(options, folder=section.folder, limits=limits, replay=replay)
    return None


def _predictions(section: Entry, cases: Cases, problems: Problems) -> App | None:
    from pytest_t2sql.apps.predictions import Predictions
    from pytest_t2sql.suite.predictions import read_predictions

    keys = read(section, PREDICTIONS, problems)
    if keys is None or not cases.complete:
        return None
    answers = read_predictions(keys["predictions"], section.folder, cases, problems)
    return Predictions(answers, reads_schema=keys.get("reads_schema", True))
