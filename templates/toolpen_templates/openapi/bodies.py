"""An operation's request body, as parameters of its tool."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from toolpen_templates.layout import python_name
from toolpen_templates.openapi.annotations import Annotation, Annotator, Place
from toolpen_templates.openapi.calls import SEPARATORS, Call
from toolpen_templates.openapi.credentials import is_login_token
from toolpen_templates.openapi.document import Inexpressible, Table, is_true, items, table, text
from toolpen_templates.openapi.schemas import Member, Schemas, alternatives_of
from toolpen_templates.openapi.swagger import FORM, MULTIPART

_JSON = re.compile(r"\*/\*|text/json|application/(\*|([\w.*-]+\+)?json)")
_RAW = re.compile(r"(?!multipart/)[\w.+-]+/[\w.+-]+", re.ASCII)
_FORMS = (FORM, MULTIPART)
_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}


@dataclass(frozen=True)
class Body:
    kind: str
    """The media type in which it is sent."""
    media: Table
    members: list[Member]
    description: str
    is_required: bool


def read_body(schemas: Schemas, operation: Table) -> Body | None:
    body = schemas.document.follow(operation.get("requestBody"))
    if not body:
        return None
    content = media_types(body)
    # A model could only guess how an object is written in XML, say.
    raw = [
        kind
        for kind in filter(_RAW.fullmatch, content)
        if not schemas.merged(table(content[kind]).get("schema")).get("properties")
    ]
    usable = [kind for kind in (*json_kinds(content), *_FORMS, *raw) if kind in content]
    if not usable:
        kinds = " or ".join(content) or "of no media type"
        raise Inexpressible(f"its request body is {kinds}, not JSON, a form, text or a file")
    media = table(content[usable[0]])
    schema = schemas.merged(media.get("schema"))
    members = schemas.members(schema, sent=True)
    if members and schema.get("additionalProperties") is not False:
        members += _unlisted_members(schemas, media, schema)
    description = text(body.get("description")) or text(schema.get("description"))
    is_any_file = "*" in usable[0] and schema.get("format") == "binary"
    kind = "application/octet-stream" if is_any_file else usable[0]
    return Body(kind, media, members, description, is_true(body.get("required")))


def _unlisted_members(schemas: Schemas, media: Table, schema: Table) -> list[Member]:
    """Return the fields that a body's examples have, and that its schema allows but leaves out."""
    examples = [media.get("example"), schema.get("example"), *items(schema.get("examples"))]
    for named in table(media.get("examples")).values():
        with suppress(Inexpressible):  # A tool can do without an example.
            examples.append(schemas.document.follow(named).get("value"))
    required = [key for key in items(schema.get("required")) if isinstance(key, str)]
    listed = {*table(schema.get("properties")), *required}
    needed = {one.key for one in schemas.members(schema, sent=True) if one.is_required}
    kinds: dict[str, list[str]] = {}
    for example in map(table, examples):
        for key, value in example.items():
            if key not in listed and needed <= example.keys():
                kinds.setdefault(key, []).append(_TYPES.get(type(value), "null"))
    description = "Only an example in the API's document has this field."
    return [
        Member(key, {"type": types, "description": description}, is_required=False)
        for key, types in kinds.items()
    ]


def add_body(call: Call, annotator: Annotator, body: Body) -> None:
    is_form = body.kind in _FORMS
    if not is_form and not _JSON.fullmatch(body.kind):
        _add_content(call, body)
        return
    node, members = body.media.get("schema"), body.members
    schema = annotator.schemas.merged(node)
    target = "form" if is_form else "body"
    if not is_form and body.kind != "application/json" and "*" not in body.kind:
        call.add_entry("header", f"'Content-Type': {body.kind!r}")
    if body.kind == MULTIPART:
        annotator.sends_files = True
        call.options["multipart"] = "True"
    if is_form:
        _add_form_styles(call, table(body.media.get("encoding")), members)
    if call.credentials:
        members = [one for one in members if not is_login_token(one.key, one.schema)]
    has_only_members = not alternatives_of(schema) and not schema.get("additionalProperties")
    clashes = {python_name(one.key) for one in members} & {one.name for one in call.parameters}
    is_all_or_nothing = not body.is_required and any(one.is_required for one in members)
    if members and has_only_members and not clashes and not is_all_or_nothing:
        call.entries[target] = _body_fields(call, annotator, members, has_nulls=not is_form)
    elif members or not has_only_members or not _has_no_fields(schema):
        if is_form and not schema:
            node = {"type": "object"}
        annotation = annotator.annotate(node, Place("body", sent=True))
        if is_form and (not annotation.is_object or schema.get("type") == "string"):
            raise Inexpressible("its form has no fields")
        call.options[target] = call.add_parameter(
            "body", "body", annotation, body.description, body.is_required
        )
    elif body.is_required:
        call.options[target] = "{}"


