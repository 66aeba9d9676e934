"""An OpenAPI document, which may be spread over many files, and following its references."""

import posixpath
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from toolpen_sdk.text import shorten
from toolpen_templates.errors import TemplateError
from toolpen_templates.openapi.reading import MAX_BYTES, MAX_DEPTH, children, fetch, is_url, parse

MAX_FILES = 20_000

Table = dict[str, Any]


class Inexpressible(Exception):
    """An operation, or a part of one, cannot be made into a tool. The message says why."""


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: object) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""


def is_true(value: object) -> bool:
    """Tell whether a flag is set. Some documents put it in quotes."""
    return value is True or value == "true"


def reference_in(node: object) -> str:
    """Return a node's `$ref`, or nothing. An object may also have a property of that name."""
    reference = table(node).get("$ref")
    return reference if isinstance(reference, str) else ""


class Document:
    """Other files are read when a reference leads there, and only from the document's own folder.

    Each `$ref` is rewritten as its file is read, so that it starts from that folder. Two references
    to one place are then the same text.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self._name = posixpath.basename(urlsplit(source).path if is_url(source) else source)
        self._files: dict[str, object] = {}
        self._bytes_read = 0
        self.root = table(self._read("", source))
        self.is_swagger = text(self.root.get("swagger")) in ("2", "2.0")
        version = text(self.root.get("openapi") or self.root.get("swagger"))
        if not self.is_swagger and not re.match(r"3\.[012]\b", version):
            found = f"is OpenAPI {shorten(version, 20)}" if version else "has no `openapi` field"
            raise TemplateError(f"{source} {found}. Give a Swagger 2 or OpenAPI 3 document.")

    def follow(self, node: object) -> Table:
        """Return the object that a `$ref` leads to, overlaid with whatever stands beside it."""
        return table(self._follow(node))

    def follow_list(self, node: object) -> list[Any]:
        return items(self._follow(node))

    def _follow(self, node: object) -> object:
        for _ in range(MAX_DEPTH):
            reference = reference_in(node)
            if not reference:
                return node
            target = self._target(reference)
            if isinstance(target, dict):
                target = target | {key: it for key, it in table(node).items() if key != "$ref"}
            node = target
        raise Inexpressible("its references go round in a circle")

    def _target(self, reference: str) -> object:
        file, _, pointer = reference.partition("#")
        shown = f"the reference {shorten(reference.rstrip('#'), 100)!r}"
        try:
            found = self._files[file] if file in self._files else self._read_beside(file)
        except (TemplateError, ValueError) as error:
            raise Inexpressible(f"{shown} cannot be followed: {str(error).rstrip('.')}") from None
        if pointer and not pointer.startswith("/"):
            raise Inexpressible(f"{shown} is no JSON pointer")
        for step in pointer.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            found = table(found).get(key)
        if not isinstance(found, dict | list | bool):
            raise Inexpressible(f"{shown} leads nowhere")
        return found

    def _read_beside(self, file: str) -> object:
        is_outside = urlsplit(file).scheme or file.startswith(("/", "../"))
        if is_url(self.source):
            location = urljoin(self.source, quote(file))
        else:
            folder = Path(self.source).parent
            location = str(folder / file)
            is_outside = is_outside or not Path(location).resolve().is_relative_to(folder.resolve())
        if is_outside:
            raise TemplateError("it is outside the document's folder, so bundle the document")
        if len(self._files) >= MAX_FILES:
            raise TemplateError(f"the document has more than the limit of {MAX_FILES:,} files")
        return self._read(file, location)

    def _read(self, file: str, location: str) -> object:
        content = fetch(location)
        self._bytes_read += len(content)
        if self._bytes_read > MAX_BYTES:
            raise TemplateError(
                f"{self.source} is larger than the limit of {MAX_BYTES >> 20} MiB "
                "for an OpenAPI document."
            )
        data = self._files[file] = parse(location, content)
        waiting, seen = [data], set()
        while waiting:
            node = waiting.pop()
            if isinstance(node, dict | list) and id(node) not in seen:  # YAML's aliases share.
                seen.add(id(node))
                waiting += children(node)
                if reference_in(node):
                    table(node)["$ref"] = self._from_folder(reference_in(node), file)
        return data

    def _from_folder(self, reference: str, within: str) -> str:
        file, _, pointer = reference.partition("#")
        if not file:
            file = within
        elif "://" not in file:
            path = re.sub(r"\\|\0", "/", unquote(file))
            file = posixpath.normpath(posixpath.join(posixpath.dirname(within), path))
        return f"{'' if file == self._name else file}#{pointer}"
