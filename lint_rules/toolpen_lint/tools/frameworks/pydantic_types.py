"""The types that pydantic, which every framework but smolagents uses, has no JSON Schema for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.project.scopes import Class, External, last_name
from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.parameters import model_fields

# A library's type is only judged if it is listed, since the library is never imported.
_NO_JSON_FORM_BY_MODULE = {
    "builtins": "any callable all input range slice Exception memoryview",
    "typing": "Callable IO TextIO BinaryIO Awaitable Coroutine",
    "collections.abc": "Callable",
    "io": "BytesIO StringIO TextIOWrapper",
    "socket": "socket",
    "logging": "Logger",
    "sqlite3": "Connection Cursor",
    "subprocess": "Popen",
    "threading": "Thread Event",
    "numpy": "ndarray",
    "pandas": "DataFrame Series",
    "polars": "DataFrame",
    "torch": "Tensor",
    "PIL.Image": "Image",
    "requests": "Session Response",
    "httpx": "Client AsyncClient Response",
}
_NO_JSON_FORM = {
    f"{module}.{name}"
    for module, names in _NO_JSON_FORM_BY_MODULE.items()
    for name in names.split()
}
_ADVICE = "use JSON types, containers, Literal, Enum, a TypedDict, a dataclass or a pydantic model"
_PLAIN_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")
_OWN_SCHEMA = ("WithJsonSchema", "SkipJsonSchema", "GetPydanticSchema", "PlainValidator")


class TypeProblem(NamedTuple):
    message: str
    help: str
    is_refused: bool = True


def reachable(type_: Type, seen: set[Class] | None = None) -> Iterator[Type]:
    """Yield a type, its arguments and its fields' types, less what has a schema of its own."""
    seen = set() if seen is None else seen
    if any(last_name(item.node) in _OWN_SCHEMA for item in type_.metadata):
        return
    yield type_
    inner = list(type_.arguments) if type_.kind != "external" else []
    if type_.kind == "model" and type_.definition and type_.definition not in seen:
        seen.add(type_.definition)
        inner += [field.type for field in model_fields(type_.definition)]
    for each in inner:
        yield from reachable(each, seen)


def pydantic_problem(type_: Type, allowed: tuple[str, ...] = ()) -> TypeProblem | None:
    for part in reachable(type_):
        is_listed = part.name in _NO_JSON_FORM and part.name not in allowed
        if is_listed or (part.kind == "class" and _is_plain(part)):
            return TypeProblem(f"`{part.short_name}` has no JSON form", _ADVICE)
    return None


def _is_plain(type_: Type) -> bool:
    assert type_.definition is not None
    lineage = type_.definition.lineage
    if any(isinstance(base, External) and base.qualified not in _PLAIN_BASES for base in lineage):
        return False
    has_schema = type_.definition.member("__get_pydantic_core_schema__")
    return not has_schema and not type_.definition.node.decorator_list