def _add_content(call: Call, body: Body) -> None:
    """Add a body that is sent as it is given."""
    words = f"The content to send, as {body.kind}. {body.description}"
    arguments = [call.add_parameter("body", "body", Annotation(("str",), "example"), words, True)]
    if not body.kind.startswith("text/"):
        flag = Annotation(("bool",), False, default=False)
        words = f"Whether to decode `{arguments[0]}` from base64 before it is sent."
        arguments.append(call.add_parameter("is_base64", "body", flag, words, False))
    call.options["content"] = f"client.as_bytes({', '.join(arguments)})"
    call.add_entry("header", f"'Content-Type': {body.kind!r}")


def _has_no_fields(schema: Table) -> bool:
    """Tell whether an object has nothing for a model to fill in, given that it has no members."""
    return schema.get("additionalProperties") is False or bool(schema.get("properties"))


def _add_form_styles(call: Call, encodings: Table, members: list[Member]) -> None:
    styles = {}
    for member in members:
        encoding = table(encodings.get(member.key))
        style = text(encoding.get("style")) or "form"
        is_joined = not is_true(encoding.get("explode", style == "form")) and style in SEPARATORS
        if style == "deepObject":
            styles[member.key] = style
        elif is_joined and member.schema.get("type") == "array":
            styles[member.key] = SEPARATORS[style]
    nested = [key for key, style in styles.items() if style == "deepObject"]
    separators = {key: style for key, style in styles.items() if style != "deepObject"}
    for keyword, value in (("nested", nested), ("separators", separators)):
        if value:
            call.options[keyword] = repr(value)


def _body_fields(
    call: Call, annotator: Annotator, members: list[Member], *, has_nulls: bool
) -> list[str]:
    """Make a parameter of each field, with which a model does better, and return their entries."""
    entries: list[str] = []
    optional: list[str] = []
    nullable: list[str] = []
    for member in members:
        found = annotator.annotate(member.schema, Place(member.key, sent=True, depth=1))
        # A default is the API's to apply: sent in an update, it would overwrite a value.
        annotation = replace(found, default=None)
        description = text(annotator.schemas.merged(member.schema).get("description"))
        variable = call.add_parameter(
            member.key, "body", annotation, description, member.is_required
        )
        (entries if member.is_required else optional).append(f"{member.key!r}: {variable}")
        if has_nulls and not member.is_required and "None" in found.members:
            nullable.append(member.key)
    if nullable:  # None cannot stand for null, as models pass it for whatever they leave out.
        annotation = Annotation((f"list[Literal[{', '.join(map(repr, nullable))}]]",), [])
        description = "The fields to send as null, which often clears them."
        variable = call.add_parameter("null_fields", "body", annotation, description, False)
        entries.append(f"**dict.fromkeys({variable} or ())")
    if optional:
        entries.append(f"**client.given({{{', '.join(optional)}}})")
    return entries


def json_kinds(content: Table) -> list[str]:
    """Return the media types that may be JSON, or just the one that the client asks for."""
    if "application/json" in content:
        return ["application/json"]
    return list(filter(_JSON.fullmatch, content))


def media_types(owner: Table) -> Table:
    listed = table(owner.get("content")).items()
    return {kind.partition(";")[0].strip().lower(): media for kind, media in listed}
