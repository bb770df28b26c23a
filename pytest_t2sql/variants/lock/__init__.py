"""The lock beside a suite: what models wrote for it, and the failures that exploring found."""

from pathlib import Path


def lock_path(suite: Path) -> Path:
    """`shop.t2sql.lock` for `shop.t2sql.yaml`."""
    return suite.with_suffix(".lock")
