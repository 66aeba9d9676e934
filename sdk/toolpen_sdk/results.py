"""Checking what a tool returned against what it promised."""

from __future__ import annotations

from typing import Any

from toolpen_sdk.errors import ToolResultError
from toolpen_sdk.json_schema import Schema
from toolpen_sdk.text import shorten
from toolpen_sdk.validation import validate


def check_annotated_result(
    name: str, result: object, annotation: Any, schema: Schema | None = None
) -> None:
    if problem := type_problem(result, annotation, schema):
        raise _error(name, f"does not fit its return type: {problem}")


def check_declared_result(name: str, result: object, schema: Schema) -> None:
    if problems := validate(schema, result, patterns=False, repair=False)[1]:
        raise _error(name, f"does not fit its `output_type`: {problems[0]}")


def type_problem(value: object, annotation: Any, schema: Schema | None = None) -> str | None:
    """Ask typeguard about every item of a value. Where it cannot read the annotation, the schema decides."""
    if (
        annotation is Any or type(value) is annotation
    ):  # The common case, which spares a cell the import.
        return None
    import typeguard

    try:
        typeguard.check_type(
            value,
            annotation,
            collection_check_strategy=typeguard.CollectionCheckStrategy.ALL_ITEMS,
            forward_ref_policy=typeguard.ForwardRefPolicy.IGNORE,
        )
    except typeguard.TypeCheckError as error:
        return shorten(str(error), 500)
    except NameError:  # A TypedDict's postponed annotations name a local type, or a type parameter.
        return _schema_problem(value, schema or {})
    return None


def _schema_problem(value: object, schema: Schema) -> str | None:
    from toolpen_sdk.schemas import to_json

    try:
        data = to_json(value) if schema else None
    except (TypeError, ValueError) as error:
        return str(error)
    return next(map(str, validate(schema, data, patterns=False, repair=False)[1]), None)


def _error(name: str, problem: str) -> ToolResultError:
    return ToolResultError(
        f"`{name}` ran, but its result {problem}. The fault is in the tool, not in the call."
    )
