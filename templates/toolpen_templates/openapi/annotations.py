"""JSON Schemas as Python annotations."""

import builtins
import keyword
from dataclasses import dataclass, field, replace
from typing import Any

from toolpen_templates.layout import class_name
from toolpen_templates.openapi.document import Document, Inexpressible, Table, items, table, text
from toolpen_templates.openapi.samples import NO_SAMPLE, fits, is_portable, repeated, sample_of

MAX_SCHEMAS = 20_000
MAX_NESTING = 40

_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_FORMATS = {"date": "date", "date-time": "datetime", "uuid": "UUID"}
_NUMBER_BOUNDS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}
_BOUNDS = {
    **dict.fromkeys(("int", "float"), _NUMBER_BOUNDS | {"multipleOf": "multiple_of"}),
    "str": {"minLength": "min_length", "maxLength": "max_length"},
    "list": {"minItems": "min_length", "maxItems": "max_length"},
}
_IMPLIED = {"properties": "object", "additionalProperties": "object", "items": "array", "prefixItems": "array"}
_IMPORTED = {"Annotated", "Any", "Field", "Literal", "NotRequired", "ToolError", "TypedDict", "UUID"}


@dataclass(frozen=True)
class Annotation:
    """The members of a union, as source. It is `forward` if it names a class that is not finished yet."""

    members: tuple[str, ...]
    sample: object
    forward: bool = False
    default: object = None

    @property
    def source(self) -> str:
        return " | ".join(self.members)

    @property
    def is_object(self) -> bool:
        return isinstance(self.sample, dict) or any(member.startswith("dict[") for member in self.members)

    def __or__(self, other: "Annotation") -> "Annotation":
        members = sorted(dict.fromkeys(self.members + other.members), key=lambda member: member == "None")
        sample = next((s for s in (self.sample, other.sample) if s is not NO_SAMPLE and s is not None), NO_SAMPLE)
        return Annotation(
            ("Any",) if "Any" in members else tuple(members),
            None if sample is NO_SAMPLE and "None" in members else sample,
            self.forward or other.forward,
            other.default if self.default is None else self.default,
        )


NONE = Annotation(("None",), None)
ANY = Annotation(("Any",), "example")


@dataclass(frozen=True)
class Member:
    """A property of an object."""

    key: str
    schema: Table
    is_required: bool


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
        return replace(self, hint=reference.rpartition("/")[2], reference=reference, within=self.within | {reference})

    def inside(self, hint: str = "") -> "Place":
        return replace(self, hint=hint or self.hint, reference="", depth=self.depth + 1)


@dataclass
class Annotator:
    """Writes one tool's annotations, and collects the classes that they name.

    What is sent is typed exactly. What is received is typed by its shape alone, with room for nulls and further keys,
    so that an API that has drifted from its document still answers.
    """

    document: Document
    classes: list[str] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)
    _known: dict[tuple[str, bool], Annotation] = field(default_factory=dict)
    _schemas: int = 0

    def annotate(self, node: object, place: Place) -> Annotation:
        reference = _reference(node)
        schema = self.merged(node)
        if place.depth > MAX_NESTING or (reference in place.within and not schema.get("properties")):
            return ANY  # Only a class can name itself.
        place = place.at(reference)
        alternatives = items(schema.get("oneOf")) or items(schema.get("anyOf"))
        if place.sent and (choices := _choices(schema)):
            found = choices
        elif alternatives:
            # What stands beside the alternatives holds for each of them.
            shared = {key: schema[key] for key in ("type", "default", "properties", "required") if key in schema}
            parts = [
                {"allOf": [shared, part]} if "properties" in shared else shared | table(part) for part in alternatives
            ]
            found = _union([self.annotate(part, place.inside()) for part in parts])
        else:
            found = _union([self._of_kind(kind, schema, place) for kind in _kinds(schema)])
        return found | NONE if schema.get("nullable") is True else found

    def merged(self, node: object, depth: int = 0) -> Table:
        """Give a schema with its reference followed and the parts of its `allOf` folded in."""
        schema = self.document.follow(node)
        self._schemas += 1
        if self._schemas > MAX_SCHEMAS:
            raise Inexpressible(f"its types have more parts than the limit of {MAX_SCHEMAS:,}")
        if not items(schema.get("allOf")) or depth > MAX_NESTING:
            return schema
        whole: Table = {}
        for part in (*(self.merged(part, depth + 1) for part in schema["allOf"]), schema):
            properties = table(whole.get("properties")) | table(part.get("properties"))
            required = items(whole.get("required")) + items(part.get("required"))
            whole |= part | ({"properties": properties, "required": required} if properties or required else {})
        return {key: value for key, value in whole.items() if key != "allOf"}

    def members(self, schema: Table, *, sent: bool) -> list[Member]:
        unwanted = "readOnly" if sent else "writeOnly"
        return [
            Member(key, table(node), key in items(schema.get("required")))
            for key, node in table(schema.get("properties")).items()
            if self.merged(node).get(unwanted) is not True
        ]

    def _of_kind(self, kind: str, schema: Table, place: Place) -> Annotation:
        sent = place.sent
        if kind == "object":
            return self._object(schema, place)
        if kind == "array":
            item = self.annotate(schema.get("items"), place.inside(f"{place.hint} item"))
            item = ANY if "prefixItems" in schema else item
            bounds = _bounds(schema, "list") if sent else {}
            return Annotation((_bounded(f"list[{item.source}]", bounds),), repeated(item.sample, bounds), item.forward)
        if kind not in _PLAIN:
            return NONE if kind == "null" else ANY
        plain = _FORMATS.get(text(schema.get("format")), "str") if kind == "string" and sent else _PLAIN[kind]
        bounds = _bounds(schema, plain) if sent else {}
        default = schema.get("default") if fits(schema.get("default"), plain, bounds) else None
        return Annotation((_bounded(plain, bounds),), sample_of(schema, plain, bounds), default=default)

    def _object(self, schema: Table, place: Place) -> Annotation:
        reference, sent = place.reference, place.sent
        if known := self._known.get((reference, sent)):
            return known
        members = self.members(schema, sent=sent)
        if not members:
            value = self.annotate(schema.get("additionalProperties"), place.inside(f"{place.hint} value"))
            return Annotation((f"dict[str, {value.source}]",), {}, value.forward)
        name = self._new_name(place.hint, sent)
        if reference:
            self._known[reference, sent] = Annotation((name,), NO_SAMPLE, forward=True)
        fields, sample = {}, {}
        for member in members:
            inner = self.annotate(member.schema, place.inside(member.key))
            fields[member.key] = self._field(member, inner if sent or member.is_required else inner | NONE)
            if member.is_required:
                sample[member.key] = inner.sample
        self.classes.append(_typed_dict(name, fields, is_open=not sent or bool(schema.get("additionalProperties"))))
        finished = Annotation((name,), NO_SAMPLE if any(v is NO_SAMPLE for v in sample.values()) else sample)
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
        name = next(
            name for n in range(1, MAX_SCHEMAS + 2) if (name := f"{stem}{n if n > 1 else ''}") not in self._names
        )
        self._names.add(name)
        return name


