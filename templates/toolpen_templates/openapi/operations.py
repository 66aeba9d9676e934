"""One operation of a document, read into what a tool's code needs."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from toolpen_sdk.text import shorten
from toolpen_templates.layout import python_name
from toolpen_templates.openapi.annotations import ANY, NONE, Annotation, Annotator, Place, union
from toolpen_templates.openapi.credentials import (
    Credential,
    credentials,
    is_login_token,
    key_parameter,
)
from toolpen_templates.openapi.document import Inexpressible, Table, is_true, table, text
from toolpen_templates.openapi.endpoints import Endpoint
from toolpen_templates.openapi.naming import ParameterNames, is_respelled
from toolpen_templates.openapi.schemas import Member, alternatives_of
from toolpen_templates.openapi.swagger import FORM
from toolpen_templates.parameters import Parameter

MAX_DESCRIPTION_LENGTH = 5000

# The specification says to ignore the first two. The rest frame the request, so no model sets them.
_CLIENTS_HEADERS = (
    *("accept", "content-type"),
    *("accept-encoding", "connection", "content-length", "host", "transfer-encoding"),
)
_JSON = re.compile(r"\*/\*|application/(\*|([\w.-]+\+)?json)")
_TEXT = re.compile(r"text/(?!event-stream).*|application/([\w.-]+\+)?(xml|yaml)")
_SAYS_NOTHING = re.compile(r"(?i)(ok|success(ful)?( response| operation)?)\.?")
_SEPARATORS = {
    "form": ",",
    "simple": ",",
    "spaceDelimited": " ",
    "pipeDelimited": "|",
    "tabDelimited": "\t",
}
_KEYWORDS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}


@dataclass
class Call:
    """A tool's parameters, and the source of each argument with which it calls the API's client."""

    description: str
    path: str
    credentials: list[Credential]
    names: ParameterNames
    parameters: list[Parameter] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """What the API calls each parameter."""
    entries: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    result: Annotation = ANY
    returns: str = ""
    left_out: list[str] = field(default_factory=list)

    @property
    def keywords(self) -> str:
        tables = {name: "{" + ", ".join(entries) + "}" for name, entries in self.entries.items()}
        return ", ".join(f"{name}={source}" for name, source in (tables | self.options).items())

    def add_entry(self, location: str, source: str) -> None:
        self.entries.setdefault(_KEYWORDS[location], []).append(source)

    def add_parameter(
        self, key: str, location: str, annotation: Annotation, description: str, is_required: bool
    ) -> str:
        """Add a parameter to the tool, and return its name."""
        name = self.names.take(key, location)
        default = None if is_required else repr(annotation.default)
        source = (annotation | NONE if default == "None" else annotation).source
        if not description:
            description = f"The value to send as `{key}`."
        elif is_respelled(key, name):
            description = f"Sent as `{key}`. {description}"
        self.parameters.append(Parameter(name, source, description, default, annotation.sample))
        self.keys.append(key)
        return name


def read_call(endpoint: Endpoint, annotator: Annotator, api: str) -> Call:
    if endpoint.problem:
        raise Inexpressible(endpoint.problem)
    document, operation = annotator.schemas.document, endpoint.operation
    # Documents tell two operations on one path apart by a fragment, or by a fixed query.
    path, _, fixed_query = endpoint.path.partition("#")[0].partition("?")
    if re.search(r"\s", path) or "{" in fixed_query:
        raise Inexpressible("its path holds a space, or a query with variables")
    parameters = _parameters(operation, path)
    body = document.follow(operation.get("requestBody"))
    kind, media = _choose_body(body)
    members = annotator.schemas.members(annotator.schemas.merged(media.get("schema")), sent=True)
    names = ParameterNames([*(name for _, name in parameters), *(one.key for one in members)])
    call = Call(_description(endpoint), path, credentials(document, operation, api), names)

    for name, value in parse_qsl(fixed_query, keep_blank_values=True):
        parameters.pop(("query", name), None)
        call.add_entry("query", f"{name!r}: {value!r}")
    for (location, name), parameter in parameters.items():
        try:
            if not _is_not_for_a_model(call, location, name, parameter, api):
                _add_parameter(call, annotator, location, name, parameter)
        except Inexpressible as error:
            if is_true(parameter.get("required")):
                raise
            call.left_out.append(str(error))
    for credential in call.credentials:
        call.add_entry(credential.location, f"{credential.key!r}: {credential.source}")
    if kind:
        _add_body(call, annotator, body, kind, media, members)
    if endpoint.method == "head":
        call.result = NONE  # Documents often give it the response of GET.
    else:
        _add_result(call, annotator, document.follow(operation.get("responses")))
    return call


def _parameters(operation: Table, path: str) -> dict[tuple[str, str], Table]:
    """Return the parameters by location and name. The path decides which of its own there are."""
    variables = re.findall(r"\{([^{}]*)\}", path)
    listed = {(text(one.get("in")), text(one.get("name"))): one for one in operation["parameters"]}
    for name in variables:
        described = listed.get(("path", name), {"schema": {"type": "string"}})
        listed["path", name] = described | {"required": True}
    return {key: one for key, one in listed.items() if key[0] != "path" or key[1] in variables}


def _description(endpoint: Endpoint) -> str:
    parts = [text(endpoint.operation.get(key)) for key in ("summary", "description")]
    if is_true(endpoint.operation.get("deprecated")):
        parts.append("The API has deprecated this operation.")
    whole = "\n\n".join(dict.fromkeys(filter(None, parts)))
    return shorten(whole, MAX_DESCRIPTION_LENGTH) or f"Call {endpoint.route} of the API."


def _is_not_for_a_model(call: Call, location: str, name: str, parameter: Table, api: str) -> bool:
    """Tell whether the client or a secret supplies a parameter. Add the secret if it is new."""
    if location == "header" and name.lower() in _CLIENTS_HEADERS:
        return True
    if any((location, name.lower()) == (one.location, one.key.lower()) for one in call.credentials):
        return True
    if call.credentials and location != "path" and is_login_token(name, parameter):
        return True  # It is another way to send the same key.
    credential = key_parameter(parameter, api)
    if credential:
        call.credentials.append(credential)
    return credential is not None


def _add_parameter(
    call: Call, annotator: Annotator, location: str, name: str, parameter: Table
) -> None:
    if location not in _KEYWORDS or not name:
        raise Inexpressible(f"the parameter {name!r} is not in a path, query, header or cookie")
    annotation = annotator.annotate(parameter.get("schema"), Place(name, sent=True))
    form = _entry_form(location, name, parameter, annotation)
    schema = annotator.schemas.merged(parameter.get("schema"))
    description = text(parameter.get("description")) or text(schema.get("description"))
    is_required = is_true(parameter.get("required"))
    variable = call.add_parameter(name, location, annotation, description, is_required)
    call.add_entry(location, form.format(key=repr(name), value=variable))


def _entry_form(location: str, name: str, parameter: Table, annotation: Annotation) -> str:
    """Return the form of the dict entry that sends a parameter in the document's style."""
    usual_style = "form" if location in ("query", "cookie") else "simple"
    style = text(parameter.get("style")) or usual_style
    explodes = is_true(parameter.get("explode", style == "form")) and location == "query"
    if "content" not in parameter:
        if location == "query" and style == "deepObject":
            return "**client.spread({key}, {value})"
        if annotation.is_object and explodes:
            return "**client.exploded({key}, {value})"
        if not annotation.is_object and style in _SEPARATORS:
            is_repeated = explodes or "list[" not in annotation.source
            if is_repeated or style == "simple":
                return "{key}: {value}"
            return f"{{key}}: client.joined({{value}}, {_SEPARATORS[style]!r})"
    written = "as a media type" if "content" in parameter else f"in the style {style!r}"
    raise Inexpressible(
        f"the {location} parameter {name!r} is written {written}, "
        "which is not supported for its type"
    )


