"""Checking a value against a JSON Schema, with one repair: JSON inside a string is unwrapped.

A general validator would not do. Schemas come from untrusted manifests, so the work is bounded.
And a value may be Python's own, such as a tuple or a date, since the model's code sends those.
"""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from toolpen_sdk.errors import suggestion
from toolpen_sdk.schema import patterns as regex
from toolpen_sdk.schema.json_schema import PYTHON_TYPE, UNSUPPORTED, Schema, resolve, types_of
from toolpen_sdk.schema.scalars import (
    PLAIN_KINDS,
    canonical,
    is_whole,
    kind_of,
    number_faults,
    size_faults,
)
from toolpen_sdk.schema.wording import expectation, literal, place
from toolpen_sdk.tables import table_type

MAX_STEPS = 1_000_000
MAX_DEPTH = 150
MAX_PROBLEMS = 8

Path = tuple[object, ...]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ONLY_A_TYPE = frozenset({"type", "description", "default"})
_COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf", *UNSUPPORTED})
_DEPENDENT = ("dependentRequired", "dependentSchemas", "dependencies")
_UNEVALUATED = frozenset({"unevaluatedItems", "unevaluatedProperties"})
_CONDITIONAL = frozenset({"not", "if", *_DEPENDENT, *_UNEVALUATED})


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


class _CannotCheckError(Exception):
    pass


def validate(
    schema: Schema, value: object, *, patterns: bool, repair: bool = True
) -> tuple[Any, list[Problem]]:
    """Return the value, repaired if that makes it fit, and what is still wrong with it.

    `patterns` says whether the schema's regular expressions are trusted. If not, one that cannot
    be run in bounded time is left for the tool itself to check.
    """
    try:
        result = _Validator(schema, patterns).check(schema, value, (), repair=False)
        if result.problems and repair:
            result = _Validator(schema, patterns).check(schema, value, (), repair=True)
            if not result.problems:  # A repair for one keyword may have broken another.
                result = _Validator(schema, patterns).check(schema, result.value, (), repair=False)
    except (_CannotCheckError, RecursionError) as error:
        reason = str(error) if isinstance(error, _CannotCheckError) else _TOO_MUCH
        return value, [Problem((), reason)]
    return result.value, result.problems[:MAX_PROBLEMS]


_TOO_MUCH = (
    "is too large or too deeply nested to check "
    f"(the limits are {MAX_STEPS:,} parts and {MAX_DEPTH} levels of schema)"
)


class _Result:
    """What one schema says of one value."""

    __slots__ = ("evaluated", "is_sure", "path", "problems", "value")

    def __init__(self, value: Any, path: Path) -> None:
        self.value, self.path = value, path
        self.problems: list[Problem] = []
        self.evaluated: set[object] = set()  # The keys or indexes that some keyword has judged.
        self.is_sure = True  # False if something was let through unchecked.

    @property
    def surely_fits(self) -> bool:
        return self.is_sure and not self.problems

    @property
    def is_wrong_kind(self) -> bool:
        first = self.problems[0] if self.problems else None
        return first is not None and first.wrong_kind and first.path == self.path

    def fail(self, *messages: str) -> None:
        self.problems += [Problem(self.path, message) for message in messages]

    def merge(self, other: _Result) -> None:
        """Take in what another schema says of the same value."""
        self.value = self.add_child(other)
        self.evaluated |= other.evaluated

    def add_child(self, child: _Result) -> Any:
        self.problems += child.problems
        self.is_sure &= child.is_sure
        return child.value