def _reference(node: object) -> str:
    """OpenAPI 3.0 allows nothing beside a `$ref`, so a described one is written as an `allOf` of one part."""
    schema = table(node)
    if len(parts := items(schema.get("allOf"))) == 1 and "properties" not in schema:
        schema = table(parts[0])
    return text(schema.get("$ref"))


def _kinds(schema: Table) -> list[str]:
    written = schema.get("type")
    implied = [kind for key, kind in _IMPLIED.items() if key in schema][:1]
    return [text(kind) for kind in items(written)] or ([text(written)] if written else implied or ["any"])


def _union(annotations: list[Annotation]) -> Annotation:
    whole, *others = annotations
    for other in others:
        whole |= other
    return whole


def _choices(schema: Table) -> Annotation | None:
    values = [schema["const"]] if "const" in schema else items(schema.get("enum"))
    named = [value for value in values if value is not None]
    if not named or not all(isinstance(value, str | int) for value in named):
        return None
    choices = Annotation((f"Literal[{', '.join(map(repr, named))}]",), named[0])
    choices = replace(choices, default=schema["default"]) if schema.get("default") in named else choices
    return choices | NONE if None in values else choices


def _bounds(schema: Table, kind: str) -> Table:
    """Give a schema's bounds as keywords of pydantic's Field. What pydantic cannot check is left to the API."""
    bounds: dict[str, Any] = {
        word: schema[key]
        for key, word in _BOUNDS.get(kind, {}).items()
        if type(schema.get(key)) in (int, float) and abs(schema[key]) < 1e300
    }
    for flag, loose, strict in (("exclusiveMinimum", "ge", "gt"), ("exclusiveMaximum", "le", "lt")):
        if schema.get(flag) is True and loose in bounds:  # OpenAPI 3.0 has flags where 3.1 has numbers.
            bounds[strict] = bounds.pop(loose)
    if kind != "float":
        bounds = {word: int(bound) for word, bound in bounds.items() if bound == int(bound)}
    bounds = {word: bound for word, bound in bounds.items() if bound > 0 or word in _NUMBER_BOUNDS.values()}
    if kind == "str" and isinstance(pattern := schema.get("pattern"), str) and is_portable(pattern):
        bounds["pattern"] = pattern
    return bounds


def _bounded(source: str, bounds: Table) -> str:
    return f"Annotated[{source}, Field({', '.join(f'{k}={v!r}' for k, v in bounds.items())})]" if bounds else source


def _typed_dict(name: str, fields: dict[str, str], *, is_open: bool) -> str:
    options = ", extra_items=Any" if is_open else ""
    if all(key.isascii() and key.isidentifier() and not keyword.iskeyword(key) and key[:2] != "__" for key in fields):
        return "\n    ".join([f"class {name}(TypedDict{options}):", *(f"{k}: {v}" for k, v in fields.items())])
    return f"{name} = TypedDict({name!r}, {{{', '.join(f'{k!r}: {v}' for k, v in fields.items())}}}{options})"
