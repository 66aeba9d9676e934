"""Helping pydantic with what it cannot take: Pillow images, some enums, and `typing.TypedDict` on Python 3.11."""

from __future__ import annotations

import enum
import functools
import operator
import sys
import types
import typing
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any, Literal, NotRequired, Required, get_args, get_origin

import pydantic
import pydantic_core
import typing_extensions

from toolpen_sdk.media import IMAGE_SCHEMA, is_image_type, open_image


def adapt(annotation: Any, namespace: Mapping[str, Any]) -> Any:
    if sys.version_info < (3, 12):
        _teach_typed_dicts(annotation, namespace, set())
    return _convertible(annotation)


def _convertible(annotation: Any) -> Any:
    if annotation is typing.LiteralString:
        return str
    if is_image_type(annotation):
        return Annotated[
            Any, pydantic.PlainValidator(open_image), pydantic.WithJsonSchema(dict(IMAGE_SCHEMA))
        ]
    origin, arguments = get_origin(annotation), get_args(annotation)
    if members := _unreachable_members(annotation):
        return Annotated[
            annotation, pydantic.BeforeValidator(functools.partial(_member_for, members))
        ]
    adapted = tuple(map(_convertible, arguments))
    if all(map(operator.is_, adapted, arguments)):
        return annotation
    return (
        functools.reduce(operator.or_, adapted)
        if origin in (typing.Union, types.UnionType)
        else origin[adapted]
    )


def _unreachable_members(annotation: Any) -> list[enum.Enum]:
    """Give the members that pydantic cannot find by their JSON form: in a Literal, or with a value such as a tuple."""
    if get_origin(annotation) is Literal:
        return [
            one
            for one in get_args(annotation)
            if isinstance(one, enum.Enum) and not isinstance(one, str | int)
        ]
    members: Any = annotation if isinstance(annotation, enum.EnumType) else ()
    return [member for member in members if not isinstance(member.value, str | int | float | None)]


def _member_for(members: list[enum.Enum], value: object) -> object:
    sent = list(value) if isinstance(value, tuple) else value
    return next(
        (member for member in members if pydantic_core.to_jsonable_python(member) == sent), value
    )


def _teach_typed_dicts(annotation: Any, namespace: Mapping[str, Any], seen: set[type]) -> None:
    """Give each standard TypedDict within reach pydantic's hook, pointing at a twin from typing_extensions.

    Swapping it in the annotation would miss those inside the author's dataclasses.
    """
    for part in (*get_args(annotation), *filter(None, [getattr(annotation, "__value__", None)])):
        _teach_typed_dicts(part, namespace, seen)
    record = get_origin(annotation) or annotation
    if not isinstance(record, type) or record in seen:
        return
    if not (
        typing_extensions.is_typeddict(record) or is_dataclass(record) or hasattr(record, "_fields")
    ):
        return
    seen.add(record)
    hints = typing.get_type_hints(
        record, localns={**namespace, record.__name__: record}, include_extras=True
    )
    for hint in hints.values():
        _teach_typed_dicts(hint, namespace, seen)
    if typing.is_typeddict(record) and "__get_pydantic_core_schema__" not in vars(record):
        _point_at_twin(record, hints)


def _point_at_twin(record: Any, hints: dict[str, Any]) -> None:
    def marked(name: str, hint: Any) -> Any:
        if get_origin(hint) in (Required, NotRequired):
            return hint
        return Required[hint] if name in record.__required_keys__ else NotRequired[hint]

    body = {
        "__annotations__": {name: marked(name, hint) for name, hint in hints.items()},
        "__module__": record.__module__,
        "__doc__": record.__doc__,
    }
    parameters = getattr(record, "__parameters__", ())
    generic: Any = typing.Generic
    bases = (typing_extensions.TypedDict, *([generic[parameters]] if parameters else []))
    twin: Any = types.new_class(record.__name__, bases, exec_body=lambda space: space.update(body))

    def core_schema(source: Any, handler: pydantic.GetCoreSchemaHandler) -> Any:
        return handler.generate_schema(twin[get_args(source)] if get_args(source) else twin)

    record.__get_pydantic_core_schema__ = staticmethod(core_schema)
