"""A tool's description in a form that a provider will take, whoever wrote its schema."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from toolpen_runtime.models.messages import Json, Request
from toolpen_sdk.providers import can_be_strict, drop_strict_nulls, export
from toolpen_sdk.schema.json_schema import Schema, resolve
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import shorten

MAX_RULE_LENGTH = 1000
MAX_BRANCHES = 100

_COMBINATIONS = ("anyOf", "oneOf", "allOf")
_REFUSED_AT_ROOT = (*_COMBINATIONS, "not", "enum", "const", "if", "then", "else", "$ref")


def write_tool(spec: ToolSpec, provider: str, *, strict: bool) -> Json:
    """Return a tool in the provider's form, and strict if `strict` and its schema allow."""
    if _has_plain_root(spec):
        return export(spec, provider, strict=strict and can_be_strict(spec, provider))
    # Providers refuse the whole request over such a root. Calls are still checked against it.
    schema = with_branch_properties(spec.input_schema)
    rule = {keyword: schema.pop(keyword) for keyword in _REFUSED_AT_ROOT if keyword in schema}
    note = shorten(json.dumps(rule, ensure_ascii=False), MAX_RULE_LENGTH)
    description = f"{spec.description}\nThe arguments must also fit: {note}"
    return export(replace(spec, input_schema=schema, description=description), provider)


def without_strict_nulls(name: str, arguments: Any, request: Request) -> Any:
    """Leave out the nulls by which OpenAI's strict mode says that an argument is not given."""
    for spec in request.tools:
        if spec.name == name and _has_plain_root(spec) and can_be_strict(spec, "openai"):
            return drop_strict_nulls(spec, arguments)
    return arguments


def _has_plain_root(spec: ToolSpec) -> bool:
    return spec.input_schema.keys().isdisjoint(_REFUSED_AT_ROOT)


def with_branch_properties(root: Schema) -> Schema:
    """Return a schema that also lists, at its root, the parameters that only its branches name."""
    variants: dict[str, list[Any]] = {}
    branches: list[Any] = [root]
    for branch in branches:
        if not isinstance(branch, dict) or len(branches) > MAX_BRANCHES:
            continue
        for name, schema in branch.get("properties", {}).items():
            if schema not in variants.setdefault(name, []):
                variants[name].append(schema)
        branches += [inner for keyword in _COMBINATIONS for inner in branch.get(keyword, ())]
        if "$ref" in branch:
            branches.append(resolve(root, branch["$ref"]))
    properties = {
        name: schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
        for name, schemas in variants.items()
    }
    return {**root, "properties": properties | root.get("properties", {})}
