"""Reading one file of an OpenAPI document, in JSON or YAML, within limits."""

import json
import re
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.request import urlopen

import yaml

from toolpen_templates.errors import TemplateError

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_VALUES = 5_000_000

_TOO_MANY = f"it holds more than the limit of {MAX_VALUES:,} values"


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def fetch(source: str) -> bytes:
    """Return the content of a file or URL, up to one byte past the limit."""
    try:
        with urlopen(source, timeout=30) if is_url(source) else open(source, "rb") as stream:
            return bytes(stream.read(MAX_BYTES + 1))
    except (HTTPException, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TemplateError(f"{source} cannot be read: {reason}.") from None


def parse(source: str, content: bytes) -> object:
    """Return the data in a file's content. `source` names the file in errors."""
    try:
        data = _parse_text(content.decode(json.detect_encoding(content)))
        _check_size(data)
    except UnicodeDecodeError:
        raise TemplateError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise TemplateError(
            f"{source} is nested deeper than the limit of {MAX_DEPTH} levels."
        ) from None
    except (ValueError, yaml.YAMLError) as error:
        problem = re.sub(r'\s+in "<unicode string>",', " at", str(error)).replace("\n", ": ")
        raise TemplateError(f"{source} cannot be read as JSON or YAML: {problem}") from None
    return data


_BaseLoader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Loader(_BaseLoader, yaml.constructor.SafeConstructor):  # type: ignore[misc]
    """YAML 1.2's scalars, as OpenAPI asks: `on`, `no` and dates are text, and so is every key."""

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


def _parse_text(content: str) -> object:
    try:
        return json.loads(content)
    except ValueError:
        if content.lstrip().startswith('{"'):
            raise
    _check_events(content)
    return yaml.load(content, _Loader)


def _check_events(content: str) -> None:
    """Measure YAML before it is built: libyaml recurses in C, and aliases multiply a file."""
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
            size = sizes.get(event.anchor, 0)
            if size is None:
                raise ValueError(f"the value &{event.anchor} holds itself. Write that with a $ref")
            count += size
        count += 1
        if len(opened) > MAX_DEPTH:
            raise RecursionError
        if count > 2 * MAX_VALUES:  # Keys are counted too.
            raise ValueError(_TOO_MANY)


def children(container: dict[str, Any] | list[Any]) -> list[Any]:
    return list(container.values()) if isinstance(container, dict) else container


def _check_size(root: object) -> None:
    level: list[Any] = [root]
    count = 0
    for _ in range(MAX_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise ValueError(_TOO_MANY)
        level = [inner for item in containers for inner in children(item)]
    if level:
        raise RecursionError
