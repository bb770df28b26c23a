"""Check the command line, and read what it names."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_t2sql.core.errors import FileError
from pytest_t2sql.core.text import listing
from pytest_t2sql.reports.writing import FORMATS
from pytest_t2sql.scoring.gates import NoBaseline

if TYPE_CHECKING:
    from pytest_t2sql.reports.json_report import Baseline


def check_options(config: pytest.Config) -> None:
    for path in report_paths(config):
        if path.suffix.lower() not in FORMATS or path.is_dir():
            raise pytest.UsageError(
                f"--t2sql-report={path.name}: name a file that ends in {listing([*FORMATS], 'or')}."
            )
    if config.getoption("t2sql_replay") and config.getoption("t2sql_refresh"):
        raise pytest.UsageError(
            "--t2sql-replay uses only cached answers and --t2sql-refresh ignores them. Drop one."
        )


def report_paths(config: pytest.Config) -> list[Path]:
    return [_path(config, name) for name in config.getoption("t2sql_report")]


def is_the_baseline(config: pytest.Config, path: Path) -> bool:
    """However the two are spelt: through `..`, a link, or in another case."""
    if not (name := config.getoption("t2sql_baseline")):
        return False
    baseline = _path(config, name)
    try:
        return path.samefile(baseline)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(baseline)


def load_baseline(config: pytest.Config) -> Baseline | NoBaseline:
    """Read at the start, so that the run's own report may replace the file."""
    name = config.getoption("t2sql_baseline")
    if name == "none":
        return NoBaseline("--t2sql-baseline=none.", fails=False)
    if name is None:
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        fix = "Pass --t2sql-baseline=FILE" + (", or --t2sql-baseline=none" if in_ci else "")
        return NoBaseline(f"there is no baseline. {fix}.", fails=in_ci)
    from pytest_t2sql.reports.json_report import read_baseline

    try:
        return read_baseline(_path(config, name))
    except FileError as error:
        return NoBaseline(f"the baseline is unusable: {error}", fails=True, unusable=True)


def cache_folder(config: pytest.Config, named: Path | None) -> Path | None:
    """The suite's own, or one in pytest's cache. None if that is off or cannot be written."""
    if named is None and hasattr(config, "cache"):
        with suppress(OSError):
            return config.cache.mkdir("t2sql")
    return named


def given_only_python_files(config: pytest.Config) -> bool:
    named = config.args_source == pytest.Config.ArgsSource.ARGS
    return named and all(arg.partition("::")[0].endswith(".py") for arg in config.args)


def _path(config: pytest.Config, name: str) -> Path:
    return config.invocation_params.dir / Path(name).expanduser()


def runs_tests(config: pytest.Config) -> bool:
    idle = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
    return not any(config.getoption(name, False) for name in idle)
