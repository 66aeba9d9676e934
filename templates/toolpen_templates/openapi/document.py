"""Reading an OpenAPI document, and following its references."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.error import URLError
from urllib.parse import unquote, urljoin
from urllib.request import urlopen

import yaml

from toolpen_sdk.json_schema import resolve
from toolpen_sdk.text import shorten
from toolpen_templates.errors import TemplateError

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_VALUES = 5_000_000

_TOO_MANY = f"it holds more than the limit of {MAX_VALUES:,} values"

Table = dict[str, Any]


class Inexpressible(Exception):
    """An operation, or a part of one, cannot be made into a tool. The message says why."""


@dataclass(frozen=True)
class Document:
    source: str
    root: Table

    def follow(self, node: object) -> Table:
        """Give the object that a `$ref` leads to, with whatever stands beside the `$ref` laid over it."""
        found = table(node)
        for _ in range(MAX_DEPTH):
            if "$ref" not in found:
                return found
            reference = str(found["$ref"])
            target = resolve(self.root, unquote(reference))
            if target is None:
                problem = (
                    "leads nowhere"
                    if reference.startswith("#")
                    else "is in another file; bundle the document"
                )
                raise Inexpressible(f"the reference {shorten(reference, 100)!r} {problem}")
            found = target | {key: value for key, value in found.items() if key != "$ref"}
        raise Inexpressible("its references go round in a circle")

    def server(self, *owners: Table) -> str:
        """Give the first server of the first owner that names any. It is relative unless the document says where."""
        servers = (
            server for owner in (*owners, self.root) for server in items(owner.get("servers"))
        )
        server = table(next(servers, None))
        variables = table(server.get("variables"))
        url = re.sub(
            r"\{([^{}]*)\}",
            lambda m: text(table(variables.get(m[1])).get("default")),
            text(server.get("url")),
        )
        if _is_url(self.source):
            url = urljoin(self.source, url or "/")
        return (f"https:{url}" if url.startswith("//") else url).rstrip("/")


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: object) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""


def read_document(source: str) -> Document:
    content = _fetch(source)
    if len(content) > MAX_BYTES:
        raise TemplateError(
            f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB for an OpenAPI document."
        )
    try:
        root = table(_parse(content.decode(json.detect_encoding(content))))
        _check_size(root)
    except UnicodeDecodeError:
        raise TemplateError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise TemplateError(
            f"{source} is nested deeper than the limit of {MAX_DEPTH} levels."
        ) from None
    except (ValueError, yaml.YAMLError) as error:
        problem = re.sub(r'\s+in "<unicode string>",', " at", str(error)).replace("\n", ": ")
        raise TemplateError(f"{source} cannot be read as JSON or YAML: {problem}") from None
    if "swagger" in root:
        raise TemplateError(f"{source} is a Swagger 2 document. Convert it to OpenAPI 3 first.")
    if not re.match(r"3\.[01]\b", text(root.get("openapi"))):
        found = (
            f"is OpenAPI {shorten(text(root['openapi']), 20)}"
            if "openapi" in root
            else "has no `openapi` field"
        )
        raise TemplateError(f"{source} {found}. Give an OpenAPI 3.0 or 3.1 document.")
    return Document(source, root)


def _is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _fetch(source: str) -> bytes:
    if not _is_url(source):
        with open(source, "rb") as file:
            return file.read(MAX_BYTES + 1)
    try:
        with urlopen(source, timeout=30) as response:
            return bytes(response.read(MAX_BYTES + 1))
    except (URLError, HTTPException, OSError, ValueError) as error:
        raise TemplateError(f"The OpenAPI document cannot be fetched: {error}") from None


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader), yaml.constructor.SafeConstructor):  # type: ignore[misc]
    """YAML 1.2's scalars, which OpenAPI asks for: `on`, `no` and dates are text, and so is every key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


def _read_scalars(tag: str, pattern: str, convert: Callable[[str], object]) -> None:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{pattern})\Z"), None)
    _Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: convert(str(node.value)))


_read_scalars("null", r"~|null|Null|NULL|", lambda _: None)
_read_scalars(
    "bool", r"true|True|TRUE|false|False|FALSE", lambda written: written.lower() == "true"
)
# Digits with a zero before them are a code, such as a month or a postcode, and stay text.
_read_scalars("int", r"[-+]?(?!0[0-9])[0-9]+", int)
_read_scalars("float", r"[-+]?(?!0[0-9])(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", float)
_read_scalars("merge", r"<<", str)


def _parse(content: str) -> object:
    try:
        return json.loads(content)
    except ValueError:
        if content.lstrip().startswith('{"'):
            raise
    _check_events(content)
    return yaml.load(content, _Loader)


def _check_events(content: str) -> None:
    """Measure YAML before it is built: libyaml recurses in C, and aliases let a small file stand for a vast one."""
    count = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int | None] = {}  # Of each anchor's value, once that has ended.
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = None
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.AliasEvent):
            if (size := sizes.get(event.anchor, 0)) is None:
                raise ValueError(f"the value &{event.anchor} holds itself. Write that with a $ref")
            count += size
        count += 1
        if len(opened) > MAX_DEPTH:
            raise RecursionError
        if count > 2 * MAX_VALUES:  # Keys are counted too.
            raise ValueError(_TOO_MANY)


def _check_size(root: Table) -> None:
    level: list[Any] = [root]
    count = 0
    for _ in range(MAX_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise ValueError(_TOO_MANY)
        level = [
            inner
            for item in containers
            for inner in (item.values() if isinstance(item, dict) else item)
        ]
    if level:
        raise RecursionError
