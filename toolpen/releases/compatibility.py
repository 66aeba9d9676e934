"""Whether a new schema breaks a caller of the old one. In doubt, it does."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from toolpen_sdk.errors import PackError
from toolpen_sdk.schema.json_schema import TYPES, Schema, resolve, types_of
from toolpen_sdk.schema.validation import validate
from toolpen_sdk.schema.wording import expectation, literal

MAX_STEPS = 200_000

_LOWER_BOUNDS = ("minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maxLength", "maxItems", "maxProperties")
# Keywords that are compared only for being the same.
_OPAQUE = (
    *("pattern", "format", "contentMediaType", "uniqueItems", "patternProperties", "contains"),
    *("not", "if", "then", "else", "dependentRequired", "dependentSchemas"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_FORMATS_OF_ANY_TEXT = ("path", "binary", "password")


@dataclass(frozen=True)
class Break:
    path: str  # Such as ".box.sides[]"; empty for the value itself.
    keyword: str
    message: str


def input_breaks(old: Schema, new: Schema) -> list[Break]:
    """Return the ways in which arguments that were valid no longer are."""
    found = _compare(old, new, is_output=False)
    before, after = list(old.get("properties", ())), list(new.get("properties", ()))
    if set(before) <= set(after) and after[: len(before)] != before:
        message = f"is now ({', '.join(after)}), which breaks code that passes them by position"
        found.append(Break("", "order", message))
    return found


def output_breaks(old: Schema, new: Schema) -> list[Break]:
    """Return the ways in which a result may now differ from what was promised."""
    return _compare(new, old, is_output=True)


def _compare(sent: Schema, accepted: Schema, *, is_output: bool) -> list[Break]:
    if sent == accepted:
        return []
    try:
        return _Comparison(sent, accepted, is_output).breaks(sent, accepted)
    except RecursionError:
        raise PackError("The schemas are nested too deeply to compare.") from None


class _Comparison:
    """Checks that the receiver accepts all that the sender may send.

    For arguments the sender is the old release, and for a result it is the new one.
    """

    def __init__(self, sender: Schema, receiver: Schema, is_output: bool) -> None:
        self.sender, self.receiver, self.is_output = sender, receiver, is_output
        self.open: set[tuple[int, int]] = set()
        self.steps = 0

    def breaks(self, sent: Any, accepted: Any) -> list[Break]:
        pair = id(sent), id(accepted)
        if accepted is True or pair in self.open:  # A recursive type holds if the rest of it does.
            return []
        self.open.add(pair)
        options = self.alternatives(accepted, self.receiver)
        found = [
            one
            for case in self.alternatives(sent, self.sender)
            for one in self.case_breaks(case, options)
        ]
        self.open.remove(pair)
        kinds = [one for one in found if (one.path, one.keyword) == ("", "type")]
        if kinds:
            old, new = expectation(sent, self.sender), expectation(accepted, self.receiver)
            old, new = (new, old) if self.is_output else (old, new)
            others = [one for one in found if one not in kinds]
            found = [Break("", "type", f"was {old}, and is now {new}"), *others]
        return list(dict.fromkeys(found))

    def alternatives(self, schema: Any, root: Schema) -> list[Schema]:
        """Return a schema as a list of plain ones, each with one type."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise PackError(
                f"The schemas are too intricate to compare: the limit is {MAX_STEPS:,} steps."
            )
        if not isinstance(schema, dict):
            return [{"type": kind} for kind in TYPES] if schema else []
        for keyword in ("$ref", "anyOf", "oneOf", "allOf"):
            if keyword in schema:
                rest = {key: value for key, value in schema.items() if key != keyword}
                parts = [resolve(root, schema[keyword])] if keyword == "$ref" else schema[keyword]
                if keyword == "allOf" and len(parts) != 1:
                    # As an `if`, the parts are compared only for being the same.
                    return self.alternatives({**rest, "if": parts}, root)
                merged = (
                    {**part, **rest} if isinstance(part, dict) else part and rest for part in parts
                )
                return [option for part in merged for option in self.alternatives(part, root)]
        if "const" in schema:
            schema = {**schema, "enum": [schema["const"]]}
        return [{**schema, "type": kind} for kind in types_of(schema) or TYPES]

    def case_breaks(self, case: Schema, options: list[Schema]) -> list[Break]:
        values = {"null": [None], "boolean": [True, False]}.get(case["type"])
        if "enum" in case or values:
            return list(self.value_breaks(case, case.get("enum", values), options))
        types = ("integer", "number") if case["type"] == "integer" else (case["type"],)
        fitting = [option for option in options if option["type"] in types]
        attempts = [list(self.plain_breaks(case, option)) for option in fitting]
        return min(attempts, key=len, default=[Break("", "type", "")])

    def value_breaks(
        self, case: Schema, values: list[Any], options: list[Schema]
    ) -> Iterator[Break]:
        # A manifest's patterns are never run, so no string can be shown to fit a new one.
        string_options = [
            option
            for option in options
            if not any(self.is_new(key, case, option) for key in ("pattern", "format"))
        ]
        for value in values:
            candidates = string_options if isinstance(value, str) else options
            if not _fits(case, value) or any(_fits(option, value) for option in candidates):
                continue
            if value is not None and any("enum" in option for option in options):
                words = "may now be" if self.is_output else "no longer takes"
                yield Break("", f"enum={value}", f"{words} {literal(value)}")
            else:
                yield Break("", "type", "")

    def is_new(self, key: str, sent: Schema, accepted: Schema) -> bool:
        """Return whether the receiver has an opaque keyword that the sender lacks."""
        if not accepted.get(key) or (key == "format" and accepted[key] in _FORMATS_OF_ANY_TEXT):
            return False
        if accepted[key] != sent.get(key):
            return True
        same_types = all(
            self.sender.get(shared) == self.receiver.get(shared)
            for shared in ("$defs", "definitions")
        )
        return not same_types and '"$ref"' in json.dumps(accepted[key])

    def plain_breaks(self, sent: Schema, accepted: Schema) -> Iterator[Break]:
        changed = [key for key in ("enum", *_OPAQUE) if self.is_new(key, sent, accepted)]
        changed += [key for key in _LOWER_BOUNDS if accepted.get(key, 0) > sent.get(key, 0)]
        changed += [
            key
            for key in _UPPER_BOUNDS
            if key in accepted and accepted[key] < sent.get(key, math.inf)
        ]
        if sent["type"] in ("integer", "number"):
            changed += _tighter_numbers(sent, accepted)
        for key in changed:
            old, new = (accepted, sent) if self.is_output else (sent, accepted)
            yield Break("", key, f"had {_setting(old, key)}, and now has {_setting(new, key)}")
        if sent["type"] == "array":
            yield from self.item_breaks(sent, accepted)
        if sent["type"] == "object":
            yield from self.field_breaks(sent, accepted)

    def item_breaks(self, sent: Schema, accepted: Schema) -> Iterator[Break]:
        def item(schema: Schema, index: int) -> Any:
            first = schema.get("prefixItems", ())
            return first[index] if index < len(first) else schema.get("items", True)

        fixed = max(len(sent.get("prefixItems", ())), len(accepted.get("prefixItems", ())))
        for index in range(min(fixed + 1, sent.get("maxItems", fixed + 1))):
            step = "[]" if index == fixed else f"[{index}]"
            yield from self.inside(step, item(sent, index), item(accepted, index))

    def field_breaks(self, sent: Schema, accepted: Schema) -> Iterator[Break]:
        has, wants = sent.get("properties", {}), accepted.get("properties", {})
        # A record that says nothing of other keys is taken to have none: pydantic drops them.
        others = sent.get("additionalProperties", not has)
        spare = accepted.get("additionalProperties", not wants)
        old, new = (wants, has) if self.is_output else (has, wants)
        removed = [
            name for name in old if name not in new and (new or self.is_output or spare is False)
        ]
        for name in removed:
            yield Break(f".{name}", "removed", "is gone")
        for name in accepted.get("required", ()):
            if name not in sent.get("required", ()) and name not in removed:
                message = "may now be missing" if self.is_output else "is now required"
                yield Break(f".{name}", "required", message)
        for name in {**has, **wants}:
            if name not in removed and (name in wants or spare is not False):
                yield from self.inside(f".{name}", has.get(name, others), wants.get(name, spare))
        if "propertyNames" in accepted:
            keys = {"enum": list(has)} if others is False else sent.get("propertyNames", True)
            if keys is not False:
                keys = {**({} if keys is True else keys), "type": "string"}
            yield from self.inside(".keys", keys, accepted["propertyNames"])
        if spare is False and others is not False and not self.is_output:
            yield Break("", "additionalProperties", "no longer takes other keys")
        elif spare is not False:
            yield from self.inside(".*", others, spare)

    def inside(self, step: str, sent: Any, accepted: Any) -> Iterator[Break]:
        return (replace(found, path=step + found.path) for found in self.breaks(sent, accepted))


def _fits(plain: Schema, value: object) -> bool:
    return not validate(plain, value, patterns=False, repair=False)[1]


def _tighter_numbers(sent: Schema, accepted: Schema) -> Iterator[str]:
    is_integer = sent["type"] == "integer"
    for keywords in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        promised = [_strictness(key, sent[key], is_integer) for key in keywords if key in sent]
        strictest = max(promised, default=(-math.inf, False))
        for key in keywords:
            if key in accepted and _strictness(key, accepted[key], is_integer) > strictest:
                yield key
    step = sent.get("multipleOf", 1 if sent["type"] == "integer" else None)
    if accepted.get("multipleOf") and (step is None or step % accepted["multipleOf"]):
        yield "multipleOf"


def _strictness(keyword: str, bound: float, is_integer: bool) -> tuple[float, bool]:
    """Return a key that is the greater, the fewer numbers a bound lets through."""
    value = bound if keyword.lower().endswith("minimum") else -bound
    is_exclusive = keyword.startswith("exclusive")
    if is_exclusive and is_integer:
        return value // 1 + 1, False
    return value, is_exclusive


def _setting(schema: Schema, key: str) -> str:
    return f"{key} {json.dumps(schema[key], ensure_ascii=False)}" if key in schema else f"no {key}"
