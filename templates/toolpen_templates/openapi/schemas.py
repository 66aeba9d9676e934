"""Reading a document's JSON Schemas: what one refers to, and what its `allOf` comes to."""

from dataclasses import dataclass

from toolpen_templates.openapi.document import (
    Document,
    Inexpressible,
    Table,
    is_true,
    items,
    reference_in,
    table,
)

MAX_SCHEMAS = 50_000
MAX_NESTING = 40

_IDENTIFIERS = ("id", "_id", "gid", "uuid")
_STRUCTURE = frozenset(
    {"properties", "required", "additionalProperties", "items", "allOf", "oneOf", "anyOf"}
)


@dataclass(frozen=True)
class Member:
    """A property of an object."""

    key: str
    schema: Table
    is_required: bool


@dataclass
class Schemas:
    """Reads one operation's schemas, up to a limit: a few references can stand for a vast type."""

    document: Document
    _count: int = 0

    def merged(self, node: object, heirs: tuple[str, ...] = ()) -> Table:
        """Return a schema with its reference followed and the parts of its `allOf` folded in."""
        schema, own = self.document.follow(node), reference_in(node)
        self._count += 1
        if self._count > MAX_SCHEMAS:
            raise Inexpressible(f"its types have more parts than the limit of {MAX_SCHEMAS:,}")
        if reference_in(schema.get("properties")):
            schema = schema | {"properties": self.document.follow(schema["properties"])}
        if schema.get("patternProperties"):  # Which key has which type is left to the API.
            schema = schema | {"additionalProperties": True}
        if any(name and name in heirs for name in map(reference_of, alternatives_of(schema))):
            # A base may list its subtypes. Seen from one of them, that choice has been made.
            schema = {key: value for key, value in schema.items() if key not in ("oneOf", "anyOf")}
        if not items(schema.get("allOf")) or (own and own in heirs) or len(heirs) > MAX_NESTING:
            return schema
        whole: Table = {}
        for part in (*(self.merged(part, (*heirs, own)) for part in schema["allOf"]), schema):
            properties = _refined(table(whole.get("properties")), table(part.get("properties")))
            required = items(whole.get("required")) + items(part.get("required"))
            whole |= part
            if properties or required:
                whole |= {"properties": properties, "required": required}
        return {key: value for key, value in whole.items() if key != "allOf"}

    def members(self, schema: Table, *, sent: bool, is_nested: bool = False) -> list[Member]:
        """Return the properties that go in one direction.

        A nested object often refers to one that exists, by an ID that is marked `readOnly`. So such
        an ID, and whatever is required, may be sent there.
        """
        properties = table(schema.get("properties"))
        required = [key for key in items(schema.get("required")) if isinstance(key, str)]
        members = []
        for key, node in properties.items():
            if not is_true(self.merged(node).get("readOnly" if sent else "writeOnly")):
                members.append(Member(key, table(node), key in required))
            elif sent and is_nested and (key in required or key in _IDENTIFIERS):
                members.append(Member(key, table(node), is_required=False))
        if sent and properties:
            unlisted = [key for key in dict.fromkeys(required) if key not in properties]
            members += [Member(key, {}, is_required=False) for key in unlisted]
        return members


def alternatives_of(schema: Table) -> list[object]:
    return items(schema.get("oneOf")) or items(schema.get("anyOf"))


def bases_of(node: object) -> list[str]:
    return list(filter(None, map(reference_in, items(table(node).get("allOf")))))


def reference_of(node: object) -> str:
    """Return what a schema refers to. In OpenAPI 3.0, a described reference is inside `allOf`."""
    schema, bases = table(node), bases_of(node)
    around = [
        schema.keys() - {"allOf"},
        *(table(part).keys() for part in items(schema.get("allOf"))),
    ]
    if len(bases) == 1 and all(_STRUCTURE.isdisjoint(keys) for keys in around):
        return bases[0]
    return reference_in(schema)


def _refined(inherited: Table, own: Table) -> Table:
    """A property that is listed again with no type, as with just a bound, keeps its old type."""
    properties = dict(inherited)
    for key, node in own.items():
        has_type = table(node).keys() & {"type", "$ref", *_STRUCTURE}
        properties[key] = node if has_type else table(inherited.get(key)) | table(node)
    return properties
