"""Checking a value against a JSON Schema, with one repair: JSON that was sent inside a string is unwrapped.

A general validator would not do. Schemas come from untrusted manifests, so the work is bounded and their patterns can
be left out; and values may be Python's own (tuples, dates, bytes), since the model's code sends those.
"""

from __future__ import annotations

import datetime
import enum
import json
import math
import operator
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from toolpen_sdk.errors import suggestion
from toolpen_sdk.json_schema import Schema, resolve, types_of
from toolpen_sdk.wording import expectation, literal, place

MAX_STEPS = 1_000_000
MAX_DEPTH = 150
MAX_PROBLEMS = 8

Path = tuple[object, ...]

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "more than"),
    "exclusiveMaximum": (operator.lt, "less than"),
}
_SIZES = {
    "string": ("minLength", "maxLength", "characters"),
    "array": ("minItems", "maxItems", "items"),
    "object": ("minProperties", "maxProperties", "keys"),
}
_FORMATTED = {
    "date-time": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
    "duration": datetime.timedelta,
    "uuid": UUID,
    "path": os.PathLike,
    "binary": bytes,
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    wrong_kind: bool = False

    def __str__(self) -> str:
        return f"`{place(self.path)}` {self.message}" if self.path else f"the value {self.message}"


class ConversionError(ValueError):
    """A value fits the schema, but cannot become the annotated type."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


class _TooMuchError(Exception):
    pass


def validate(
    schema: Schema, value: object, *, patterns: bool, repair: bool = True
) -> tuple[Any, list[Problem]]:
    """Give the value, repaired where that makes it fit, and what is still wrong with it."""
    problems: list[Problem] = []
    try:
        return _Validator(schema, patterns).check(schema, value, (), problems, repair, 0), problems[
            :MAX_PROBLEMS
        ]
    except (_TooMuchError, RecursionError):
        limits = f"the limits are {MAX_STEPS:,} parts and {MAX_DEPTH} levels of schema"
        return value, [Problem((), f"is too large or too deeply nested to check ({limits})")]


class _Validator:
    def __init__(self, root: Schema, patterns: bool) -> None:
        self.root = root
        self.patterns = patterns
        self.steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise _TooMuchError

    def check(
        self, schema: Any, value: Any, path: Path, problems: list[Problem], repair: bool, depth: int
    ) -> Any:
        self.spend(1 if depth <= MAX_DEPTH else MAX_STEPS)
        if schema is False:
            problems.append(Problem(path, "is not allowed"))
        if not isinstance(schema, dict) or not schema:
            return value
        found: list[Problem] = []
        result = self.fit(schema, value, path, found, repair, depth + 1)
        if found and repair and found[0].wrong_kind and type(value) is str:
            self.spend(len(value) // 100)
            inner = _unwrapped(value)
            if not isinstance(inner, str):
                again: list[Problem] = []
                repaired = self.fit(schema, inner, path, again, repair, depth + 1)
                if not again or not (again[0].wrong_kind and again[0].path == path):
                    result, found = repaired, again
        problems += found
        return result

    def fit(
        self,
        schema: Schema,
        value: Any,
        path: Path,
        problems: list[Problem],
        repair: bool,
        depth: int,
    ) -> Any:
        if "$ref" in schema:
            value = self.check(
                resolve(self.root, schema["$ref"]), value, path, problems, repair, depth
            )
        for part in schema.get("allOf", ()):
            value = self.check(part, value, path, problems, repair, depth)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            value = self.fit_any(schema, options, value, path, problems, repair, depth)
        if problems:
            return value
        plain = value.value if isinstance(value, enum.Enum) else value
        kind = _PLAIN.get(type(plain)) or _kind(plain, schema)
        if "type" in schema:
            kinds = types_of(schema)
            if (
                kind == "number"
                and "number" not in kinds
                and isinstance(plain, float)
                and plain.is_integer()
            ):
                kind, value, plain = "integer", int(plain), int(plain)
            if kind not in kinds and not (kind == "integer" and "number" in kinds):
                problems.append(self.mismatch(schema, value, path))
                return value
        if not self.is_chosen(schema, plain):
            problems.append(self.mismatch(schema, value, path))
        elif kind in ("integer", "number"):
            problems += (Problem(path, message) for message in _out_of_bounds(schema, plain))
        elif isinstance(plain, str):
            self.check_text(schema, plain, path, problems)
        elif kind == "array":
            return self.check_items(schema, plain, path, problems, repair, depth)
        elif isinstance(plain, Mapping):
            return self.check_fields(schema, plain, path, problems, repair, depth)
        return value

    def fit_any(
        self,
        schema: Schema,
        options: Any,
        value: Any,
        path: Path,
        problems: list[Problem],
        repair: bool,
        depth: int,
    ) -> Any:
        """Take the first option that fits as it is, else the first that a repair makes fit, else blame the nearest."""
        failures: list[list[Problem]] = []
        for repairing in (False, True) if repair else (False,):
            failures = []
            for option in options:
                failures.append([])
                result = self.check(option, value, path, failures[-1], repairing, depth)
                if not failures[-1]:
                    return result
        near = [found for found in failures if not (found[0].wrong_kind and found[0].path == path)]
        problems += sorted(near, key=len)[0] if near else [self.mismatch(schema, value, path)]
        return value

    def mismatch(self, schema: Schema, value: object, path: Path) -> Problem:
        self.spend(5)
        return Problem(
            path, f"must be {expectation(schema, self.root)}, not {literal(value)}", wrong_kind=True
        )

    def is_chosen(self, schema: Schema, value: object) -> bool:
        choices = [schema["const"]] if "const" in schema else schema.get("enum")
        if choices is None:
            return True
        self.spend(len(choices) // 20)
        value = list(value) if isinstance(value, tuple) else value
        return any(
            choice == value and isinstance(choice, bool) == isinstance(value, bool)
            for choice in choices
        )

    def check_text(self, schema: Schema, text: str, path: Path, problems: list[Problem]) -> None:
        problems += _wrong_size(schema, "string", len(text), path)
        # pydantic reads the rest of a date, but it would take a bare number for a timestamp.
        if schema.get("format") in ("date", "date-time") and not _ISO_DATE.match(text):
            problems.append(self.mismatch(schema, text, path))
        if self.patterns and "pattern" in schema and not re.search(schema["pattern"], text):
            problems.append(Problem(path, f"must match the pattern {schema['pattern']}"))

    def check_items(
        self,
        schema: Schema,
        items: Any,
        path: Path,
        problems: list[Problem],
        repair: bool,
        depth: int,
    ) -> Any:
        problems += _wrong_size(schema, "array", len(items), path)
        first, rest = schema.get("prefixItems", ()), schema.get("items", True)
        self.spend(len(items) // 50)
        checked = items
        if first or not _all_plainly_fit(rest, items):
            checked = []
            for index, item in enumerate(items):
                if len(problems) >= MAX_PROBLEMS:
                    break
                part = first[index] if index < len(first) else rest
                checked.append(self.check(part, item, (*path, index), problems, repair, depth))
        if schema.get("uniqueItems") and not problems:
            self.spend(len(checked))
            if len(set(map(repr, checked))) < len(checked):
                problems.append(Problem(path, "must not hold the same item twice"))
        return checked

    def check_fields(
        self,
        schema: Schema,
        fields: Mapping[Any, Any],
        path: Path,
        problems: list[Problem],
        repair: bool,
        depth: int,
    ) -> Any:
        problems += _wrong_size(schema, "object", len(fields), path)
        known, required = schema.get("properties", {}), schema.get("required", ())
        others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        self.spend(len(required) // 20)
        checked = {}
        for name, item in fields.items():
            if len(problems) >= MAX_PROBLEMS:
                return fields
            if name in known or others is not False:
                checked[name] = self.check(
                    known.get(name, others), item, (*path, name), problems, repair, depth
                )
            else:
                self.spend(10 * len(known))
                hint = suggestion(
                    str(name), [candidate for candidate in known if candidate not in fields]
                )
                problems.append(
                    Problem(
                        (*path, name), f"is not a known {'field' if path else 'parameter'}.{hint}"
                    )
                )
        for name in [name for name in required if name not in fields][:MAX_PROBLEMS]:
            self.spend(5)
            problems.append(
                Problem(
                    (*path, name), f"is missing: give {expectation(known.get(name), self.root)}"
                )
            )
        return checked


def _kind(value: object, schema: Schema) -> str | None:
    """Give the JSON type that a Python value stands for under this schema."""
    if (
        isinstance(value, Mapping)
        or is_dataclass(type(value))
        or hasattr(type(value), "model_dump")
    ):
        return "object"
    if isinstance(value, list | tuple | set | frozenset):
        return "array"
    if isinstance(value, Decimal):
        return None if value.is_nan() else "number"
    if isinstance(value, _FORMATTED.get(schema.get("format", ""), ())):
        return "string"
    if "contentMediaType" in schema and (hasattr(value, "__bytes__") or hasattr(value, "getbands")):
        return "string"
    return next((kind for plain, kind in _PLAIN.items() if isinstance(value, plain)), None)


def _unwrapped(text: str) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError):
        return text


def _all_plainly_fit(schema: Any, items: Any) -> bool:
    """The quick way through a long list of strings or numbers."""
    if schema is True or schema == {}:
        return True
    if not isinstance(schema, dict) or schema.keys() != {"type"}:
        return False
    kinds = types_of(schema)
    return {_PLAIN.get(kind) for kind in set(map(type, items))} <= {
        *kinds,
        *["integer"] * ("number" in kinds),
    }


def _out_of_bounds(schema: Schema, number: Any) -> list[str]:
    messages = [
        f"must be {words} {schema[key]}, not {literal(number)}"
        for key, (holds, words) in _BOUNDS.items()
        if key in schema
        and not holds(number, Decimal(str(schema[key])) if type(number) is Decimal else schema[key])
    ]
    if (step := schema.get("multipleOf")) and not _is_multiple(number, step):
        messages.append(f"must be a multiple of {step}")
    return messages


def _is_multiple(number: Any, step: float) -> bool:
    if isinstance(number, int) and isinstance(step, int):
        return number % step == 0
    try:
        return math.isclose(float(number) / step, round(float(number) / step), abs_tol=1e-9)
    except (OverflowError, ValueError):
        return False


def _wrong_size(schema: Schema, kind: str, size: int, path: Path) -> list[Problem]:
    least, most, unit = _SIZES[kind]
    if size < schema.get(least, 0):
        return [Problem(path, f"must have at least {schema[least]} {unit}, not {size}")]
    if size > schema.get(most, size):
        return [Problem(path, f"must have at most {schema[most]} {unit}, not {size}")]
    return []