def _choose_body(body: Table) -> tuple[str, Table]:
    """Return the media type in which a body is sent, and its description. Both may be empty."""
    if not body:
        return "", {}
    content = _media_types(body)
    kind = _json_kind(content) or FORM
    if kind not in content:
        kinds = " or ".join(content) or "of no media type"
        raise Inexpressible(f"its request body is {kinds}, not JSON or a form")
    return kind, table(content[kind])


def _add_body(
    call: Call, annotator: Annotator, body: Table, kind: str, media: Table, members: list[Member]
) -> None:
    node = media.get("schema")
    schema = annotator.schemas.merged(node)
    target = "form" if kind == FORM else "body"
    if kind.endswith("+json"):
        call.add_entry("header", f"'Content-Type': {kind!r}")
    if kind == FORM:
        _add_form_styles(call, table(media.get("encoding")), members)
    if call.credentials:
        members = [one for one in members if not is_login_token(one.key, one.schema)]
    is_required = is_true(body.get("required"))
    has_only_members = not alternatives_of(schema) and not schema.get("additionalProperties")
    clashes = {python_name(one.key) for one in members} & {one.name for one in call.parameters}
    is_all_or_nothing = not is_required and any(one.is_required for one in members)
    if members and has_only_members and not clashes and not is_all_or_nothing:
        call.entries[target] = _body_fields(call, annotator, members)
    elif members or not has_only_members or not _has_no_fields(schema):
        if kind == FORM and not schema:
            node = {"type": "object"}
        annotation = annotator.annotate(node, Place("body", sent=True))
        if kind == FORM and not annotation.is_object:
            raise Inexpressible("its form has no fields")
        description = text(body.get("description")) or text(schema.get("description"))
        call.options[target] = call.add_parameter(
            "body", "body", annotation, description, is_required
        )
    elif is_required:
        call.options[target] = "{}"


