"""A tool as a model that writes code reads it: a Python signature, and what the author said."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from toolpen_sdk.schema.json_schema import PYTHON_TYPE

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

MAX_DEPTH = 8
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_BYTES = {"binary": "bytes", "base64url": "bytes"}
# JSON would write these as text, but a result reaches the code as the object itself.
_RESULT_FORMATS = {
    **_BYTES,
    "date-time": "datetime.datetime",
    "date": "datetime.date",
    "time": "datetime.time",
    "duration": "datetime.timedelta",
    **dict.fromkeys(("uuid", "uuid1", "uuid3", "uuid4", "uuid5", "uuid7"), "uuid.UUID"),
}
_CONSTRAINTS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)


def describe(spec: ToolSpec, imports: Collection[str] = ()) -> str:
    """Return a tool's signature, for code that may import `imports`, above its description.

    There is no `def`, which a model would take as its cue to define the function.
    """
    has_pillow = any(name.partition(".")[0] in ("PIL", "*") for name in imports)
    inputs = _Types(spec.input_schema, has_pillow, is_result=False)
    outputs = _Types(spec.output_schema, has_pillow, is_result=True)
    parameters = []
    for name, schema in spec.input_schema.get("properties", {}).items():
        parameter = f"{name}: {inputs.write(schema, name)}"
        if name not in spec.input_schema.get("required", ()):
            has_default = isinstance(schema, Mapping) and "default" in schema
            parameter += f" = {schema['default']!r}" if has_default else " = ..."
        parameters.append(parameter)
    signature = f"{spec.name}({', '.join(parameters)})"
    result = outputs.write(spec.output_schema, "result")
    if result != "Any":
        signature += f" -> {result}"
    lines = dict.fromkeys([spec.description.strip(), *inputs.notes, *outputs.notes])
    return "\n".join([signature, *(textwrap.indent(line, "  ") for line in lines if line)])


class _Types:
    """Writes schemas, which may be a stranger's, as types, and what a type cannot say as notes."""

    def __init__(self, root: Mapping[str, Any], has_pillow: bool, *, is_result: bool) -> None:
        self._root, self._has_pillow, self._is_result = root, has_pillow, is_result
        self._seen: set[str] = set()
        self.notes: list[str] = []

    def write(self, schema: object, path: str, depth: int = 0) -> str:
        if not isinstance(schema, Mapping) or depth > MAX_DEPTH:
            return "Any"
        named_type = self._named_type(schema)
        note = str(schema.get("description", ""))
        constraints = [f"{key} {schema[key]}" for key in _CONSTRAINTS if key in schema]
        if constraints and not named_type:
            note += f" ({', '.join(constraints)})"
        if note:
            self.notes.append(f"{path}: {note.strip()}")
        if named_type:
            return named_type
        return " | ".join(dict.fromkeys(self._choices(schema, path, depth + 1))) or "Any"

    def _named_type(self, schema: Mapping[str, Any]) -> str | None:
        """Return the Python type of a value that JSON has no type for."""
        if PYTHON_TYPE in schema:
            return str(schema[PYTHON_TYPE])
        if schema.get("type") != "string":
            return None
        if not str(schema.get("contentMediaType")).startswith("image/"):
            formats = _RESULT_FORMATS if self._is_result else _BYTES
            return formats.get(str(schema.get("format")))
        if self._has_pillow:
            return "PIL.Image.Image"
        self.notes.append("A PngImage is a file's bytes. Pass it on, or give it as the answer.")
        return "PngImage"

    def _choices(self, schema: Mapping[str, Any], path: str, depth: int) -> Iterator[str]:
        branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if "$ref" in schema:
            yield self._follow(str(schema["$ref"]), path, depth)
        elif "const" in schema or "enum" in schema:
            yield f"Literal[{', '.join(map(repr, schema.get('enum') or [schema.get('const')]))}]"
        elif branches:
            yield from (self.write(branch, path, depth) for branch in branches)
        else:
            kinds = schema.get("type", [])
            for kind in kinds if isinstance(kinds, list) else [kinds]:
                write = {"array": self._array, "object": self._object}.get(kind)
                yield write(schema, path, depth) if write else _SCALARS.get(kind, "Any")

    def _follow(self, reference: str, path: str, depth: int) -> str:
        """Write a definition out once, under its name. Doing so at each use is exponential."""
        name = reference.rpartition("/")[2]
        if reference not in self._seen:
            self._seen.add(reference)
            definitions = self._root.get("$defs") or self._root.get("definitions") or {}
            written = self.write(definitions.get(name), path, depth)
            self.notes.append(f"{name} is {written}")
        return name

    def _array(self, schema: Mapping[str, Any], path: str, depth: int) -> str:
        if schema.get("prefixItems"):
            places = enumerate(schema["prefixItems"])
            items = [self.write(item, f"{path}[{index}]", depth) for index, item in places]
            return f"tuple[{', '.join(items)}]"
        kind = "set" if self._is_result and schema.get("uniqueItems") else "list"
        item = self.write(schema.get("items"), f"{path}[]", depth)
        return kind if item == "Any" else f"{kind}[{item}]"

    def _object(self, schema: Mapping[str, Any], path: str, depth: int) -> str:
        if not schema.get("properties"):
            value = self.write(schema.get("additionalProperties"), f"{path}[]", depth)
            return "dict" if value == "Any" else f"dict[str, {value}]"
        fields = []
        for name, field in schema["properties"].items():
            mark = "" if name in schema.get("required", ()) else "?"
            fields.append(f"{name!r}{mark}: {self.write(field, f'{path}[{name!r}]', depth)}")
        return f"{{{', '.join(fields)}}}"
