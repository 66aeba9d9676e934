"""Walking JSON Schemas, and vetting those that came from elsewhere."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

Schema = dict[str, Any]

MAX_SCHEMA_DEPTH = 64
MAX_SCHEMA_VALUES = 100_000

TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")

# Names the class that code gets, such as `pandas.DataFrame`. It is never shown to a provider.
PYTHON_TYPE = "x-python-type"
# Keywords that restrict values, and that the validator does not know.
UNSUPPORTED = frozenset({"$dynamicRef", "$recursiveRef", "extends", "disallow", "divisibleBy"})

# The keywords that hold one schema, a list of them, and a table of them.
_ONE = (
    *("items", "contains", "unevaluatedItems", "not", "if", "then", "else", "contentSchema"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
)
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)
_NUMBERS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    *("minContains", "maxContains"),
)
_TEXTS = ("$ref", "pattern", "format", "description", "contentMediaType", PYTHON_TYPE)
_KINDS: dict[str, Any] = {
    **dict.fromkeys(_ONE, dict | bool),
    **dict.fromkeys((*_MANY, "enum", "required"), list),
    **dict.fromkeys((*_NAMED, "dependentRequired"), dict),
    **dict.fromkeys(_TEXTS, str),
    **dict.fromkeys(_NUMBERS, int | float),
    "type": str | list,
}


def children(schema: Schema) -> Iterator[Any]:
    """Yield the schemas directly inside one. The values of `default` or `enum` are only data."""
    for key, value in schema.items():
        if key == "dependencies":  # Draft 7's, which also holds lists of names.
            yield from (part for part in value.values() if not isinstance(part, list))
        elif key in _NAMED:
            yield from value.values()
        elif key in _MANY:
            yield from value
        elif key in _ONE:
            yield value


def walk(schema: Schema) -> Iterator[Schema]:
    """Yield a schema and every schema inside it."""
    yield schema
    for child in children(schema):
        if isinstance(child, dict):
            yield from walk(child)


def rewrite(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """Return a copy in which `change` was applied to every schema, innermost first."""
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, dict):
            result[key] = {name: rewrite(child, change) for name, child in value.items()}
        elif key in _MANY and isinstance(value, list):
            result[key] = [rewrite(child, change) for child in value]
        elif key in _ONE:
            result[key] = rewrite(value, change)
    return change(result)


def without_python_types(schema: Schema) -> Schema:
    """Return a deep copy of a schema as a provider is shown it."""
    shown = copy.deepcopy(schema)
    for part in walk(shown):
        part.pop(PYTHON_TYPE, None)
    return shown


def resolve(root: Schema, reference: str) -> Schema | None:
    """Follow a local `$ref`. Any other kind returns None: nothing is ever fetched."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for part in reference.split("/")[1:]:
        if "%" in part:
            from urllib.parse import unquote

            part = unquote(part)
        part = part.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(part) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else None


def part_as_root(part: Any, root: Schema) -> Schema:
    """Return a part of a schema as a whole one, whose references still hold."""
    shared: Schema = {key: root[key] for key in ("$defs", "definitions") if key in root}
    return {**shared, "allOf": [part]}


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """Return a schema, and those that it refers to or combines, each once."""
    found: dict[int, Schema] = {}
    pending = [schema]
    while pending:
        part = pending.pop()
        if isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            inner = [one for key in ("anyOf", "oneOf", "allOf") for one in part.get(key, ())]
            pending += reversed(inner)
            if "$ref" in part:
                pending.append(resolve(root, part["$ref"]))
    return list(found.values())


def types_of(schema: Schema) -> list[str]:
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else list(kind)


def schema_problem(schema: Schema) -> str | None:
    """Say why a schema cannot be worked with, if so: its size, a keyword or a foreign `$ref`."""
    problem = _size_problem(schema)
    if problem:
        return problem
    parts = []
    for part in walk(schema):  # Each part is vetted before the walk looks inside it.
        problem = _keyword_problem(part)
        if problem:
            return problem
        parts.append(part)
    vetted = {id(part) for part in parts}
    references = {part["$ref"] for part in parts if "$ref" in part}
    if references and any("$id" in part for part in parts[1:]):
        return "has an `$id` below its root, which would change what a `$ref` means"
    for reference in references:
        if id(resolve(schema, reference)) not in vetted:
            return f"has a `$ref` that does not point at a schema within it: {reference[:100]!r}"
    return None


def _size_problem(schema: Schema) -> str | None:
    level: list[Any] = [schema]
    count = 0
    for _ in range(MAX_SCHEMA_DEPTH):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, dict | list):
                inner += item.values() if isinstance(item, dict) else item
        level = inner
        count += len(level)
        if count > MAX_SCHEMA_VALUES:
            return f"holds more than the limit of {MAX_SCHEMA_VALUES:,} values"
    return f"is nested deeper than the limit of {MAX_SCHEMA_DEPTH} levels" if level else None


def _keyword_problem(schema: Schema) -> str | None:
    for key, value in schema.items():
        if key in UNSUPPORTED:
            return f"uses `{key}`, which toolpen cannot check"
        if not isinstance(value, _KINDS.get(key, object)):
            return f"has a malformed `{key}`"
    if not all(kind in TYPES for kind in types_of(schema)):
        return f"has a `type` that is none of {', '.join(TYPES)}"
    needs = [one for one in schema.get("dependencies", {}).values() if isinstance(one, list)]
    needs += schema.get("dependentRequired", {}).values()
    for names in (schema.get("required", []), *needs):
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            return "has a malformed `required` or `dependentRequired`"
    if not all(isinstance(child, dict | bool) for child in children(schema)):
        return "holds something else where a schema belongs"
    return None
