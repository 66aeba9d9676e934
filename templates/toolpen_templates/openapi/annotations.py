"""JSON Schemas as Python annotations."""

import builtins
import itertools
import json
import keyword
from dataclasses import dataclass, field, replace
from typing import Any

from toolpen_templates.layout import class_name
from toolpen_templates.openapi.document import Table, items, table, text
from toolpen_templates.openapi.samples import NO_SAMPLE, fits, is_portable, repeated, sample_of
from toolpen_templates.openapi.schemas import (
    MAX_NESTING,
    Member,
    Schemas,
    alternatives_of,
    bases_of,
    reference_of,
)

MAX_CLASSES = 40

_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_FORMATS = {"date": "date", "date-time": "datetime", "uuid": "UUID"}
_NUMBER_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
}
_BOUNDS = {
    **dict.fromkeys(("int", "float"), _NUMBER_BOUNDS | {"multipleOf": "multiple_of"}),
    "str": {"minLength": "min_length", "maxLength": "max_length"},
    "list": {"minItems": "min_length", "maxItems": "max_length"},
}
_IMPLIED = {
    "properties": "object",
    "additionalProperties": "object",
    "items": "array",
    "prefixItems": "array",
}
_IMPORTED = {
    "Annotated",
    "Any",
    "Field",
    "Literal",
    "NotRequired",
    "ToolError",
    "TypedDict",
    "UUID",
}


@dataclass(frozen=True)
class Annotation:
    """The members of a union, as source. It is `forward` if it names a class that is not finished yet."""

    members: tuple[str, ...]
    sample: object
    forward: bool = False
    default: object = None
    is_object: bool = False

    @property
    def source(self) -> str:
        return " | ".join(self.members)

    def __or__(self, other: "Annotation") -> "Annotation":
        members = sorted(
            dict.fromkeys(self.members + other.members), key=lambda member: member == "None"
        )
        sample = next(
            (s for s in (self.sample, other.sample) if s is not NO_SAMPLE and s is not None),
            NO_SAMPLE,
        )
        return Annotation(
            ("Any",) if "Any" in members else tuple(members),
            None if sample is NO_SAMPLE and "None" in members else sample,
            self.forward or other.forward,
            other.default if self.default is None else self.default,
            self.is_object or other.is_object,
        )


NONE = Annotation(("None",), None)
ANY = Annotation(("Any",), "example")


@dataclass(frozen=True)
class Place:
    """Where a schema stands: what to call its class, whether it is sent or received, and the references above it."""

    hint: str
    sent: bool
    reference: str = ""
    within: frozenset[str] = frozenset()
    depth: int = 0

    def at(self, reference: str) -> "Place":
        if not reference:
            return self
        return replace(self, hint=reference.rpartition("/")[2], reference=reference)

    def inside(self, hint: str = "") -> "Place":
        return replace(self, hint=hint or self.hint, reference="", depth=self.depth + 1)


@dataclass
class Annotator:
    """Writes one tool's annotations, and collects the classes that they name.

    What is sent is typed exactly. What is received is typed by its shape alone, with room for nulls and further keys,
    so that an API that has drifted from its document still answers.
    """

    schemas: Schemas
    classes: list[str] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _known: dict[tuple[str, bool], Annotation] = field(default_factory=dict)

    def annotate(self, node: object, place: Place) -> Annotation:
        reference, schema = reference_of(node), self.schemas.merged(node)
        alternatives = alternatives_of(schema)
        references = {reference} if reference else set(bases_of(node))
        is_named_class = reference and schema.get("properties") and not alternatives
        if place.depth > MAX_NESTING or (references & place.within and not is_named_class):
            return ANY  # Only a class can name itself.
        place = replace(place.at(reference), within=place.within | references)
        if place.sent and (choices := _choices(schema)):
            found = choices
        elif alternatives:
            found = _union([self._alternative(part, schema, place) for part in alternatives])
        else:
            found = _union([self._of_kind(kind, schema, place) for kind in _kinds(schema)])
        return found | NONE if schema.get("nullable") is True else found

    def _alternative(self, node: object, owner: Table, place: Place) -> Annotation:
        """What stands beside the alternatives holds for each of them."""
        shared = {
            key: owner[key] for key in ("type", "default", "properties", "required") if key in owner
        }
        part = {"allOf": [shared, node]} if "properties" in shared else shared | table(node)
        return self.annotate(part, place.inside(reference_of(node).rpartition("/")[2]))

    def _of_kind(self, kind: str, schema: Table, place: Place) -> Annotation:
        sent = place.sent
        if kind == "object":
            return self._object(schema, place)
        if kind == "array":
            item = self.annotate(schema.get("items"), place.inside(f"{place.hint} item"))
            item = ANY if "prefixItems" in schema else item
            bounds = _bounds(schema, "list") if sent else {}
            return Annotation(
                (_bounded(f"list[{item.source}]", bounds),),
                repeated(item.sample, bounds),
                item.forward,
            )
        if kind not in _PLAIN:
            return NONE if kind == "null" else ANY
        plain = (
            _FORMATS.get(text(schema.get("format")), "str")
            if kind == "string" and sent
            else _PLAIN[kind]
        )
        bounds = _bounds(schema, plain) if sent else {}
        default = schema.get("default") if fits(schema.get("default"), plain, bounds) else None
        return Annotation(
            (_bounded(plain, bounds),), sample_of(schema, plain, bounds), default=default
        )

    def _object(self, schema: Table, place: Place) -> Annotation:
        reference, sent = place.reference, place.sent
        if known := self._known.get((reference, sent)):
            return known
        if not sent and place.depth > 1 and len(self._names) >= MAX_CLASSES:
            return Annotation(
                ("dict[str, Any]",), {}, is_object=True
            )  # In some APIs every type leads to every other.
        members = self.schemas.members(schema, sent=sent)
        if not members:
            value = self.annotate(
                schema.get("additionalProperties"), place.inside(f"{place.hint} value")
            )
            return Annotation((f"dict[str, {value.source}]",), {}, value.forward, is_object=True)
        name = self._new_name(place.hint, sent)
        if reference:
            self._known[reference, sent] = Annotation(
                (name,), NO_SAMPLE, forward=True, is_object=True
            )
        fields, sample = {}, {}
        for member in members:
            inner = self.annotate(member.schema, place.inside(member.key))
            fields[member.key] = self._field(
                member, inner if sent or member.is_required else inner | NONE
            )
            if member.is_required:
                sample[member.key] = inner.sample
        self.classes.append(
            _typed_dict(name, fields, is_open=not sent or bool(schema.get("additionalProperties")))
        )
        is_complete = all(value is not NO_SAMPLE for value in sample.values())
        finished = Annotation((name,), sample if is_complete else NO_SAMPLE, is_object=True)
        if reference:
            self._known[reference, sent] = finished
        return finished

    def _field(self, member: Member, annotation: Annotation) -> str:
        source = repr(annotation.source) if annotation.forward else annotation.source
        if description := text(member.schema.get("description")):
            source = f"Annotated[{source}, Field(description={description!r})]"
        return source if member.is_required else f"NotRequired[{source}]"

    def _new_name(self, hint: str, sent: bool) -> str:
        stem = class_name(hint)[:60]
        if not stem[:1].isalpha() or stem in _IMPORTED or hasattr(builtins, stem):
            stem = f"Api{stem}"
        stem += "Result" if stem in self._names and not sent else ""
        names = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        return name


