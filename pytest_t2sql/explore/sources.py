"""Notice that the project's code has changed, for an app that has no `watch`."""

from __future__ import annotations

import hashlib
import sys
import sysconfig
from pathlib import Path

from pytest_t2sql.core.seeds import digest
from pytest_t2sql.explore.ledger import Ledger

_KEY = "sources"
_INSTALLED = frozenset({"site-packages", "dist-packages"})


def sources_digest(ledger: Ledger) -> str:
    """The same as in the unfinished search, unless a file that it had imported has changed.

    Which modules are loaded varies from run to run, so the earlier list is the one checked.
    """
    sources = ledger.earlier.get(_KEY)
    if not sources or any(_contents(name) != was for name, was in sources.items()):
        sources = {name: _contents(name) for name in _imported()}
        ledger.record(_KEY, sources)
    return digest(sources)


def _imported() -> list[str]:
    """The files of all modules but Python's own, ours, and installed ones."""
    others = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent.parent)
    names = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    paths = (Path(name) for name in names if isinstance(name, str))
    return [
        str(path)
        for path in paths
        if _INSTALLED.isdisjoint(path.parts) and not any(map(path.is_relative_to, others))
    ]


def _contents(name: str) -> str:
    try:
        return hashlib.sha256(Path(name).read_bytes()).hexdigest()
    except OSError:
        return ""
