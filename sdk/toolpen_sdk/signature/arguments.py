"""The one verdict on a call's arguments, shared by `invoke`, the broker and the cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from toolpen_sdk.errors import ToolArgumentError, suggestion
from toolpen_sdk.schema.json_schema import Schema, alternatives, part_as_root
from toolpen_sdk.schema.validation import (
    MAX_DEPTH,
    MAX_PROBLEMS,
    MAX_STEPS,
    Path,
    Problem,
    validate,
)
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import shorten


def check_arguments(spec: ToolSpec, arguments: object, patterns: bool = True) -> dict[str, Any]:
    """Return the arguments, repaired, or raise ToolArgumentError.

    Pass `patterns=False` for a schema that is not trusted: a regular expression can run for ever.
    """
    checked, problems = validate(spec.input_schema, arguments, patterns=patterns)
    if problems and spec.self_validated and isinstance(arguments, Mapping):
        checked, problems = _check_leniently(spec, arguments, patterns)
    if problems:
        raise argument_error(spec, problems)
    if not isinstance(checked, dict):
        raise argument_error(spec, [Problem((), "must be an object of arguments by name")])
    return checked


def _check_leniently(
    spec: ToolSpec, arguments: Mapping[str, Any], patterns: bool
) -> tuple[Any, list[Problem]]:
    """Leave to the tool's own validators the parameters that have them, unknown keys apart."""
    root = spec.input_schema
    free: Schema = {name: {} for name in spec.self_validated}
    relaxed = {**root, "properties": {**root["properties"], **free}}
    checked, problems = validate(relaxed, arguments, patterns=patterns)
    if problems:
        return checked, problems
    for name in free.keys() & checked.keys() & root["properties"].keys():
        schema = root["properties"][name]
        repaired, found = validate(part_as_root(schema, root), checked[name], patterns=patterns)
        if not found:
            checked[name] = repaired
        else:
            problems += _unknown_keys(schema, root, checked[name], (name,))
    return checked, problems[:MAX_PROBLEMS]


def _unknown_keys(schema: Any, root: Schema, value: object, path: Path) -> Iterator[Problem]:
    """Yield each key that the schema has no place for, whatever else is wrong with the value."""
    pending = [([schema], value, path)]
    steps = 0
    while pending:
        schemas, value, path = pending.pop()
        options = [option for one in schemas for option in alternatives(one, root)]
        steps += 1 + len(options) * (len(value) if isinstance(value, Mapping | list | tuple) else 0)
        if steps > MAX_STEPS or len(path) > MAX_DEPTH:
            yield Problem(path[:1], "is too large or too deeply nested to check")
            return
        if isinstance(value, list | tuple):
            inner = [one.get("items") for one in options]
            inner += [part for one in options for part in one.get("prefixItems", ())]
            pending += [(inner, item, (*path, index)) for index, item in enumerate(value)]
        elif isinstance(value, Mapping):
            objects = [
                one for one in options if one.keys() & {"properties", "additionalProperties"}
            ]
            known = [name for one in objects for name in one.get("properties", ())]
            for key, item in value.items():
                inner = [_field_schema(one, key) for one in objects]
                if inner and all(part is False for part in inner):
                    yield Problem(
                        (*path, key), f"is not a known field.{suggestion(str(key), known)}"
                    )
                else:
                    pending.append((inner, item, (*path, key)))


def _field_schema(record: Schema, key: object) -> Any:
    return record.get("properties", {}).get(key, record.get("additionalProperties", True))


def name_arguments(
    spec: ToolSpec, positional: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the arguments of a Python call, all by name."""
    names = list(spec.input_schema.get("properties", ()))
    if len(positional) > len(names):
        raise ToolArgumentError(
            f"`{spec.name}` takes {len(names)} arguments, and was given {len(positional)}."
        )
    arguments = dict(zip(names, positional, strict=False))
    for name in arguments.keys() & named.keys():
        raise ToolArgumentError(f"`{spec.name}` was given `{name}` both by position and by name.")
    return {**arguments, **named}


def argument_error(spec: ToolSpec, problems: Iterable[Problem]) -> ToolArgumentError:
    required = spec.input_schema.get("required", ())
    names = [
        name if name in required else f"{name} (optional)"
        for name in spec.input_schema.get("properties", ())
    ]
    listed = shorten(", ".join(names), 1000)
    lines = [
        f"`{spec.name}` was not run. Correct its arguments and call it again:",
        *(f"- {problem}" for problem in problems),
        f"Its parameters are: {listed}." if names else "It has no parameters.",
    ]
    return ToolArgumentError("\n".join(lines))
