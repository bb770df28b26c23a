"""The suite format as a JSON Schema, for editors. Running this module prints it."""

import json
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from pytest_t2sql.scoring.metrics import METRICS
from pytest_t2sql.suite import shapes
from pytest_t2sql.suite.app import KINDS
from pytest_t2sql.suite.families import BUILT_IN, options_class

_ABOUT = {
    "version": "The format's version.",
    "extends": "Files of shared settings, which this file changes.",
    "database": "A .sql script, a SQLite or DuckDB file, or a URL. ${db} is a case's db.",
    "app_database_url": "For a server: the login that the app is handed.",
    "scratch_database_url": "For a server: a login that may create the copies that a run needs.",
    "dialect": "What the app and the gold write, if not the database's own SQL.",
    "foreign_keys": "Links that the database does not declare: table.column to table.column.",
    "pairing": "How cases are paired with roles.",
    "generator": "The model that writes variants. Without it, rules write them.",
    "explore": "How --t2sql-explore searches for new failures.",
    "compare": "When an answer counts as correct, and how it is scored.",
    "concurrency": "App calls in flight in each process.",
    "limits": "Bounds on each query and each call.",
    "cache": "Where answers are kept, and for how long.",
    "repeat": "How many times each item is asked.",
    "seed": "The seed of every choice.",
    "app": "The system under test. Without it, the t2sql_app fixture.",
    "cases": "Questions with their gold SQL.",
    "include": "Files of cases, by path or pattern.",
    "descriptions": "Texts for tables and columns: a mapping, a file or a BIRD folder.",
    "roles": "Each role's grants, a file of GRANT statements, or the word database.",
    "variants": "The families of variants to ask, or a mapping from those to their options.",
    "thresholds": "METRIC or SLICE.METRIC, and its bound.",
}


def suite_schema() -> dict[str, Any]:
    keys = {**shapes.PLAIN_KEYS, **_keys_with_several_shapes()}
    described = {key: Annotated[keys[key], Field(description=_ABOUT[key])] for key in shapes.KEYS}
    schema = TypeAdapter(shapes.mapping_of("Suite", described)).json_schema()
    schema["patternProperties"] = {"^x-": {"description": "A place for YAML anchors."}}
    thresholds = schema["properties"]["thresholds"]
    thresholds["properties"] = dict.fromkeys(METRICS, thresholds["additionalProperties"])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_as_typed(schema)}


def _keys_with_several_shapes() -> dict[str, Any]:
    text: Any = shapes.Text
    app = text | shapes.PredictionsShape
    for options in KINDS.values():
        app |= shapes.shape_of(options)
    families = {name: shapes.shape_of(options_class(name)) | None for name in BUILT_IN}
    family = Annotated[str, Field(examples=list(BUILT_IN))] | shapes.mapping_of(
        "Variants", families
    )
    include = text | shapes.IncludeShape
    descriptions = text | dict[str, Any]
    return {
        "app": app,
        "cases": list[shapes.CaseShape],
        "include": _one_or_many(include),
        "descriptions": _one_or_many(descriptions),
        "roles": text | dict[str, shapes.RoleShape | None],
        "variants": _one_or_many(family),
        "thresholds": dict[str, float | shapes.BoundsShape],
    }


def _one_or_many(shape: Any) -> Any:
    return shape | list[shape]


def _as_typed(node: Any) -> Any:
    """Editors see YAML's own types: text may look like a number, and a number be a variable."""
    if isinstance(node, list):
        return [_as_typed(part) for part in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_typed(part) for key, part in node.items() if key != "title"}
    kind = node.get("type")
    if "enum" in node or "const" in node:
        return node
    if kind == "string":
        return node | {"type": ["string", "number", "boolean"]}
    if kind in ("integer", "number", "boolean"):
        return node | {"type": [kind, "string"], "pattern": r"\$\{|^[-+.0-9eE]+$|^(yes|no)$"}
    return node


if __name__ == "__main__":
    print(json.dumps(suite_schema(), indent=2))
