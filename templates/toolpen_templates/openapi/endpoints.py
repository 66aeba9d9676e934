"""Listing a document's operations, each with its server and all of its parameters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urljoin

from toolpen_templates.layout import python_name
from toolpen_templates.openapi import swagger
from toolpen_templates.openapi.document import Document, Inexpressible, Table, items, table, text
from toolpen_templates.openapi.reading import is_url

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    operation: Table
    """As OpenAPI 3 has it, with what it inherits from its path."""
    server: str = ""
    """Empty if the operation has none of its own."""
    problem: str = ""
    """Why it could not be read."""

    @property
    def label(self) -> str:
        return text(self.operation.get("operationId")) or self.route

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"

    @property
    def stem(self) -> str:
        """A name for its tool, less the path and the method with which FastAPI ends each ID."""
        suffix = re.sub(r"\W", "_", f"{self.path}_{self.method}")
        return python_name(self.label.removesuffix(suffix)) or python_name(self.route)


def endpoints(document: Document, skipped: list[str]) -> Iterator[Endpoint]:
    """Yield each operation. A path that cannot be read is added to `skipped`, with the reason."""
    for path, node in document.follow(document.root.get("paths")).items():
        try:
            item = document.follow(node) if path.startswith("/") else {}
        except Inexpressible as error:
            skipped.append(f"{path}: {error}")
            continue
        yield from (_endpoint(document, method, path, item) for method in METHODS if method in item)


def main_server(document: Document) -> str:
    """Return the document's first server, which may be relative or empty."""
    root = document.root
    listed = swagger.servers(root) if document.is_swagger else root.get("servers")
    url = _first_server(document, listed)
    return urljoin(document.source, url or "/").rstrip("/") if is_url(document.source) else url


def _endpoint(document: Document, method: str, path: str, item: Table) -> Endpoint:
    operation = table(item[method])
    try:
        operation = document.follow(operation)
        listed = [
            document.follow(parameter)
            for owner in (item, operation)
            for parameter in document.follow_list(owner.get("parameters"))
        ]
        parameters = list({(text(p.get("in")), text(p.get("name"))): p for p in listed}.values())
        words = {key: operation.get(key) or item.get(key) for key in ("summary", "description")}
        operation = operation | words | {"parameters": parameters}
        if document.is_swagger:
            operation = swagger.upgrade(document, operation, parameters)
        server = _first_server(document, operation.get("servers") or item.get("servers"))
    except Inexpressible as error:
        return Endpoint(method, path, operation, problem=str(error))
    return Endpoint(method, path, operation, server)


def _first_server(document: Document, servers: object) -> str:
    server = document.follow(next(iter(document.follow_list(servers)), None))
    variables = table(server.get("variables"))

    def default_of(variable: re.Match[str]) -> str:
        described = table(variables.get(variable[1]))
        return text(described.get("default", next(iter(items(described.get("enum"))), "")))

    url = re.sub(r"\{([^{}]*)\}", default_of, text(server.get("url")))
    return (f"https:{url}" if url.startswith("//") else url).rstrip("/")
