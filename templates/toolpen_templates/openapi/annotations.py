"""JSON Schemas as Python annotations."""

import builtins
import functools
import itertools
import json
import keyword
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from toolpen_sdk.text import shorten
from toolpen_templates.layout import class_name
from toolpen_templates.openapi.bounds import as_number, bounded, bounds_of, for_integers
from toolpen_templates.openapi.document import Table, is_true, items, table, text
from toolpen_templates.openapi.samples import NO_SAMPLE, fits, repeated, sample_of
from toolpen_templates.openapi.schemas import (
    MAX_NESTING,
    Member,
    Schemas,
    alternatives_of,
    bases_of,
    reference_of,
)

MAX_RESULT_FIELDS = 100
MAX_RESULT_DESCRIPTION_LENGTH = 200

_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
# These stay text, as Python would respell them: in lower case, or with other digits for a second.
_FORMATS = {"date-time": "2030-01-31T12:00:00Z", "uuid": "12345678-1234-4234-8234-123456789abc"}
_IMPLIED = {
    "properties": "object",
    "additionalProperties": "object",
    "items": "array",
    "prefixItems": "array",
}
_SHARED = ("type", "default", "properties", "required")
_FILE = {
    "required": ["file_name", "file_content"],
    "additionalProperties": False,
    "properties": {
        "file_name": {"type": "string", "minLength": 1, "description": "Such as `notes.txt`."},
        "file_content": {"type": "string", "description": "Its text, or its bytes in base64."},
        "is_base64": {"type": "boolean", "description": "Whether `file_content` is base64."},
        "media_type": {
            "type": "string",
            "pattern": "^[ -~]+$",
            "description": "By default, what the name suggests.",
        },
    },
}
_IMPORTED = {
    "Annotated",
    "Any",
    "Field",
    "Literal",
    "NotRequired",
    "ToolError",
    "TypedDict",
}


class _TooManyFields(Exception):
    """A result is too large to be typed to the depth that was tried."""


@dataclass(frozen=True)
class Annotation:
    """The members of a union, as source. It is `forward` if it names an unfinished class."""

    members: tuple[str, ...]
    sample: object
    forward: bool = False
    default: object = None
    is_object: bool = False

    @property
    def source(self) -> str:
        return " | ".join(self.members)

    def __or__(self, other: "Annotation") -> "Annotation":
        members = list(dict.fromkeys(self.members + other.members))
        members.sort(key=lambda member: member == "None")
        samples = [it for it in (self.sample, other.sample) if it not in (NO_SAMPLE, None)]
        samples.append(None if "None" in members else NO_SAMPLE)
        return Annotation(
            ("Any",) if "Any" in members else tuple(members),
            samples[0],
            self.forward or other.forward,
            other.default if self.default is None else self.default,
            self.is_object or other.is_object,
        )


NONE = Annotation(("None",), None)
ANY = Annotation(("Any",), "example")


@dataclass(frozen=True)
class Place:
    """Where a schema stands: its class's name, its direction, and the references above it."""

    hint: str
    sent: bool
    reference: str = ""
    within: frozenset[str] = frozenset()
    depth: int = 0
    levels: int = MAX_NESTING
    """How many more classes may lie one within another."""

    def at(self, reference: str) -> "Place":
        if not reference:
            return self
        return replace(self, hint=_name_in(reference), reference=reference)

    def inside(self, hint: str = "") -> "Place":
        return replace(self, hint=hint or self.hint, reference="", depth=self.depth + 1)


