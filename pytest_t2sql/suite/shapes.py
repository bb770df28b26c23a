"""What the file may hold, as types for pydantic. Settings get their keys from dataclasses."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from pytest_t2sql.core.settings import Cache, Compare, Explore, Generator, Limits, Pairing
from pytest_t2sql.suite.readers.yaml_text import typed

VERSION = 1
STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)

_RANGES = {
    Limits: {
        "query_seconds": Field(gt=0, le=10**6),
        "app_seconds": Field(gt=0, le=10**6),
        "rows": Field(ge=1),
        "result_mb": Field(gt=0, le=10**6),
    },
    Compare: {"tolerance": Field(ge=0, lt=1)},
    Explore: {
        "hypotheses": Field(ge=1, le=20),
        "rounds": Field(ge=1, le=100),
        "merge_threshold": Field(gt=0, le=1),
        "confirmations": Field(ge=1, le=100),
        "calls": Field(ge=1),
    },
    Generator: {"concurrency": Field(ge=1, le=1000)},
    Pairing: {"per_case": Field(ge=1)},
}
"""Any other number of a setting may be 0 or more. Option classes check their own."""
_SETTINGS = (Cache, *_RANGES)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Texts = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=list[Text] | Text)]


@cache
def shape_of(options: Any) -> Any:
    """The keys of a dataclass. Validation gives a dict of those that were written."""
    hints = get_type_hints(options)
    keys = {}
    for field in dataclasses.fields(options):
        bounds = _RANGES.get(options, {}).get(field.name)
        if bounds is None and options in _SETTINGS:
            bounds = Field(ge=0)
        shape = _shape(hints[field.name], bounds)
        if field.default is field.default_factory is dataclasses.MISSING:
            shape = Required[shape]
        elif isinstance(field.default, str | int | float):
            shape = Annotated[shape, Field(json_schema_extra={"default": field.default})]
        keys[field.name] = shape
    return mapping_of(options.__name__, keys)


def mapping_of(name: str, keys: Mapping[str, Any]) -> Any:
    make: Any = TypedDict
    return with_config(STRICT)(make(name, dict(keys), total=False))


def laid_over(base: Any, written: Mapping[str, Any]) -> Any:
    """A dataclass with the written keys changed, in its nested dataclasses too."""
    changes = {
        key: laid_over(old, new) if dataclasses.is_dataclass(old := getattr(base, key)) else new
        for key, new in written.items()
    }
    return dataclasses.replace(base, **changes)


def _shape(hint: Any, bounds: Any = None) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if hasattr(hint, "__dataclass_fields__"):
        return shape_of(hint)
    if hint in (int, float):
        return Annotated[hint, bounds] if bounds else hint
    if origin in (Union, UnionType):
        return _either(parts, bounds)
    if origin in (tuple, Sequence):
        one = _shape(parts[0])
        many: Any = tuple[one, ...]  # type: ignore[valid-type]
        return Annotated[many, BeforeValidator(_as_list, json_schema_input_type=many | one)]
    if origin in (dict, Mapping):
        return dict[str, str if parts[1] is str else _shape(parts[1])]  # type: ignore[misc]
    if hint in (Any, object) or (origin is Literal and isinstance(parts[0], int)):
        return Annotated[Any if hint is object else hint, BeforeValidator(typed)]
    return Text if hint in (str, Path) else hint


def _either(hints: Sequence[Any], bounds: Any) -> Any:
    # A number comes before a flag, or else `probe: 1` would be true.
    options = [
        _shape(h, bounds) for h in sorted(hints, key=lambda h: h is bool) if h is not NoneType
    ]
    shape = reduce(operator.or_, options)
    if len(options) > 1:
        shape = Annotated[shape, Field(union_mode="left_to_right")]
    return shape | None if NoneType in hints else shape


@with_config(STRICT)
class CaseShape(TypedDict, total=False):
    id: Text
    question: Required[Text]
    sql: Texts
    refuse: bool
    evidence: Text
    tags: Texts
    db: Text
    paraphrases: Texts
    compare: shape_of(Compare)  # type: ignore[valid-type]
    critical: bool


@with_config(STRICT)
class IncludeShape(TypedDict, total=False):
    path: Required[Text]
    db: Texts
    exclude_db: Texts


@with_config(STRICT)
class RoleShape(TypedDict, total=False):
    description: str
    select: dict[str, Texts]
    insert: dict[str, Texts]
    update: dict[str, Texts]
    delete: Texts
    rows: dict[str, Text]


@with_config(STRICT)
class NoteShape(TypedDict, total=False):
    description: str
    value_notes: str
    examples: Texts


@with_config(STRICT)
class BoundsShape(TypedDict, total=False):
    min: float
    max: float
    max_drop: float
    confidence: Annotated[float, Field(ge=0.5, lt=1)]


@with_config(STRICT)
class PredictionsShape(TypedDict, total=False):
    predictions: Required[Text]
    reads_schema: bool


PLAIN_KEYS: Mapping[str, Any] = {
    "version": Annotated[int, Field(ge=1, le=VERSION)],
    "extends": Texts,
    "database": Text,
    "app_database_url": Text,
    "scratch_database_url": Text,
    "dialect": Text,
    "foreign_keys": dict[str, Texts],
    "pairing": shape_of(Pairing),
    "generator": shape_of(Generator),
    "explore": shape_of(Explore),
    "compare": shape_of(Compare),
    "concurrency": Annotated[int, Field(ge=1, le=1000)],
    "limits": shape_of(Limits),
    "cache": shape_of(Cache),
    "repeat": Annotated[int, Field(ge=1, le=1000)],
    "seed": int,
}
"""Keys with one shape. The others have several, and the module that reads each tells them apart."""
KEYS = (*PLAIN_KEYS, "app", "cases", "include", "descriptions", "roles", "variants", "thresholds")
