"""Helping pydantic with images, tables, some enums, and `typing.TypedDict` on Python 3.11."""

from __future__ import annotations

import enum
import functools
import operator
import re
import sys
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, Literal, NotRequired, Required, get_args, get_origin

import pydantic
import pydantic_core
import typing_extensions
from pydantic_core import core_schema

from toolpen_sdk.signature.media import IMAGE_SCHEMA, is_figure_type, is_image_type, open_image
from toolpen_sdk.signature.tables import from_sent, sent_schema, shown_schema
from toolpen_sdk.tables import table_class


def adapt(annotation: Any, namespace: Mapping[str, Any]) -> Any:
    if sys.version_info < (3, 12):
        _teach_typed_dicts(annotation, namespace, set())
    return _convertible(annotation)


def _convertible(annotation: Any) -> Any:
    if annotation is typing.LiteralString:
        return str
    if is_image_type(annotation) or is_figure_type(annotation):
        return Annotated[Any, _Opaque(annotation)]
    origin, arguments = get_origin(annotation), get_args(annotation)
    array = _array_alias(annotation)
    if table_class(get_origin(array) or array):
        return Annotated[Any, _Opaque(get_origin(array) or array, _dtype_of(annotation))]
    members = _unreachable_members(annotation)
    if members:
        find_member = functools.partial(_member_for, members)
        return Annotated[annotation, pydantic.BeforeValidator(find_member)]
    adapted = tuple(map(_convertible, arguments))
    if all(map(operator.is_, adapted, arguments)):
        return annotation
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, adapted)
    return origin[adapted]


@dataclass(frozen=True)
class _Opaque:
    """Tells pydantic of an image, a figure or a table, which it is to pass on as it is."""

    cls: type
    dtype: Any = None

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        as_is = core_schema.is_instance_schema(self.cls)
        converted = core_schema.no_info_plain_validator_function(self._convert)
        return core_schema.lax_or_strict_schema(converted, as_is)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        kind = table_class(self.cls)
        if kind is not None:
            return sent_schema(kind) if handler.mode == "validation" else shown_schema(kind)
        if is_figure_type(self.cls) and handler.mode == "validation":
            raise TypeError("a figure arrives as an image, so take a `PIL.Image.Image`")
        return dict(IMAGE_SCHEMA)

    def _convert(self, value: Any) -> Any:
        kind = table_class(self.cls)
        return open_image(value) if kind is None else from_sent(kind, self.dtype, value)


def _array_alias(annotation: Any) -> Any:
    """Return what `numpy.typing.NDArray` stands for, where it is a `type` statement."""
    alias = get_origin(annotation) or annotation
    is_alias = type(alias).__name__ == "TypeAliasType" and alias.__name__ == "NDArray"
    return alias.__value__ if is_alias else annotation


def _dtype_of(annotation: Any) -> Any:
    """Return the scalar type that an array's annotation names, if it names a concrete one."""
    last = get_args(annotation)[-1:]
    scalar = (get_args(last[0]) or last)[0] if last else None
    name = f"{getattr(scalar, '__module__', '')}.{getattr(scalar, '__name__', '')}"
    is_concrete = re.fullmatch(r"numpy\.(bool_?|(u?int|float|complex)\d+)", name)
    return scalar if is_concrete else None


def _unreachable_members(annotation: Any) -> list[enum.Enum]:
    """Return the members that pydantic cannot find by their JSON form.

    Those are the ones in a Literal, and the ones with a value such as a tuple.
    """
    if get_origin(annotation) is Literal:
        listed = [one for one in get_args(annotation) if isinstance(one, enum.Enum)]
        return [member for member in listed if not isinstance(member, str | int)]
    members: Any = annotation if isinstance(annotation, enum.EnumType) else ()
    return [member for member in members if not isinstance(member.value, str | int | float | None)]


def _member_for(members: list[enum.Enum], value: object) -> object:
    sent = list(value) if isinstance(value, tuple) else value
    return next(
        (member for member in members if pydantic_core.to_jsonable_python(member) == sent), value
    )


def _teach_typed_dicts(annotation: Any, namespace: Mapping[str, Any], seen: set[type]) -> None:
    """Point pydantic from each standard TypedDict within reach to a twin from typing_extensions.

    Swapping it in the annotation would miss those inside the author's dataclasses.
    """
    for part in (*get_args(annotation), *filter(None, [getattr(annotation, "__value__", None)])):
        _teach_typed_dicts(part, namespace, seen)
    record = get_origin(annotation) or annotation
    if not isinstance(record, type) or record in seen:
        return
    is_named_tuple = hasattr(record, "_fields")
    if not (typing_extensions.is_typeddict(record) or is_dataclass(record) or is_named_tuple):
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

    def twins_schema(source: Any, handler: pydantic.GetCoreSchemaHandler) -> Any:
        return handler.generate_schema(twin[get_args(source)] if get_args(source) else twin)

    record.__get_pydantic_core_schema__ = staticmethod(twins_schema)
