"""Strands Agents."""

from __future__ import annotations

import json
import typing
from contextlib import suppress
from importlib.util import find_spec
from types import FunctionType
from typing import Any

from toolpen_sdk.errors import ToolError
from toolpen_sdk.frameworks.adapter import Adapter, import_framework, parameters_of
from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.signature.definition import innermost
from toolpen_sdk.signature.media import EncodedImage


class StrandsAdapter(Adapter):
    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.name, self.description = original.tool_name, original.tool_spec["description"]
        self.function = getattr(original, "__wrapped__", None)
        self.has_generated_schema = self.function is not None

    def input_schema(self) -> Schema:
        declared = self.original.tool_spec["inputSchema"]
        schema: Schema = declared.get("json", declared)
        for name, parameter in parameters_of(self.function).items():
            if name == "agent" or "ToolContext" in str(parameter.annotation):
                self.require_factory(name)
        return schema

    async def call(self, arguments: dict[str, Any]) -> Any:
        from toolpen_sdk.signature.shapes import to_json

        use = {"toolUseId": "call", "name": self.name, "input": to_json(arguments)}
        state = {"agent": None, **(self.context() or {})}
        events = [event async for event in self.original.stream(use, state)]
        last = events[-1]
        if getattr(last, "exception", None):
            raise last.exception
        result = getattr(last, "tool_result", last)
        if "content" not in result:
            raise ToolError(f"The tool `{self.name}` interrupted its run, which needs its agent.")
        values = [self._value(block) for block in result["content"]]
        if result.get("status") == "error":
            raise ToolError(f"The tool `{self.name}` failed: {' '.join(map(str, values))}")
        return values[0] if len(values) == 1 else values

    def _value(self, block: dict[str, Any]) -> Any:
        if "image" in block:
            image = block["image"]
            return EncodedImage.of(image["source"]["bytes"], f"image/{image['format']}")
        if "text" not in block:
            return block.get("json", block)
        if self._returns_data():
            with suppress(ValueError):
                return json.loads(block["text"])
        return block["text"]

    def _returns_data(self) -> bool:
        """Tell whether the text that Strands makes of a result is JSON, by the return type."""
        with suppress(NameError, TypeError):
            declared = typing.get_type_hints(innermost(self.function)).get("return")
            kind = typing.get_origin(declared) or declared
            return kind in (int, float, bool, list, dict) or hasattr(kind, "model_dump")
        return False


class _ModuleAdapter(StrandsAdapter):
    """A function that its module's `TOOL_SPEC` describes. It takes the whole call."""

    def _returns_data(self) -> bool:
        return False


def module_tool(value: object) -> Adapter | None:
    """Return an adapter for the function that a module's `TOOL_SPEC` names, or else None."""
    if type(value) is not FunctionType:
        return None
    spec = value.__globals__.get("TOOL_SPEC")
    if not isinstance(spec, dict) or spec.get("name") != value.__name__:
        return None
    if not spec.keys() >= {"description", "inputSchema"} or find_spec("strands") is None:
        return None
    tools = import_framework("strands.tools.tools", "strands-agents")
    adapter = _ModuleAdapter(tools.PythonAgentTool(value.__name__, spec, value))
    adapter.function = value
    return adapter
