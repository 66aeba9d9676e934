"""Making an input schema from elsewhere one that toolpen can check calls against."""

from __future__ import annotations

import keyword
import re

from toolpen_sdk.errors import ToolDefinitionError
from toolpen_sdk.schema.json_schema import Schema, rewrite, schema_problem

_OPENING_KEYWORDS = frozenset(
    {"additionalProperties", "patternProperties", "unevaluatedProperties"}
    | {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}
)


def foreign_schema(name: str, schema: Schema) -> Schema:
    """Vet a tool's input schema, and respell what older drafts wrote otherwise."""
    try:
        respelled: Schema = {"properties": {}, **rewrite(schema, modernised), "type": "object"}
        problem = schema_problem(respelled)
    except RecursionError:
        problem = "is nested too deeply"
    if problem:
        raise ToolDefinitionError(f"The schema of the tool {name!r} {problem}.")
    return respelled


def modernised(part: Schema) -> Schema:
    """Return one level of a schema as draft 2020-12 writes it, without its title."""
    if isinstance(part.get("items"), list):
        part["prefixItems"] = part.pop("items")
        if "additionalItems" in part:
            part["items"] = part.pop("additionalItems")
    if isinstance(part.get("required"), bool):
        del part["required"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(part.get(exclusive), bool) and part.pop(exclusive) and bound in part:
            part[exclusive] = part.pop(bound)
    return {key: value for key, value in part.items() if key not in ("title", "$schema")}


def closed(part: Schema) -> Schema:
    """Return a schema that refuses the keys that it does not list, unless it provides for them."""
    if "properties" not in part or part.keys() & _OPENING_KEYWORDS:
        return part
    return {**part, "additionalProperties": False}


def with_python_names(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """Respell parameters such as `from` or `page-size`, which code could not pass by name.

    Return the new schema, and each parameter's old name by its new one.
    """
    spellings: dict[str, str] = {}
    taken = set(schema["properties"])
    for name in schema["properties"]:
        spelling = name
        if not name.isidentifier():
            spelling = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        while keyword.iskeyword(spelling) or (spelling != name and spelling in taken):
            spelling += "_"
        taken.add(spelling)
        spellings[name] = spelling
    properties = {spellings[name]: part for name, part in schema["properties"].items()}
    respelled = {**schema, "properties": properties}
    if "required" in schema:
        respelled["required"] = [spellings.get(name, name) for name in schema["required"]]
    return respelled, {new: old for old, new in spellings.items()}