@dataclass
class Annotator:
    """Writes one tool's annotations, and collects the classes that they name.

    What is sent is typed as the document says. What is received is typed by its shape alone, with
    room for nulls and further keys, so that an API that has drifted still answers.
    """

    schemas: Schemas
    redact: Callable[[str], str]
    """Returns a text without the sample keys in it."""
    classes: list[str] = field(default_factory=list)
    sent_keys: set[str] = field(default_factory=set)
    sends_files: bool = False
    _names: set[str] = field(default_factory=set)
    _known: dict[tuple[str, bool, bool], Annotation] = field(default_factory=dict)
    _room: float = math.inf
    """For further fields."""

    def annotate_result(self, node: object) -> Annotation:
        """Type as many levels of a result as stay small. In some APIs every type leads to all."""
        for levels in (MAX_NESTING, 4, 3, 2):
            names, known = set(self._names), dict(self._known)
            trial = replace(self, classes=[], _names=names, _known=known, _room=MAX_RESULT_FIELDS)
            with suppress(_TooManyFields):
                found = trial.annotate(node, Place("result", sent=False, levels=levels))
                self.classes += trial.classes
                self._names, self._known = names, known
                return found
        return self.annotate(node, Place("result", sent=False, levels=1))

    def annotate(self, node: object, place: Place) -> Annotation:
        reference, schema = reference_of(node), self.schemas.merged(node)
        alternatives = alternatives_of(schema)
        references = {reference} if reference else set(bases_of(node))
        is_named_class = reference and schema.get("properties") and not alternatives
        if place.depth > MAX_NESTING or (references & place.within and not is_named_class):
            return ANY  # Only a class can name itself.
        place = replace(place.at(reference), within=place.within | references)
        choices = _choices(schema) if place.sent else None
        if choices:
            found = choices
        elif alternatives:
            found = union([self._alternative(part, schema, place) for part in alternatives])
        else:
            kinds = _kinds(schema, sent=place.sent)
            found = union([self._of_kind(kind, schema, place) for kind in kinds])
        is_nullable = is_true(schema.get("nullable")) or is_true(schema.get("x-nullable"))
        return found | NONE if is_nullable else found

    def _alternative(self, node: object, owner: Table, place: Place) -> Annotation:
        """What stands beside the alternatives holds for each of them."""
        shared = {key: owner[key] for key in _SHARED if key in owner}
        part = {"allOf": [shared, node]} if "properties" in shared else shared | table(node)
        return self.annotate(part, place.inside(_name_in(reference_of(node))))

    def _of_kind(self, kind: str, schema: Table, place: Place) -> Annotation:
        if kind == "object":
            return self._object(schema, place)
        if place.sent and self.sends_files and _is_file(kind, schema):
            return self._object(_FILE, Place("file", sent=True, reference="file"))
        if kind == "array":
            item = ANY
            if "prefixItems" not in schema:
                item = self.annotate(schema.get("items"), place.inside(f"{place.hint} item"))
            bounds = bounds_of(schema, "list") if place.sent else {}
            source = bounded(f"list[{item.source}]", bounds)
            return Annotation((source,), repeated(item.sample, bounds), item.forward)
        if kind not in _PLAIN:
            return NONE if kind == "null" else ANY
        plain = _PLAIN[kind]
        form = text(schema.get("format")) if kind == "string" and place.sent else ""
        if form in _FORMATS:
            source = bounded("str", {"json_schema_extra": {"format": form}})
            return Annotation((source,), _FORMATS[form])
        if form == "date":
            plain = "date"
        bounds = bounds_of(schema, plain) if place.sent else {}
        members = [bounded(plain, bounds)]
        if plain == "float":  # As a float, 7 would go on as 7.0, and a long ID would be rounded.
            members.insert(0, bounded("int", for_integers(bounds)))
        default = schema.get("default")
        if plain in ("int", "float"):
            default = as_number(default)
        return Annotation(
            tuple(members),
            sample_of(schema, plain, bounds),
            default=default if fits(default, plain, bounds) else None,
        )

    def _object(self, schema: Table, place: Place) -> Annotation:
        sent, is_nested = place.sent, place.depth > 0
        identity = (place.reference, sent, sent and is_nested)
        if identity in self._known:
            return self._known[identity]
        if not place.levels:
            return Annotation(("dict[str, Any]",), {}, is_object=True)
        members = self.schemas.members(schema, sent=sent, is_nested=is_nested)
        if not members:
            values = schema.get("additionalProperties")
            value = self.annotate(values, place.inside(f"{place.hint} value"))
            return Annotation((f"dict[str, {value.source}]",), {}, value.forward, is_object=True)
        self._room -= len(members)
        if self._room < 0:
            raise _TooManyFields
        name = self._new_name(place.hint, sent)
        if place.reference:
            self._known[identity] = Annotation((name,), NO_SAMPLE, forward=True, is_object=True)
        fields, sample = {}, {}
        below = replace(place, levels=place.levels - 1)
        for member in members:
            inner = self.annotate(member.schema, below.inside(member.key))
            if member.is_required:
                sample[member.key] = inner.sample
            elif not sent:
                inner |= NONE
            fields[member.key] = self._field(member, inner, sent=sent)
        if sent:
            self.sent_keys.update(fields)
        allows_more = schema.get("additionalProperties") is not False
        self.classes.append(_typed_dict(name, fields, is_open=not sent or allows_more))
        is_complete = all(value is not NO_SAMPLE for value in sample.values())
        finished = Annotation((name,), sample if is_complete else NO_SAMPLE, is_object=True)
        if place.reference:
            self._known[identity] = finished
        return finished

    def _field(self, member: Member, annotation: Annotation, *, sent: bool) -> str:
        source = repr(annotation.source) if annotation.forward else annotation.source
        description = self.redact(text(member.schema.get("description")))
        if not sent:
            description = shorten(description, MAX_RESULT_DESCRIPTION_LENGTH)
        if description:
            source = f"Annotated[{source}, Field(description={description!r})]"
        return source if member.is_required else f"NotRequired[{source}]"

    def _new_name(self, hint: str, sent: bool) -> str:
        stem = class_name(hint)[:60]
        if (
            not stem[:1].isalpha()
            or keyword.iskeyword(stem)
            or stem in _IMPORTED
            or hasattr(builtins, stem)
        ):
            stem = f"Api{stem}"
        stem += "Result" if stem in self._names and not sent else ""
        names = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        return name


