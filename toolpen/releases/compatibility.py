"""Whether a new schema breaks a caller of the old one. In doubt, it does."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from toolpen_sdk.errors import PackError
from toolpen_sdk.json_schema import TYPES, Schema, resolve, types_of
from toolpen_sdk.validation import validate
from toolpen_sdk.wording import expectation, literal

MAX_STEPS = 200_000

_LOWER_BOUNDS = ("minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maxLength", "maxItems", "maxProperties")
# Keywords that are compared only for being the same.
_OPAQUE = (
    *(
        "pattern",
        "format",
        "contentMediaType",
        "uniqueItems",
        "patternProperties",
        "contains",
        "not",
        "if",
        "then",
    ),
    *("else", "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties"),
)
_FORMATS_OF_ANY_TEXT = ("path", "binary", "password")


@dataclass(frozen=True)
class Break:
    path: str  # Such as ".box.sides[]"; empty for the value itself.
    keyword: str
    message: str


def input_breaks(old: Schema, new: Schema) -> list[Break]:
    """List the ways in which arguments that were valid no longer are."""
    found = _compare(old, new, is_output=False)
    before, after = list(old.get("properties", ())), list(new.get("properties", ()))
    if set(before) <= set(after) and after[: len(before)] != before:
        found.append(
            Break(
                "",
                "order",
                f"is now ({', '.join(after)}), which breaks code that passes them by position",
            )
        )
    return found


def output_breaks(old: Schema, new: Schema) -> list[Break]:
    """List the ways in which a result may now differ from what was promised."""
    return _compare(new, old, is_output=True)


def _compare(sent: Schema, taken: Schema, *, is_output: bool) -> list[Break]:
    if sent == taken:
        return []
    try:
        return _Comparison(sent, taken, is_output).breaks(sent, taken)
    except RecursionError:
        raise PackError("The schemas are nested too deeply to compare.") from None


class _Comparison:
    """Asks whether all that one side may send is taken by the other. For a result, the sender is the new release."""

    def __init__(self, sender: Schema, taker: Schema, is_output: bool) -> None:
        self.sender, self.taker, self.is_output = sender, taker, is_output
        self.open: set[tuple[int, int]] = set()
        self.steps = 0

    def breaks(self, sent: Any, taken: Any) -> list[Break]:
        pair = id(sent), id(taken)
        if taken is True or pair in self.open:  # A recursive type holds if the rest of it does.
            return []
        self.open.add(pair)
        options = self.alternatives(taken, self.taker)
        found = [
            one
            for case in self.alternatives(sent, self.sender)
            for one in self.case_breaks(case, options)
        ]
        self.open.remove(pair)
        kinds = [one for one in found if (one.path, one.keyword) == ("", "type")]
        if kinds:
            old, new = expectation(sent, self.sender), expectation(taken, self.taker)
            old, new = (new, old) if self.is_output else (old, new)
            found = [
                Break("", "type", f"was {old}, and is now {new}"),
                *(one for one in found if one not in kinds),
            ]
        return list(dict.fromkeys(found))

    def alternatives(self, schema: Any, root: Schema) -> list[Schema]:
        """Spell a schema out as a list of plain ones, each with one type."""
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
                    return self.alternatives(
                        {**rest, "if": parts}, root
                    )  # Compared only for being the same.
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
        fitting = [
            one
            for one in options
            if one["type"] in (case["type"], "number" * (case["type"] == "integer"))
        ]
        attempts = [list(self.plain_breaks(case, option)) for option in fitting]
        return sorted(attempts, key=len)[0] if attempts else [Break("", "type", "")]

    def value_breaks(
        self, case: Schema, values: list[Any], options: list[Schema]
    ) -> Iterator[Break]:
        # No pattern of a manifest is run here, so a text cannot be shown to fit a new pattern or format.
        known = [
            one
            for one in options
            if not any(self.is_new(key, case, one) for key in ("pattern", "format"))
        ]
        for value in (value for value in values if _fits(case, value)):
            if not any(
                _fits(option, value) for option in (known if isinstance(value, str) else options)
            ):
                if value is not None and any("enum" in option for option in options):
                    words = "may now be" if self.is_output else "no longer takes"
                    yield Break("", f"enum={value}", f"{words} {literal(value)}")
                else:
                    yield Break("", "type", "")

    def is_new(self, key: str, sent: Schema, taken: Schema) -> bool:
        """Tell whether the taker asks something by a keyword that is compared only for being the same."""
        if not taken.get(key) or (key == "format" and taken[key] in _FORMATS_OF_ANY_TEXT):
            return False
        if taken[key] != sent.get(key):
            return True
        same_types = all(
            self.sender.get(shared) == self.taker.get(shared) for shared in ("$defs", "definitions")
        )
        return not same_types and '"$ref"' in json.dumps(taken[key])

    def plain_breaks(self, sent: Schema, taken: Schema) -> Iterator[Break]:
        changed = [key for key in ("enum", *_OPAQUE) if self.is_new(key, sent, taken)]
        changed += [key for key in _LOWER_BOUNDS if taken.get(key, 0) > sent.get(key, 0)]
        changed += [
            key
            for key in _UPPER_BOUNDS
            if key in taken and taken[key] < sent.get(key, float("inf"))
        ]
        if sent["type"] in ("integer", "number"):
            changed += _tighter_numbers(sent, taken)
        for key in changed:
            old, new = (taken, sent) if self.is_output else (sent, taken)
            yield Break("", key, f"had {_setting(old, key)}, and now has {_setting(new, key)}")
        if sent["type"] == "array":
            yield from self.item_breaks(sent, taken)
        if sent["type"] == "object":
            yield from self.field_breaks(sent, taken)

    def item_breaks(self, sent: Schema, taken: Schema) -> Iterator[Break]:
        def item(schema: Schema, index: int) -> Any:
            first = schema.get("prefixItems", ())
            return first[index] if index < len(first) else schema.get("items", True)

        fixed = max(len(sent.get("prefixItems", ())), len(taken.get("prefixItems", ())))
        for index in range(min(fixed + 1, sent.get("maxItems", fixed + 1))):
            yield from self.inside(
                "[]" if index == fixed else f"[{index}]", item(sent, index), item(taken, index)
            )

    def field_breaks(self, sent: Schema, taken: Schema) -> Iterator[Break]:
        has, wants = sent.get("properties", {}), taken.get("properties", {})
        # A record that says nothing of other keys is taken to have none: pydantic drops them.
        others, spare = (
            sent.get("additionalProperties", not has),
            taken.get("additionalProperties", not wants),
        )
        old, new = (wants, has) if self.is_output else (has, wants)
        removed = [
            name for name in old if name not in new and (new or self.is_output or spare is False)
        ]
        for name in removed:
            yield Break(f".{name}", "removed", "is gone")
        for name in taken.get("required", ()):
            if name not in sent.get("required", ()) and name not in removed:
                yield Break(
                    f".{name}",
                    "required",
                    "may now be missing" if self.is_output else "is now required",
                )
        for name in {**has, **wants}:
            if name not in removed and (name in wants or spare is not False):
                yield from self.inside(f".{name}", has.get(name, others), wants.get(name, spare))
        if "propertyNames" in taken:
            keys = {"enum": list(has)} if others is False else sent.get("propertyNames", True)
            as_text = (
                {**keys, "type": "string"}
                if isinstance(keys, dict)
                else keys and {"type": "string"}
            )
            yield from self.inside(".keys", as_text, taken["propertyNames"])
        if spare is False and others is not False and not self.is_output:
            yield Break("", "additionalProperties", "no longer takes other keys")
        elif spare is not False:
            yield from self.inside(".*", others, spare)

    def inside(self, step: str, sent: Any, taken: Any) -> Iterator[Break]:
        return (replace(found, path=step + found.path) for found in self.breaks(sent, taken))


def _fits(plain: Schema, value: object) -> bool:
    return not validate(plain, value, patterns=False, repair=False)[1]


def _tighter_numbers(sent: Schema, taken: Schema) -> Iterator[str]:
    for sign, closed, opened in (
        (1, "minimum", "exclusiveMinimum"),
        (-1, "maximum", "exclusiveMaximum"),
    ):

        def edge(
            schema: Schema, key: str, sign: int = sign, opened: str = opened
        ) -> tuple[float, bool]:
            value = sign * schema[key]
            if key == opened and sent["type"] == "integer":
                return value // 1 + 1, False
            return value, key == opened

        had = max(
            (edge(sent, key) for key in (closed, opened) if key in sent),
            default=(-float("inf"), False),
        )
        yield from (key for key in (closed, opened) if key in taken and edge(taken, key) > had)
    step = sent.get("multipleOf", 1 if sent["type"] == "integer" else None)
    if taken.get("multipleOf") and (step is None or step % taken["multipleOf"]):
        yield "multipleOf"


def _setting(schema: Schema, key: str) -> str:
    return f"{key} {json.dumps(schema[key], ensure_ascii=False)}" if key in schema else f"no {key}"
