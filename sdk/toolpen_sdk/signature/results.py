"""Checking what a tool returned against what it promised."""

from __future__ import annotations

from typing import Any

from toolpen_sdk.errors import ToolResultError
from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.schema.validation import validate
from toolpen_sdk.text import shorten


def check_annotated_result(name: str, result: object, annotation: Any, shape: Any = None) -> None:
    problem = type_problem(result, annotation, shape)
    if problem:
        raise result_error(name, f"does not fit its return type: {problem}")


def check_declared_result(name: str, result: object, schema: Schema) -> None:
    problems = validate(schema, result, patterns=False, repair=False)[1]
    if problems:
        raise result_error(name, f"does not fit its `output_type`: {problems[0]}")


def type_problem(value: object, annotation: Any, shape: Any = None) -> str | None:
    """Say why a value is not of a type, if so.

    typeguard looks at every item, and runs none of the author's validators. But it knows little
    of pydantic's types, such as a generic model or a URL, so pydantic has the last word.
    """
    if annotation is Any or type(value) is annotation:  # This spares a cell the import.
        return None
    import typeguard

    from toolpen_sdk.signature.shapes import Shape, UnsupportedTypeError

    problem = None
    try:
        typeguard.check_type(
            value,
            annotation,
            collection_check_strategy=typeguard.CollectionCheckStrategy.ALL_ITEMS,
            forward_ref_policy=typeguard.ForwardRefPolicy.IGNORE,
        )
        return None
    except typeguard.TypeCheckError as error:
        problem = shorten(str(error), 500)
    except (NameError, TypeError):
        pass  # typeguard cannot read the annotation.
    try:
        if not isinstance(shape, Shape):
            shape = Shape(annotation, "serialization")
    except UnsupportedTypeError:
        return problem
    mismatch: str | None = shape.mismatch(value)
    return mismatch and (problem or mismatch)


def result_error(name: str, problem: str) -> ToolResultError:
    return ToolResultError(
        f"`{name}` ran, but its result {problem}. The fault is in the tool, not in the call."
    )
