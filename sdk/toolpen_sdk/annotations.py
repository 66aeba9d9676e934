"""Making annotations that pydantic refuses acceptable to it: Pillow images, and `typing.TypedDict` on Python 3.11."""

from __future__ import annotations

import functools
import operator
import sys
import types
import typing
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin

import pydantic
import typing_extensions

from toolpen_sdk.media import IMAGE_SCHEMA, is_image_type, open_image


def adapt(annotation: Any, namespace: Mapping[str, Any]) -> Any:
    if sys.version_info < (3, 12):
        _teach_typed_dicts(annotation, namespace, set())
    return _with_images(annotation)


def _with_images(annotation: Any) -> Any:
    if is_image_type(annotation):
        return Annotated[Any, pydantic.PlainValidator(open_image), pydantic.WithJsonSchema(dict(IMAGE_SCHEMA))]
    origin, arguments = get_origin(annotation), get_args(annotation)
    adapted = tuple(map(_with_images, arguments))
    if all(map(operator.is_, adapted, arguments)):
        return annotation
    return functools.reduce(operator.or_, adapted) if origin in (typing.Union, types.UnionType) else origin[adapted]


def _teach_typed_dicts(annotation: Any, namespace: Mapping[str, Any], seen: set[type]) -> None:
    """Give each standard TypedDict within reach pydantic's hook, pointing at a twin from typing_extensions.

    Swapping it in the annotation would miss those inside the author's dataclasses.
    """
    for part in (*get_args(annotation), *filter(None, [getattr(annotation, "__value__", None)])):
        _teach_typed_dicts(part, namespace, seen)
    record = get_origin(annotation) or annotation
    if not isinstance(record, type) or record in seen:
        return
    if not (typing_extensions.is_typeddict(record) or is_dataclass(record) or hasattr(record, "_fields")):
        return
    seen.add(record)
    hints = typing.get_type_hints(record, localns={**namespace, record.__name__: record}, include_extras=True)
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