class _Validator:
    def __init__(self, root: Schema, trusts_patterns: bool) -> None:
        self._root, self._trusts_patterns = root, trusts_patterns
        self._steps = self._depth = 0
        self._patterns_seen: set[str] = set()
        self._tracks_evaluated = False

    def check(self, schema: Any, value: Any, path: Path, repair: bool) -> _Result:
        if type(schema) is dict and schema.keys() <= _ONLY_A_TYPE and _is_of_type(schema, value):
            self._spend(1)
            return _Result(value, path)
        self._depth += 1
        self._spend(1 if self._depth <= MAX_DEPTH else MAX_STEPS)
        result = self._check_as_is(schema, value, path, repair)
        if repair and result.is_wrong_kind and type(value) is str:
            self._spend(len(value) // 100)
            inner = _unwrapped(value)
            if not isinstance(inner, str):
                repaired = self._check_as_is(schema, inner, path, repair)
                result = result if repaired.is_wrong_kind else repaired
        self._depth -= 1
        return result

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise _CannotCheckError(_TOO_MUCH)

    def _check_as_is(self, schema: Any, value: Any, path: Path, repair: bool) -> _Result:
        result = _Result(value, path)
        if schema is False:
            result.fail("is not allowed")
        if not isinstance(schema, dict) or not schema:
            return result
        if PYTHON_TYPE in schema and table_type(value) == schema[PYTHON_TYPE]:
            return result
        has_conditions = not _CONDITIONAL.isdisjoint(schema)
        self._tracks_evaluated |= has_conditions and not _UNEVALUATED.isdisjoint(schema)
        if not _COMBINING.isdisjoint(schema):
            self._check_combined(schema, result, repair)
        if not result.problems:
            self._check_own(schema, result, repair)
        if has_conditions and not result.problems:
            self._check_conditions(schema, result, repair)
        return result

    def _check_combined(self, schema: Schema, result: _Result, repair: bool) -> None:
        for keyword in UNSUPPORTED & schema.keys():
            raise _CannotCheckError(f"cannot be checked, as its schema uses `{keyword}`")
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            parts.insert(0, resolve(self._root, schema["$ref"]))
            if parts[0] is None:
                raise _CannotCheckError("cannot be checked, as its schema has a foreign `$ref`")
        for part in parts:
            result.merge(self.check(part, result.value, result.path, repair))
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                self._check_options(schema, keyword, result, repair)

    def _check_options(self, schema: Schema, keyword: str, result: _Result, repair: bool) -> None:
        """Take an option that fits as it is, or else once repaired, or else blame the nearest."""
        for repairing in (False, True) if repair else (False,):
            tried = []
            for option in schema[keyword]:
                tried.append(self.check(option, result.value, result.path, repairing))
                if keyword == "anyOf" and not self._tracks_evaluated and tried[-1].surely_fits:
                    break
            fitting = [one for one in tried if not one.problems]
            if fitting:
                break
        else:
            near = [one.problems for one in tried if not one.is_wrong_kind]
            near.sort(key=len)
            result.problems += near[0] if near else [self._mismatch(schema, result)]
            return
        if keyword == "oneOf" and sum(one.is_sure for one in fitting) > 1:
            result.fail("must fit exactly one of its alternatives, and fits several")
        result.value = fitting[0].value
        result.evaluated.update(*(one.evaluated for one in fitting))
        is_sure = any if keyword == "anyOf" else all
        result.is_sure &= is_sure(one.is_sure for one in fitting)

    def _check_conditions(self, schema: Schema, result: _Result, repair: bool) -> None:
        value, path = result.value, result.path
        if "not" in schema:
            forbidden = self.check(schema["not"], value, path, repair=False)
            result.is_sure &= forbidden.is_sure
            if forbidden.surely_fits:
                result.fail(f"must not be {literal(value)}, which its schema rules out by `not`")
        if "if" in schema:
            condition = self.check(schema["if"], value, path, repair=False)
            if condition.problems:
                result.merge(self.check(schema.get("else", True), value, path, repair))
            else:
                result.merge(condition)
                then = schema.get("then", True) if condition.is_sure else True
                result.merge(self.check(then, value, path, repair))
        if isinstance(value, Mapping):
            for keyword in _DEPENDENT:
                self._check_dependents(schema.get(keyword, {}), result, repair)
        if isinstance(value, Mapping) and "unevaluatedProperties" in schema:
            self._check_rest(schema["unevaluatedProperties"], value.items(), result)
        elif isinstance(value, list | tuple) and "unevaluatedItems" in schema:
            self._check_rest(schema["unevaluatedItems"], enumerate(value), result)

    def _check_dependents(self, dependents: Schema, result: _Result, repair: bool) -> None:
        self._spend(len(dependents) // 20)
        for name, needs in dependents.items():
            if name in result.value:
                part = {"required": needs} if isinstance(needs, list) else needs
                result.merge(self.check(part, result.value, result.path, repair))

    def _check_rest(self, schema: Any, parts: Iterable[tuple[Any, Any]], result: _Result) -> None:
        for key, item in parts:
            if key not in result.evaluated:
                result.add_child(self.check(schema, item, (*result.path, key), repair=False))
                result.evaluated.add(key)

    def _check_own(self, schema: Schema, result: _Result, repair: bool) -> None:
        value = result.value.value if isinstance(result.value, enum.Enum) else result.value
        kind = kind_of(value, schema)
        fits_type = True
        if "type" in schema and schema["type"] != kind:
            kinds = types_of(schema)
            if kind == "number" and "number" not in kinds and is_whole(value):
                kind = "integer"
                value = result.value = int(value)
            fits_type = kind in kinds or (kind == "integer" and "number" in kinds)
        if not fits_type or not self._is_chosen(schema, value):
            result.problems.append(self._mismatch(schema, result))
        elif kind in ("integer", "number"):
            result.fail(*number_faults(schema, value))
        elif isinstance(value, str):
            self._check_text(schema, value, result)
        elif kind == "array":
            self._check_items(schema, value, result, repair)
        elif isinstance(value, Mapping):
            self._check_fields(schema, value, result, repair)
        elif kind in ("object", "string"):  # One of Python's own, which conversion will judge.
            result.is_sure = False

    def _mismatch(self, schema: Schema, result: _Result) -> Problem:
        self._spend(5)
        message = f"must be {expectation(schema, self._root)}, not {literal(result.value)}"
        return Problem(result.path, message, wrong_kind=True)

    def _is_chosen(self, schema: Schema, value: object) -> bool:
        if "const" in schema and not self._is_among([schema["const"]], value):
            return False
        return "enum" not in schema or self._is_among(schema["enum"], value)

    def _is_among(self, choices: list[Any], value: object) -> bool:
        self._spend(len(choices) // 20)
        if isinstance(value, str):
            return value in choices
        wanted = self._canonical(value)
        return any(self._canonical(choice) == wanted for choice in choices)

    def _canonical(self, value: object) -> str:
        text = canonical(value)
        self._spend(1 + len(text) // 50)
        return text

    def _matches(self, pattern: str, text: str, result: _Result) -> bool | None:
        if not self._trusts_patterns:
            cost = regex.match_cost(pattern, text)
            self._spend(1 + cost // 100_000 if cost <= regex.MAX_MATCH_COST else 1)
            self._spend(0 if pattern in self._patterns_seen else 2_000)  # For compiling it.
            self._patterns_seen.add(pattern)
        found = regex.matches(pattern, text, is_trusted=self._trusts_patterns)
        if found is None and self._trusts_patterns:
            raise _CannotCheckError(f"cannot be checked against the pattern {pattern[:100]}")
        result.is_sure &= found is not None
        return found

    def _check_text(self, schema: Schema, text: str, result: _Result) -> None:
        result.fail(*size_faults(schema, "string", len(text)))
        if "format" in schema:
            result.is_sure = False
            # pydantic reads the rest of a date, but it would take a bare number for a timestamp.
            if schema["format"] in ("date", "date-time") and not _ISO_DATE.match(text):
                result.problems.append(self._mismatch(schema, result))
        if "pattern" in schema and self._matches(schema["pattern"], text, result) is False:
            result.fail(f"must match the pattern {schema['pattern']}")

    def _check_items(self, schema: Schema, items: Any, result: _Result, repair: bool) -> None:
        result.fail(*size_faults(schema, "array", len(items)))
        first, rest = schema.get("prefixItems", ()), schema.get("items", True)
        self._spend(len(items) // 50)
        if first or not _all_plainly_fit(rest, items):
            result.value = []
            for index, item in enumerate(items):
                if len(result.problems) >= MAX_PROBLEMS:
                    return
                part = first[index] if index < len(first) else rest
                child = self.check(part, item, (*result.path, index), repair)
                result.value.append(result.add_child(child))
            items = result.value
        if self._tracks_evaluated:
            result.evaluated.update(range(len(items) if "items" in schema else len(first)))
        if "contains" in schema:
            self._check_contains(schema, items, result)
        if schema.get("uniqueItems") and len(set(map(self._canonical, items))) < len(items):
            result.fail("must not hold the same item twice")

    def _check_contains(self, schema: Schema, items: Any, result: _Result) -> None:
        tried = [self.check(schema["contains"], item, (), repair=False) for item in items]
        fitting = [index for index, one in enumerate(tried) if not one.problems]
        result.evaluated.update(fitting)
        result.is_sure &= all(one.is_sure for one in tried)
        least, most = schema.get("minContains", 1), schema.get("maxContains", len(items))
        if len(fitting) < least:
            wanted = expectation(schema["contains"], self._root)
            result.fail(f"must have at least {least} of the items that it `contains`: {wanted}")
        elif sum(one.surely_fits for one in tried) > most:
            result.fail(f"must have at most {most} of the items that it `contains`")

    def _check_fields(
        self, schema: Schema, fields: Mapping[Any, Any], result: _Result, repair: bool
    ) -> None:
        result.fail(*size_faults(schema, "object", len(fields)))
        known, required = schema.get("properties", {}), schema.get("required", ())
        self._spend((len(required) + len(fields)) // 20)
        result.value = {}
        for name, item in fields.items():
            if len(result.problems) >= MAX_PROBLEMS:
                return
            path = (*result.path, name)
            parts = self._field_schemas(schema, name, result)
            if parts == [False] and name not in known:
                self._spend(10 * len(known))
                noun = "field" if result.path else "parameter"
                hint = suggestion(str(name), known.keys() - fields.keys())
                result.problems.append(Problem(path, f"is not a known {noun}.{hint}"))
                continue
            for part in parts:
                item = result.add_child(self.check(part, item, path, repair))
                result.evaluated.add(name)
            # A key that is no text, as in a `dict[int, str]`, is for conversion to judge.
            if "propertyNames" in schema and type(name) is str:
                key = self.check(schema["propertyNames"], name, path, repair=False)
                key.problems = [Problem(path, f"as a key {one.message}") for one in key.problems]
                result.add_child(key)
            result.value[name] = item
        for name in [name for name in required if name not in fields][:MAX_PROBLEMS]:
            self._spend(5)
            message = f"is missing: give {expectation(known.get(name), self._root)}"
            result.problems.append(Problem((*result.path, name), message))

    def _field_schemas(self, schema: Schema, name: object, result: _Result) -> list[Any]:
        known = schema.get("properties", ())
        parts = [known[name]] if name in known else []
        for pattern, part in schema.get("patternProperties", {}).items():
            found = self._matches(pattern, str(name), result)
            if found is not False:
                parts.append(part if found else True)
        if not parts and "additionalProperties" in schema:
            return [schema["additionalProperties"]]
        return parts


def _is_of_type(schema: Schema, value: object) -> bool:
    """The quick way through a plain parameter."""
    return type(value) in PLAIN_KINDS and PLAIN_KINDS[type(value)] == schema.get("type")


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
    kinds = set(types_of(schema))
    if "number" in kinds:
        kinds.add("integer")
    return all(PLAIN_KINDS.get(cls) in kinds for cls in set(map(type, items)))
