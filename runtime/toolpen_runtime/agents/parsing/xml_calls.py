"""Calls written as XML-like tags, as Qwen, GLM, MiniMax and DeepSeek are trained to."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

_PREFIX = r"(?:\uff5cDSML\uff5c)?"
OPENING = (
    rf"(?:<function=|<{_PREFIX}invoke[ ]name=\"|<tool_call>\s*+)(?P<xml_name>[\w.-]++)\"?>?"
    rf"(?=\s*+<(?:{_PREFIX}parameter|arg_key>|/))"
)
_END = re.compile(rf"\s*+</{_PREFIX}(?:function|invoke|tool_call)>")
_KEY = re.compile(
    rf"\s*+(?:<{_PREFIX}parameter(?:=|[ ]name=\")(?P<key>[\w-]++)[^<>\n]*+>"
    r"|<arg_key>(?P<glm_key>[\w-]++)</arg_key>\s*+<arg_value>)"
)
# A value may hold any of these tags itself, so its end is one that more of the call follows.
_VALUE_END = re.compile(
    rf"</{_PREFIX}(?:parameter|arg_value)>"
    rf"(?=\s*+</?{_PREFIX}(?:parameter[= ]|arg_key>|function>|invoke>|tool_call>))"
    r"|\n(?=<parameter=\w++>\n|</function>)"
)


def read_arguments(text: str, position: int, schemas: object) -> tuple[dict[str, Any] | None, int]:
    """Return the arguments that begin at `position`, or None if they break off, and their end."""
    arguments = {}
    while key := _KEY.match(text, position):
        end = _VALUE_END.search(text, key.end())
        if not end:
            return None, len(text)
        name = key["key"] or key["glm_key"]
        value = text[key.end() : end.start()].removeprefix("\n").removesuffix("\n")
        schema = schemas.get(name) if isinstance(schemas, Mapping) else None
        arguments[name] = _typed(value, schema)
        position = end.end()
    closing = _END.match(text, position)
    return (arguments, closing.end()) if closing else (None, position)


def _typed(text: str, schema: object) -> Any:
    """Nothing is quoted in this form, so only the schema tells the text 42 from the number."""
    types = _types(schema)
    if "null" in types and text.strip() in ("null", "None"):
        return None
    if "string" in types:
        return text
    try:
        return json.loads({"True": "true", "False": "false"}.get(text.strip(), text))
    except (ValueError, RecursionError):
        return text


def _types(schema: object) -> list[str]:
    if not isinstance(schema, Mapping):
        return []
    stated = schema.get("type", [])
    inner = [kind for branch in schema.get("anyOf", ()) for kind in _types(branch)]
    return [*([stated] if isinstance(stated, str) else stated), *inner]
