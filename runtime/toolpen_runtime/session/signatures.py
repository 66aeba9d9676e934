"""A tool as a model that writes code reads it: a Python signature, and what the author said of it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

DEEPEST = 8
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_CONSTRAINTS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)


def describe(spec: ToolSpec) -> str:
    """Give a tool's signature with its description beneath. There is no `def`, which a model would take as its cue."""
    inputs, outputs = _Types(spec.input_schema), _Types(spec.output_schema)
    required = spec.input_schema.get("required", ())
    parameters = []
    for name, schema in spec.input_schema.get("properties", {}).items():
        default = (
            repr(schema["default"])
            if isinstance(schema, Mapping) and "default" in schema
            else "..."
        )
        parameters.append(
            f"{name}: {inputs.spell(schema, name)}{'' if name in required else f' = {default}'}"
        )
    result = outputs.spell(spec.output_schema, "result")
    signature = f"{spec.name}({', '.join(parameters)}){'' if result == 'Any' else f' -> {result}'}"
    lines = filter(None, [spec.description.strip(), *inputs.notes, *outputs.notes])
    return "\n".join([signature, *(textwrap.indent(line, "  ") for line in lines)])


class _Types:
    """Spells schemas as Python types, and gathers what a type cannot say as notes. Schemas may be a stranger's."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._seen: set[str] = set()
        self.notes: list[str] = []

    def spell(self, schema: object, path: str, depth: int = 0) -> str:
        if not isinstance(schema, Mapping) or depth > DEEPEST:
            return "Any"
        constraints = ", ".join(f"{key} {schema[key]}" for key in _CONSTRAINTS if key in schema)
        if (
            note
            := f"{schema.get('description', '')} {f'({constraints})' if constraints else ''}".strip()
        ):
            self.notes.append(f"{path}: {note}")
        return " | ".join(dict.fromkeys(self._choices(schema, path, depth + 1))) or "Any"

    def _choices(self, schema: Mapping[str, Any], path: str, depth: int) -> Iterator[str]:
        if "$ref" in schema:
            yield self._follow(str(schema["$ref"]), path, depth)
        elif "const" in schema or "enum" in schema:
            yield f"Literal[{', '.join(map(repr, schema.get('enum') or [schema.get('const')]))}]"
        elif branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            yield from (self.spell(branch, path, depth) for branch in branches)
        else:
            kinds = schema.get("type", [])
            for kind in kinds if isinstance(kinds, list) else [kinds]:
                spell = {"array": self._array, "object": self._object}.get(kind)
                yield spell(schema, path, depth) if spell else _SCALARS.get(kind, "Any")

    def _follow(self, reference: str, path: str, depth: int) -> str:
        """Spell a definition out once, under its name. Doing so at each use could take exponential time."""
        name = reference.rpartition("/")[2]
        if reference in self._seen:
            return name
        self._seen.add(reference)
        definitions = self._root.get("$defs") or self._root.get("definitions") or {}
        spelled = self.spell(definitions.get(name), path, depth)
        self.notes.append(f"{name} is {spelled}")
        return name

    def _array(self, schema: Mapping[str, Any], path: str, depth: int) -> str:
        if items := schema.get("prefixItems"):
            return f"tuple[{', '.join(self.spell(item, f'{path}[{i}]', depth) for i, item in enumerate(items))}]"
        item = self.spell(schema.get("items"), f"{path}[]", depth)
        return "list" if item == "Any" else f"list[{item}]"

    def _object(self, schema: Mapping[str, Any], path: str, depth: int) -> str:
        if not schema.get("properties"):
            value = self.spell(schema.get("additionalProperties"), f"{path}[]", depth)
            return "dict" if value == "Any" else f"dict[str, {value}]"
        required = schema.get("required", ())
        fields = (
            f"{name!r}{'' if name in required else '?'}: {self.spell(field, f'{path}[{name!r}]', depth)}"
            for name, field in schema["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
