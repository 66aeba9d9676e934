"""CrewAI."""

from __future__ import annotations

import re
from typing import Any

from toolpen_sdk.errors import ToolError
from toolpen_sdk.frameworks.adapter import Adapter, import_framework, model_schema
from toolpen_sdk.schema.json_schema import Schema

# Older releases put this before the author's description.
_PREAMBLE = re.compile(r"\ATool Name: .*?\nTool Description: ", re.DOTALL)


class CrewAIAdapter(Adapter):
    def __init__(self, original: Any) -> None:
        super().__init__(original)
        strings = import_framework("crewai.utilities.string_utils", "crewai")
        self.name = getattr(strings, "sanitize_tool_name", str)(original.name)
        self.description = _PREAMBLE.sub("", original.description)
        self.function = getattr(original, "func", None) or original._run
        self.validate = original.args_schema.model_validate

    def input_schema(self) -> Schema:
        schema = model_schema(self.original.args_schema)
        schema.pop("description", None)
        return schema

    def call(self, arguments: dict[str, Any]) -> Any:
        if self.is_async and hasattr(self.original, "func") and hasattr(self.original, "arun"):
            return self._call_async(arguments)
        return _checked(self.original.run(**arguments))

    async def _call_async(self, arguments: dict[str, Any]) -> Any:
        return _checked(await self.original.arun(**arguments))


def _checked(result: Any) -> Any:
    if type(result).__name__ == "ToolFailure":
        raise ToolError(result.message)
    return result
