"""Hooks that let a conftest or an installed plugin add a variant family, a metric or a database."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from collections.abc import Iterable

    from pytest_t2sql.core.settings import Limits
    from pytest_t2sql.databases.base import Database
    from pytest_t2sql.scoring.metrics import Metric
    from pytest_t2sql.variants.family import Family

hookspec = pluggy.HookspecMarker("pytest")


@hookspec
def pytest_t2sql_families() -> Iterable[Family] | None:
    """Return variant families that suites may then list under `variants`."""


@hookspec
def pytest_t2sql_metrics() -> Iterable[Metric] | None:
    """Return metrics that suites may then name under `thresholds`."""


@hookspec(firstresult=True)
def pytest_t2sql_database(url: str, limits: Limits) -> Database | None:
    """Open a suite's `database` URL, or return None to leave it to others."""
