"""pydantic-ai."""

from __future__ import annotations

import base64
import functools
import inspect
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from toolpen_sdk.errors import ToolArgumentError, ToolError
from toolpen_sdk.frameworks.adapter import (
    Adapter,
    Exported,
    import_framework,
    needs_frameworks_approval,
    parameters_of,
)
from toolpen_sdk.schema.json_schema import Schema, without_python_types
from toolpen_sdk.signature.media import EncodedImage, image_to_base64, is_image, media_type


def _module(name: str = "pydantic_ai") -> Any:
    return import_framework(name, "pydantic-ai-slim")


class PydanticAIAdapter(Adapter):
    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.name, self.description = original.name, original.description or ""
        self.function = original.function
        self.approval = getattr(original, "requires_approval", False)
        self.timeout = getattr(original, "timeout", None)
        validator = original.function_schema.validator
        # `Tool.from_schema` takes a schema that was written by hand, and validates nothing.
        # Newer releases wrap a generated validator in an object that has no title.
        self.has_generated_schema = getattr(validator, "title", None) != "any"
        self.validate = validator.validate_python if self.has_generated_schema else None

    def input_schema(self) -> Schema:
        if self.original.prepare is not None:
            raise self.error("it needs a run context, by which `prepare` offers or changes it")
        if self.original.takes_ctx:
            self.require_factory(next(iter(parameters_of(self.function))))
        return dict(self.original.function_schema.json_schema)

    async def call(self, arguments: dict[str, Any]) -> Any:
        framework = _module()
        schema = self.original.function_schema
        context = framework.RunContext(
            deps=self.context(),
            model=_module("pydantic_ai.models.test").TestModel(),
            usage=_module("pydantic_ai.usage").RunUsage(),
            tool_name=self.name,
        )
        validated = schema.validator.validate_python(arguments)
        try:
            if getattr(self.original, "args_validator", None):
                verdict = self.original.args_validator(context, **validated)
                if inspect.isawaitable(verdict):
                    await verdict
            result = await schema.call(validated, context)
        except framework.ModelRetry as retry:
            raise ToolError(retry.message) from retry
        return _plain(result)


def _plain(result: Any) -> Any:
    """Return what a model would be shown of a result. A `ToolReturn`'s metadata is not."""
    messages = _module("pydantic_ai.messages")
    if isinstance(result, messages.ToolReturn):
        extra = [result.content] if isinstance(result.content, str) else result.content
        value = _plain(result.return_value)
        return [value, *map(_plain, extra)] if extra else value
    if isinstance(result, messages.BinaryContent):
        return EncodedImage.of(result.data, result.media_type) if result.is_image else result.data
    return result


def toolset_tools(toolset: Any) -> list[object]:
    return list(toolset.tools.values())


def agent_tools(agent: Any) -> Iterator[object]:
    for toolset in agent.toolsets:
        if isinstance(toolset, _module("pydantic_ai.toolsets").FunctionToolset):
            yield from toolset_tools(toolset)


@functools.cache
def defer_model_checks() -> None:
    """Let `Agent("openai:...")` be made with no key, in a module whose tools it only holds."""
    if find_spec("pydantic_ai") is not None:
        agent = _module().Agent
        agent.__init__ = functools.partialmethod(agent.__init__, defer_model_check=True)


def export(tool: Exported) -> Any:
    from toolpen_sdk.signature.shapes import to_json

    framework = _module()
    spec = tool.spec

    async def call(**arguments: Any) -> Any:
        try:
            result = tool.dump_result(await tool.ainvoke(arguments))
        except ToolArgumentError as error:
            raise framework.ModelRetry(str(error)) from error
        except ToolError as error:
            return str(error)  # Any exception but ModelRetry would end the agent's run.
        if is_image(result):
            data = base64.b64decode(image_to_base64(result))
            return framework.BinaryContent(data, media_type=media_type(result))
        return to_json(result)

    schema = without_python_types(spec.input_schema)
    exported = framework.Tool.from_schema(call, spec.name, spec.description, schema)
    exported.requires_approval = needs_frameworks_approval(tool)
    return exported