def _has_no_fields(schema: Table) -> bool:
    """Tell whether an object has nothing for a model to fill in, given that it has no members."""
    return schema.get("additionalProperties") is False or bool(schema.get("properties"))


def _add_form_styles(call: Call, encodings: Table, members: list[Member]) -> None:
    styles = {}
    for member in members:
        encoding = table(encodings.get(member.key))
        style = text(encoding.get("style")) or "form"
        is_joined = not is_true(encoding.get("explode", style == "form")) and style in _SEPARATORS
        if style == "deepObject":
            styles[member.key] = style
        elif is_joined and member.schema.get("type") == "array":
            styles[member.key] = _SEPARATORS[style]
    nested = [key for key, style in styles.items() if style == "deepObject"]
    separators = {key: style for key, style in styles.items() if style != "deepObject"}
    for keyword, value in (("nested", nested), ("separators", separators)):
        if value:
            call.options[keyword] = repr(value)


def _body_fields(call: Call, annotator: Annotator, members: list[Member]) -> list[str]:
    """Make a parameter of each field, with which a model does better, and return their entries."""
    required: list[str] = []
    optional: list[str] = []
    for member in members:
        found = annotator.annotate(member.schema, Place(member.key, sent=True, depth=1))
        # A default is the API's to apply: sent in an update, it would overwrite a value.
        annotation = Annotation(found.members, found.sample)
        description = text(annotator.schemas.merged(member.schema).get("description"))
        variable = call.add_parameter(
            member.key, "body", annotation, description, member.is_required
        )
        (required if member.is_required else optional).append(f"{member.key!r}: {variable}")
    if optional:
        required.append(f"**client.given({{{', '.join(optional)}}})")
    return required


def _add_result(call: Call, annotator: Annotator, responses: Table) -> None:
    successes = [code for code in sorted(responses) if code.startswith("2")] or ["default"]
    if successes == ["default"] and any(code.startswith("3") for code in responses):
        raise Inexpressible("it answers with a redirect, which is not followed")
    results = []
    for code in successes:
        response = annotator.schemas.document.follow(responses.get(code))
        description = text(response.get("description"))
        if not call.returns and not _SAYS_NOTHING.fullmatch(description):
            call.returns = description
        content = _media_types(response)
        kind = _json_kind(content)
        if kind:
            schema = table(content[kind]).get("schema")
            results.append(annotator.annotate(schema, Place("result", sent=False)))
        elif any(map(_TEXT.fullmatch, content)):
            results.append(Annotation(("str",), "example"))
        elif content:
            raise Inexpressible(f"it answers in {' or '.join(content)}, not JSON or text")
        else:
            results.append(NONE if code == "204" or len(successes) > 1 else ANY)
    call.result = union(results)


def _json_kind(content: Table) -> str | None:
    if "application/json" in content:
        return "application/json"
    return next(filter(_JSON.fullmatch, content), None)


def _media_types(owner: Table) -> Table:
    listed = table(owner.get("content")).items()
    return {kind.partition(";")[0].strip().lower(): media for kind, media in listed}
