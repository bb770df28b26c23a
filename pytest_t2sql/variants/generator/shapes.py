"""The shapes of structured replies: the few JSON schemas that every endpoint understands."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

Shape = Mapping[str, Any]

TEXT: Shape = {"type": "string"}
FLAG: Shape = {"type": "boolean"}
_TYPES = {"string": str, "boolean": bool, "number": float, "array": list, "object": dict}
_MOST_STARTS = 200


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
