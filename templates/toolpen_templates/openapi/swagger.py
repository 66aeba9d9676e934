"""Reading Swagger 2 as OpenAPI 3. Its schemas, and the references to them, stay as they are."""

from toolpen_templates.openapi.document import Document, Table, is_true, items, table, text

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_STYLES = {"csv": "", "ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_NOT_OF_THE_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")


def servers(root: Table) -> list[Table]:
    host, path = text(root.get("host")), "/" + text(root.get("basePath")).lstrip("/")
    scheme = "http" if items(root.get("schemes")) == ["http"] else "https"
    return [{"url": f"{scheme}://{host}{path}" if host else path}]


def security_scheme(scheme: Table) -> Table:
    return {"type": "http", "scheme": "basic"} if scheme.get("type") == "basic" else scheme


def upgrade(document: Document, operation: Table, parameters: list[Table]) -> Table:
    """Return an operation as OpenAPI 3 has it. `parameters` includes those of its path."""

    def media_types(key: str) -> list[str]:
        return [text(kind) for kind in items(operation.get(key, document.root.get(key)))]

    upgraded = operation | {
        "parameters": [
            {**one, "schema": _schema(one), **_style(one)}
            for one in parameters
            if one.get("in") not in ("body", "formData")
        ],
        "responses": {
            code: _response(document.follow(response), media_types("produces"))
            for code, response in document.follow(operation.get("responses")).items()
            if code.startswith(("2", "3", "default"))
        },
    }
    fields = [one for one in parameters if one.get("in") == "formData"]
    if fields:
        upgraded["requestBody"] = _form(fields, media_types("consumes"))
    for body in (one for one in parameters if one.get("in") == "body"):
        content = _content(body.get("schema"), media_types("consumes"))
        upgraded["requestBody"] = body | {"content": content}
    return upgraded


def _schema(parameter: Table) -> Table:
    schema = {key: value for key, value in parameter.items() if key not in _NOT_OF_THE_SCHEMA}
    return table(parameter.get("schema")) or schema


def _style(parameter: Table) -> Table:
    written = text(parameter.get("collectionFormat")) or "csv"
    return {"style": _STYLES.get(written, ""), "explode": written == "multi"}


def _form(fields: list[Table], consumes: list[str]) -> Table:
    required = [text(one.get("name")) for one in fields if is_true(one.get("required"))]
    properties = {text(one.get("name")): _schema(one) for one in fields}
    has_file = any(one.get("type") == "file" for one in fields)
    is_multipart = has_file or consumes == [MULTIPART]
    media = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {text(one.get("name")): _style(one) for one in fields},
    }
    kind = MULTIPART if is_multipart else FORM
    return {"required": bool(required), "content": {kind: media}}


def _response(response: Table, produces: list[str]) -> Table:
    schema = response.get("schema")
    if table(schema).get("type") == "file":
        return response | {"content": {"application/octet-stream": {}}}
    return response | {"content": _content(schema, produces) if schema is not None else {}}


def _content(schema: object, media_types: list[str]) -> Table:
    return {kind: {"schema": schema} for kind in media_types or ["application/json"]}
