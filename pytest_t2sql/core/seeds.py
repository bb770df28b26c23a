"""Digests and random choices that are the same on every machine."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def digest(*parts: object) -> str:
    """A digest of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def shuffled(options: Iterable[T], *seed: object, key: Callable[[T], object] = str) -> list[T]:
    """The options in a seeded order.

    Unlike `random.shuffle`, this holds across Python versions, and adding an option leaves the
    order of the others alone.
    """
    salt = digest(*seed)
    return sorted(options, key=lambda option: digest(salt, key(option)))


def chance(*seed: object) -> float:
    """A seeded number from 0 up to, but not including, 1."""
    return int(digest(*seed)[:13], 16) / 16**13
