"""The OpenAI Agents SDK."""

from __future__ import annotations

import copy
import inspect
import json
from typing import Any

from toolpen_sdk.errors import ToolArgumentError, ToolError
from toolpen_sdk.frameworks.adapter import (
    Adapter,
    Exported,
    as_text,
    import_framework,
    needs_frameworks_approval,
    parameters_of,
)
from toolpen_sdk.schema.json_schema import Schema, without_python_types
from toolpen_sdk.signature.media import image_to_base64, is_image, media_type


def _module(name: str) -> Any:
    return import_framework(name, "openai-agents")


class OpenAIAgentsAdapter(Adapter):
    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.name, self.description = original.name, original.description
        self.function = getattr(original, "__wrapped__", None) or _enclosed_function(original)
        self.approval = bool(getattr(original, "needs_approval", False))
        self.timeout = getattr(original, "timeout_seconds", None)
        self._raising = _raising_errors(original)

    def input_schema(self) -> Schema:
        original = self.original
        if getattr(original, "is_enabled", True) is not True:
            raise self.error("it needs a run context, by which `is_enabled` switches it on")
        for guardrails in ("tool_input_guardrails", "tool_output_guardrails"):
            if getattr(original, guardrails, None):
                raise self.error(f"it needs a run context, without which its `{guardrails}` lapse")
        schema = dict(original.params_json_schema)
        if self.function is None:
            self.function = original.on_invoke_tool
            self.require_factory(next(iter(parameters_of(self.function)), "context"))
            return schema
        parameters = list(parameters_of(self.function).values())
        if parameters and _is_context(parameters[0].annotation):
            self.require_factory(parameters[0].name)
        # Strict mode lists every parameter as required, though the SDK fills in the defaults.
        optional = {one.name for one in parameters if _has_default(one)}
        schema["required"] = [name for name in schema.get("required", ()) if name not in optional]
        return schema

    async def call(self, arguments: dict[str, Any]) -> Any:
        text = as_text(arguments)
        context_class = _module("agents.tool_context").ToolContext
        details = {"tool_name": self.name, "tool_call_id": "call", "tool_arguments": text}
        known = details.keys() & parameters_of(context_class)  # Earlier releases have fewer.
        context = context_class(self.context(), **{key: details[key] for key in known})
        return await self._raising.on_invoke_tool(context, text)


def _enclosed_function(original: Any) -> Any:
    """Return the author's function in earlier releases, which keep it only in a closure."""
    function = getattr(original.on_invoke_tool, "_invoke_tool_impl", original.on_invoke_tool)
    while inspect.isfunction(function):
        enclosed = inspect.getclosurevars(function).nonlocals
        if "the_func" in enclosed:
            return enclosed["the_func"]
        function = enclosed.get("_on_invoke_tool_impl")
    return None


def _is_context(annotation: object) -> bool:
    return any(name in str(annotation) for name in ("RunContextWrapper", "ToolContext"))


def _has_default(parameter: Any) -> bool:
    if hasattr(parameter.default, "is_required"):  # A pydantic `Field`.
        return not parameter.default.is_required()
    return parameter.default is not parameter.empty


def _raising_errors(original: Any) -> Any:
    """Return a copy that raises, where the SDK would give "An error occurred" as the result."""
    tools = _module("agents.tool")
    handler_of = getattr(tools, "resolve_function_tool_failure_error_function", None)
    if handler_of is None or handler_of(original) is not tools.default_tool_error_function:
        return original
    return tools.set_function_tool_failure_error_function(copy.copy(original), None)


def export(tool: Exported) -> Any:
    agents = _module("agents")
    spec = tool.spec

    async def on_invoke(context: object, text: str) -> Any:
        try:
            arguments = json.loads(text or "{}")
        except ValueError as error:
            return f"`{spec.name}` was not run: its arguments are not JSON ({error})."
        try:
            result = tool.dump_result(await tool.ainvoke(arguments))
        except (ToolArgumentError, ToolError) as error:
            return str(error)
        if is_image(result):
            address = f"data:{media_type(result)};base64,{image_to_base64(result)}"
            return agents.ToolOutputImage(image_url=address)
        return as_text(result)

    return agents.FunctionTool(
        name=spec.name,
        description=spec.description,
        params_json_schema=without_python_types(spec.input_schema),
        on_invoke_tool=on_invoke,
        strict_json_schema=False,
        needs_approval=needs_frameworks_approval(tool),
    )