def _kinds(schema: Table) -> list[str]:
    written = schema.get("type")
    implied = [kind for key, kind in _IMPLIED.items() if key in schema][:1]
    return [text(kind) for kind in items(written)] or (
        [text(written)] if written else implied or ["any"]
    )


def _union(annotations: list[Annotation]) -> Annotation:
    whole, *others = annotations
    for other in others:
        whole |= other
    return whole


def _choices(schema: Table) -> Annotation | None:
    values = [schema["const"]] if "const" in schema else items(schema.get("enum"))
    named = [value for value in values if value is not None]
    if schema.get("type") == "string":  # YAML's authors often leave the quotes off a number.
        named = [json.dumps(value) if isinstance(value, int | float) else value for value in named]
    if not named or not all(isinstance(value, str | int) for value in named):
        return None
    choices = Annotation((f"Literal[{', '.join(map(repr, named))}]",), named[0])
    choices = (
        replace(choices, default=schema["default"]) if schema.get("default") in named else choices
    )
    return choices | NONE if None in values else choices


def _bounds(schema: Table, kind: str) -> Table:
    """Give a schema's bounds as keywords of pydantic's Field. What pydantic cannot check is left to the API."""
    bounds: dict[str, Any] = {
        word: schema[key]
        for key, word in _BOUNDS.get(kind, {}).items()
        if type(schema.get(key)) in (int, float) and abs(schema[key]) < 1e300
    }
    for flag, loose, strict in (("exclusiveMinimum", "ge", "gt"), ("exclusiveMaximum", "le", "lt")):
        if (
            schema.get(flag) is True and loose in bounds
        ):  # OpenAPI 3.0 has flags where 3.1 has numbers.
            bounds[strict] = bounds.pop(loose)
    if kind != "float":
        bounds = {word: int(bound) for word, bound in bounds.items() if bound == int(bound)}
    bounds = {
        word: bound
        for word, bound in bounds.items()
        if bound > 0 or word in _NUMBER_BOUNDS.values()
    }
    if kind == "str" and isinstance(pattern := schema.get("pattern"), str) and is_portable(pattern):
        bounds["pattern"] = pattern
    return bounds


def _bounded(source: str, bounds: Table) -> str:
    return (
        f"Annotated[{source}, Field({', '.join(f'{k}={v!r}' for k, v in bounds.items())})]"
        if bounds
        else source
    )


def _typed_dict(name: str, fields: dict[str, str], *, is_open: bool) -> str:
    options = ", extra_items=Any" if is_open else ""
    if all(
        key.isascii() and key.isidentifier() and not keyword.iskeyword(key) and key[:2] != "__"
        for key in fields
    ):
        return "\n    ".join(
            [f"class {name}(TypedDict{options}):", *(f"{k}: {v}" for k, v in fields.items())]
        )
    return f"{name} = TypedDict({name!r}, {{{', '.join(f'{k!r}: {v}' for k, v in fields.items())}}}{options})"