def union(annotations: list[Annotation]) -> Annotation:
    return functools.reduce(operator.or_, annotations)


def _name_in(reference: str) -> str:
    """Return the last step of a reference, or the name of the file if it is to a whole one."""
    file, _, pointer = reference.partition("#")
    return PurePosixPath(pointer).name or PurePosixPath(file).stem


def _kinds(schema: Table, *, sent: bool) -> list[str]:
    written = schema.get("type")
    if written:
        return [text(kind) for kind in items(written) or [written]]
    implied = [kind for key, kind in _IMPLIED.items() if key in schema]
    # Some documents list alternatives under a bare `items`, so an answer is not held to that.
    if not implied or (implied[0] == "array" and not sent):
        return ["any"]
    return implied[:1]


def _is_file(kind: str, schema: Table) -> bool:
    """Swagger 2, OpenAPI 3.0 and OpenAPI 3.1 each say so in their own way."""
    encoding = schema.get("contentEncoding")
    is_raw = "contentMediaType" in schema and not encoding
    is_binary = is_raw or "binary" in (schema.get("format"), encoding)
    return kind == "file" or (kind in ("string", "any") and is_binary)


def _choices(schema: Table) -> Annotation | None:
    values = [schema["const"]] if "const" in schema else items(schema.get("enum"))
    named = [value for value in values if value is not None]
    if schema.get("type") == "string":  # YAML's authors often leave the quotes off a number.
        named = [json.dumps(value) if isinstance(value, int | float) else value for value in named]
    elif schema.get("type") in ("integer", "number"):
        named = [as_number(value) for value in named]
    elif schema.get("type") in ("array", "object"):
        return None  # They are meant for its items.
    if not named or not all(isinstance(value, str | int) for value in named):
        return None
    default = schema["default"] if schema.get("default") in named else None
    sample = next((value for value in named if value != ""), "")
    choices = Annotation((f"Literal[{', '.join(map(repr, named))}]",), sample, default=default)
    return choices | NONE if None in values else choices


def _typed_dict(name: str, fields: dict[str, str], *, is_open: bool) -> str:
    options = ", extra_items=Any" if is_open else ""
    if all(map(_can_be_attribute, fields)):
        lines = [f"{key}: {source}" for key, source in fields.items()]
        return "\n    ".join([f"class {name}(TypedDict{options}):", *lines])
    entries = ", ".join(f"{key!r}: {source}" for key, source in fields.items())
    return f"{name} = TypedDict({name!r}, {{{entries}}}{options})"


def _can_be_attribute(key: str) -> bool:
    is_name = key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
    return is_name and not key.startswith("__")
