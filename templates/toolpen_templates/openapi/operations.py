"""One operation of a document, read into what a tool's code needs."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl

from toolpen_sdk.text import shorten
from toolpen_templates.layout import python_name
from toolpen_templates.openapi.annotations import ANY, NONE, Annotation, Annotator, Place, union
from toolpen_templates.openapi.bodies import add_body, json_kinds, media_types, read_body
from toolpen_templates.openapi.calls import KEYWORDS, SEPARATORS, Call
from toolpen_templates.openapi.credentials import (
    credentials,
    is_login_token,
    key_parameter,
)
from toolpen_templates.openapi.document import Inexpressible, Table, is_true, table, text
from toolpen_templates.openapi.endpoints import Endpoint
from toolpen_templates.openapi.naming import ParameterNames

MAX_DESCRIPTION_LENGTH = 5000

# The specification says to ignore the first two. The rest frame the request, so no model sets them.
_CLIENTS_HEADERS = (
    *("accept", "content-type"),
    *("accept-encoding", "connection", "content-length", "host", "transfer-encoding"),
)
_TEXT = re.compile(r"text/(?!event-stream).*|application/([\w.-]+\+|x-)?(text|xml|yaml)")
_SAYS_NOTHING = re.compile(r"(?i)(ok|success(ful)?( response| operation)?)\.?")


def read_call(endpoint: Endpoint, annotator: Annotator, api: str) -> Call:
    if endpoint.problem:
        raise Inexpressible(endpoint.problem)
    document, operation = annotator.schemas.document, endpoint.operation
    # Documents tell two operations on one path apart by a fragment, or by a fixed query.
    path, _, fixed_query = endpoint.path.partition("#")[0].partition("?")
    if re.search(r"\s", path) or "{" in fixed_query:
        raise Inexpressible("its path holds a space, or a query with variables")
    parameters = _parameters(operation, path)
    body = read_body(annotator.schemas, operation)
    members = body.members if body else []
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
    if body:
        add_body(call, annotator, body)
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
    if location not in KEYWORDS or not name:
        raise Inexpressible(f"the parameter {name!r} is not in a path, query, header or cookie")
    annotation = annotator.annotate(parameter.get("schema"), Place(name, sent=True))
    assignment = f"{python_name(name)} = {annotation.default!r}"
    if annotator.redact(assignment) != assignment:
        annotation = replace(annotation, default=None)  # It is a key, which the API applies itself.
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
        if not annotation.is_object and style in SEPARATORS:
            is_repeated = explodes or "list[" not in annotation.source
            if is_repeated or style == "simple":
                return "{key}: {value}"
            return f"{{key}}: client.joined({{value}}, {SEPARATORS[style]!r})"
    written = "as a media type" if "content" in parameter else f"in the style {style!r}"
    raise Inexpressible(
        f"the {location} parameter {name!r} is written {written}, "
        "which is not supported for its type"
    )


def _add_result(call: Call, annotator: Annotator, responses: Table) -> None:
    successes = [code for code in sorted(responses) if code.startswith("2")] or ["default"]
    if successes == ["default"] and any(code.startswith("3") for code in responses):
        raise Inexpressible("it answers with a redirect, which is not followed")
    results: list[Annotation] = []
    for code in successes:
        response = annotator.schemas.document.follow(responses.get(code))
        description = text(response.get("description"))
        if not call.returns and not _SAYS_NOTHING.fullmatch(description):
            call.returns = description
        content = media_types(response)
        schemas = [table(content[kind]).get("schema") for kind in json_kinds(content)]
        if schemas:
            results += map(annotator.annotate_result, schemas)
        elif any(map(_TEXT.fullmatch, content)):
            results.append(Annotation(("str",), "example"))
        elif content:
            raise Inexpressible(f"it answers in {' or '.join(content)}, not JSON or text")
        else:
            results.append(NONE if code == "204" or len(successes) > 1 else ANY)
    call.result = union(results)
    if "str" in call.result.members and call.result.source != "str":
        call.result |= NONE  # The client returns None for an empty text.
