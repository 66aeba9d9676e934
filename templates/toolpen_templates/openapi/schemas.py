"""Reading a document's JSON Schemas: what one refers to, and what it comes to once its `allOf` is folded in."""

from dataclasses import dataclass

from toolpen_templates.openapi.document import Document, Inexpressible, Table, items, table, text

MAX_SCHEMAS = 20_000
MAX_NESTING = 40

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
    """Reads the schemas of one operation, up to a limit, since a few references can stand for a vast type."""

    document: Document
    _count: int = 0

    def merged(self, node: object, heirs: tuple[str, ...] = ()) -> Table:
        """Give a schema with its reference followed and the parts of its `allOf` folded in."""
        schema, own = self.document.follow(node), text(table(node).get("$ref"))
        self._count += 1
        if self._count > MAX_SCHEMAS:
            raise Inexpressible(f"its types have more parts than the limit of {MAX_SCHEMAS:,}")
        if any(name and name in heirs for name in map(reference_of, alternatives_of(schema))):
            # A base may list its subtypes. Seen from one of them, that choice has been made.
            schema = {key: value for key, value in schema.items() if key not in ("oneOf", "anyOf")}
        if not items(schema.get("allOf")) or (own and own in heirs) or len(heirs) > MAX_NESTING:
            return schema
        whole: Table = {}
        for part in (*(self.merged(part, (*heirs, own)) for part in schema["allOf"]), schema):
            properties = _refined(table(whole.get("properties")), table(part.get("properties")))
            required = items(whole.get("required")) + items(part.get("required"))
            whole |= part | (
                {"properties": properties, "required": required} if properties or required else {}
            )
        return {key: value for key, value in whole.items() if key != "allOf"}

    def members(self, schema: Table, *, sent: bool) -> list[Member]:
        unwanted = "readOnly" if sent else "writeOnly"
        return [
            Member(key, table(node), key in items(schema.get("required")))
            for key, node in table(schema.get("properties")).items()
            if self.merged(node).get(unwanted) is not True
        ]


def alternatives_of(schema: Table) -> list[object]:
    return items(schema.get("oneOf")) or items(schema.get("anyOf"))


def bases_of(node: object) -> list[str]:
    return [
        name for part in items(table(node).get("allOf")) if (name := text(table(part).get("$ref")))
    ]


def reference_of(node: object) -> str:
    """OpenAPI 3.0 allows nothing beside a `$ref`, so a described or nullable one is written inside an `allOf`."""
    schema, bases = table(node), bases_of(node)
    around = [
        schema.keys() - {"allOf"},
        *(table(part).keys() for part in items(schema.get("allOf"))),
    ]
    if len(bases) == 1 and all(_STRUCTURE.isdisjoint(keys) for keys in around):
        return bases[0]
    return text(schema.get("$ref"))


def _refined(inherited: Table, own: Table) -> Table:
    """A property that is listed again with no type, as with just a bound or an example, keeps the type that it had."""
    return inherited | {
        key: node
        if table(node).keys() & {"type", "$ref", *_STRUCTURE}
        else table(inherited.get(key)) | table(node)
        for key, node in own.items()
    }
