"""One operation of a document, read into what a tool's code needs."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolpen_sdk.text import shorten
from toolpen_templates.layout import python_name
from toolpen_templates.openapi.annotations import ANY, NONE, Annotation, Annotator, Place
from toolpen_templates.openapi.credentials import Credential, credentials, key_parameter
from toolpen_templates.openapi.document import Document, Inexpressible, Table, items, table, text
from toolpen_templates.parameters import Parameter

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")

_USED_IN_BODY = ("client", "os")
# The specification says to ignore the first two. The rest frame the request, and are not a model's to choose.
_CLIENTS_HEADERS = (
    "accept",
    "content-type",
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "transfer-encoding",
)
_FORM = "application/x-www-form-urlencoded"
_JSON = re.compile(r"\*/\*|application/(\*|([\w.-]+\+)?json)")
_TEXT = re.compile(r"text/(?!event-stream).*|application/([\w.-]+\+)?(xml|yaml)")
_SAYS_NOTHING = re.compile(r"(?i)(ok|success(ful)?( response| operation)?)\.?")
_SEPARATORS = {"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
_KEYWORDS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    item: Table
    operation: Table

    @property
    def label(self) -> str:
        return text(self.operation.get("operationId")) or self.route

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @property
    def stem(self) -> str:
        """A name for its tool. FastAPI ends each ID with the path and the method, which a model has no use for."""
        suffix = re.sub(r"\W", "_", f"{self.path}_{self.method}")
        return python_name(self.label.removesuffix(suffix)) or python_name(self.route)


@dataclass
class Call:
    """A tool's parameters, and the source of each keyword argument with which it calls the API's client."""

    description: str
    credentials: list[Credential]
    parameters: list[Parameter] = field(default_factory=list)
    entries: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    result: Annotation = ANY
    returns: str = ""
    left_out: list[str] = field(default_factory=list)

    @property
    def keywords(self) -> str:
        tables = {name: "{" + ", ".join(entries) + "}" for name, entries in self.entries.items()}
        return ", ".join(f"{name}={source}" for name, source in (tables | self.options).items())

    def add_parameter(
        self, key: str, annotation: Annotation, description: str, *, is_required: bool
    ) -> str:
        name = python_name(key)[:60]
        name = name if name[:1].isalpha() else f"value_{name}".rstrip("_")
        while (
            keyword.iskeyword(name)
            or name in _USED_IN_BODY
            or any(name == p.name for p in self.parameters)
        ):
            name += "_"
        default = None if is_required else repr(annotation.default)
        source = (annotation | NONE if default == "None" else annotation).source
        description = description or f"The value to send as `{key}`."
        self.parameters.append(Parameter(name, source, description, default, annotation.sample))
        return name


def endpoints(document: Document, skipped: list[str]) -> Iterator[Endpoint]:
    for path, node in table(document.root.get("paths")).items():
        try:
            item = document.follow(node) if path.startswith("/") else {}
        except Inexpressible as error:
            skipped.append(f"{path}: {error}")
            continue
        yield from (
            Endpoint(method, path, item, table(item[method]))
            for method in METHODS
            if method in item
        )


def read_call(endpoint: Endpoint, annotator: Annotator, api: str) -> Call:
    document, operation = annotator.schemas.document, endpoint.operation
    if re.search(r"[?#\s]", endpoint.path):
        raise Inexpressible("its path holds a query, a fragment or a space")
    call = Call(_description(endpoint), credentials(document, operation, api))
    listed = map(
        document.follow, items(endpoint.item.get("parameters")) + items(operation.get("parameters"))
    )
    parameters = {
        (text(parameter.get("in")), text(parameter.get("name"))): parameter for parameter in listed
    }
    for name in re.findall(r"\{([^{}]*)\}", endpoint.path):
        described = parameters.get(("path", name), {"schema": {"type": "string"}})
        parameters["path", name] = described | {"required": True}
    for (location, name), parameter in parameters.items():
        try:
            _add_parameter(call, annotator, location, name, parameter, api)
        except Inexpressible as error:
            if parameter.get("required") is True:
                raise
            call.left_out.append(str(error))
    for credential in call.credentials:
        call.entries.setdefault(_KEYWORDS[credential.location], []).append(
            f"{credential.key!r}: {credential.source}"
        )
    if body := document.follow(operation.get("requestBody")):
        _add_body(call, annotator, body)
    if endpoint.method == "head":
        call.result = NONE  # Documents often give it the response of GET.
    else:
        _add_result(call, annotator, table(operation.get("responses")))
    return call


def _description(endpoint: Endpoint) -> str:
    parts = [
        text(endpoint.operation.get(key) or endpoint.item.get(key))
        for key in ("summary", "description")
    ]
    if endpoint.operation.get("deprecated") is True:
        parts.append("The API has deprecated this operation.")
    return (
        shorten("\n\n".join(dict.fromkeys(filter(None, parts))), 5000)
        or f"Call {endpoint.route} of the API."
    )


def _add_parameter(
    call: Call, annotator: Annotator, location: str, name: str, parameter: Table, api: str
) -> None:
    if location == "header" and name.lower() in _CLIENTS_HEADERS:
        return
    if any((location, name.lower()) == (c.location, c.key.lower()) for c in call.credentials):
        return
    if credential := key_parameter(parameter, api):
        call.credentials.append(credential)
        return
    if location not in _KEYWORDS or not name:
        raise Inexpressible(f"the parameter {name!r} is not in a path, query, header or cookie")
    annotation = annotator.annotate(parameter.get("schema"), Place(name, sent=True))
    form = _entry_form(location, name, parameter, annotation)
    schema = annotator.schemas.merged(parameter.get("schema"))
    description = text(parameter.get("description")) or text(schema.get("description"))
    variable = call.add_parameter(
        name, annotation, description, is_required=parameter.get("required") is True
    )
    call.entries.setdefault(_KEYWORDS[location], []).append(
        form.format(key=repr(name), value=variable)
    )


def _entry_form(location: str, name: str, parameter: Table, annotation: Annotation) -> str:
    """Give the form of the dict entry that sends a parameter in the style that the document asks for."""
    style = text(parameter.get("style")) or (
        "form" if location in ("query", "cookie") else "simple"
    )
    explodes = parameter.get("explode", style == "form") is True and location == "query"
    if "content" not in parameter:
        if location == "query" and style == "deepObject":
            return "**client.spread({key}, {value})"
        if annotation.is_object and explodes:
            return "**client.exploded({key}, {value})"
        if not annotation.is_object and style in _SEPARATORS:
            needs_joining = location == "query" and not explodes and "list[" in annotation.source
            return (
                f"{{key}}: client.joined({{value}}, {_SEPARATORS[style]!r})"
                if needs_joining
                else "{key}: {value}"
            )
    written = "as a media type" if "content" in parameter else f"in the style {style!r}"
    raise Inexpressible(
        f"the {location} parameter {name!r} is written {written}, which is not supported for its type"
    )


def _add_body(call: Call, annotator: Annotator, body: Table) -> None:
    content = _media_types(body)
    kind = _json_kind(content) or (_FORM if _FORM in content else None)
    if kind is None:
        raise Inexpressible(
            f"its request body is {' or '.join(content) or 'of no media type'}, not JSON or a form"
        )
    node = table(content[kind]).get("schema")
    schema, target = annotator.schemas.merged(node), "form" if kind == _FORM else "body"
    if kind.endswith("+json"):
        call.entries.setdefault("headers", []).append(f"'Content-Type': {kind!r}")
    encodings = table(table(content[kind]).get("encoding")) if kind == _FORM else {}
    if nested := [
        key for key, encoding in encodings.items() if table(encoding).get("style") == "deepObject"
    ]:
        call.options["nested"] = repr(nested)
    members = annotator.schemas.members(schema, sent=True)
    is_required = body.get("required") is True
    is_plain = members and not any(
        schema.get(key) for key in ("oneOf", "anyOf", "additionalProperties")
    )
    clashes = {python_name(member.key) for member in members} & {
        parameter.name for parameter in call.parameters
    }
    if (
        not is_plain
        or clashes
        or (not is_required and any(member.is_required for member in members))
    ):
        annotation = annotator.annotate(
            {"type": "object"} if kind == _FORM and not schema else node, Place("body", sent=True)
        )
        if kind == _FORM and not annotation.is_object:
            raise Inexpressible("its form has no fields")
        description = text(body.get("description")) or text(schema.get("description"))
        call.options[target] = call.add_parameter(
            "body", annotation, description, is_required=is_required
        )
        return
    # A model does better with a body's fields as parameters of their own.
    required: list[str] = []
    optional: list[str] = []
    for member in members:
        found = annotator.annotate(member.schema, Place(member.key, sent=True))
        # A default is the API's to apply: in an update, sending it would overwrite a value that was not mentioned.
        annotation = Annotation(found.members, found.sample)
        description = text(annotator.schemas.merged(member.schema).get("description"))
        variable = call.add_parameter(
            member.key, annotation, description, is_required=member.is_required
        )
        (required if member.is_required else optional).append(f"{member.key!r}: {variable}")
    call.entries[target] = required + (
        [f"**client.given({{{', '.join(optional)}}})"] if optional else []
    )


def _add_result(call: Call, annotator: Annotator, responses: Table) -> None:
    successes = [code for code in sorted(responses) if code.startswith("2")] or ["default"]
    if successes == ["default"] and any(code.startswith("3") for code in responses):
        raise Inexpressible("it answers with a redirect, which is not followed")
    results = []
    for response in (annotator.schemas.document.follow(responses.get(code)) for code in successes):
        content = _media_types(response)
        if not call.returns and not _SAYS_NOTHING.fullmatch(
            description := text(response.get("description"))
        ):
            call.returns = description
        if kind := _json_kind(content):
            results.append(
                annotator.annotate(table(content[kind]).get("schema"), Place("result", sent=False))
            )
        elif any(map(_TEXT.fullmatch, content)):
            results.append(Annotation(("str",), "example"))
        elif content:
            raise Inexpressible(f"it answers in {' or '.join(content)}, not JSON or text")
        else:
            results.append(NONE if successes == ["204"] or len(successes) > 1 else ANY)
    call.result, *others = results
    for other in others:
        call.result |= other


def _json_kind(content: Table) -> str | None:
    return (
        "application/json"
        if "application/json" in content
        else next(filter(_JSON.fullmatch, content), None)
    )


def _media_types(owner: Table) -> Table:
    return {
        kind.partition(";")[0].strip().lower(): media
        for kind, media in table(owner.get("content")).items()
    }
