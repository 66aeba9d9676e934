"""LangChain."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from toolpen_sdk.errors import GrantError, ToolArgumentError, ToolError
from toolpen_sdk.frameworks.adapter import (
    Adapter,
    Exported,
    as_text,
    import_framework,
    model_schema,
    needs_frameworks_approval,
)
from toolpen_sdk.schema.json_schema import Schema, without_python_types
from toolpen_sdk.signature.media import image_to_base64, is_image, media_type


class LangChainAdapter(Adapter):
    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.name, self.description = original.name, original.description
        written = getattr(original, "func", None) or getattr(original, "coroutine", None)
        self.function = written or original._run
        self.has_generated_schema = not isinstance(original.args_schema, Mapping)
        if hasattr(original.args_schema, "model_validate"):
            self.validate = self._validate

    def input_schema(self) -> Schema:
        original = self.original
        shown = original.tool_call_schema
        schema = dict(shown) if isinstance(shown, Mapping) else model_schema(shown)
        schema.pop("description", None)
        takes_one_text = not schema.get("properties", {}).keys() & original.args.keys()
        if original.args_schema is None and takes_one_text:
            return {"properties": original.args, "required": list(original.args)}
        if isinstance(shown, Mapping):
            return schema
        fields = getattr(original.get_input_schema(), "model_fields", {})
        injected = [name for name in fields if name not in getattr(shown, "model_fields", fields)]
        for name in injected:
            if fields[name].is_required() and self.factory is None:
                raise self.error(
                    f"it needs a run context: `{name}` is injected by a LangChain agent. In a "
                    "pack, supply it with a `factory` that returns a dict of such arguments"
                )
        if injected:  # Even a function with `**kwargs` must not take these from a model.
            schema["additionalProperties"] = False
        return schema

    def call(self, arguments: dict[str, Any]) -> Any:
        invoke = self.original.ainvoke if self.is_async else self.original.invoke
        return invoke(self._with_injected(arguments))

    def _validate(self, arguments: dict[str, Any]) -> None:
        self.original.args_schema.model_validate(self._with_injected(arguments))

    def _with_injected(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {**arguments, **(self.context() or {})}


def export(tool: Exported) -> Any:
    tools = import_framework("langchain_core.tools", "langchain-core")
    spec = tool.spec
    if needs_frameworks_approval(tool):
        raise GrantError(
            f"`{spec.name}` needs approval for each call, which a LangChain tool cannot ask for. "
            "Put it in a pack, and load that with `load_pack(approve=...)`."
        )

    @contextmanager
    def errors_for_the_model() -> Iterator[None]:
        try:
            yield
        except (ToolArgumentError, ToolError) as error:
            raise tools.ToolException(str(error)) from error

    # StructuredTool would take parameters named `config` or `run_manager` for its own.
    class ToolpenTool(tools.BaseTool):  # type: ignore[misc,name-defined]
        def _run(self, /, **arguments: Any) -> Any:
            with errors_for_the_model():
                return _content(tool.dump_result(tool.invoke(arguments)))

        async def _arun(self, /, **arguments: Any) -> Any:
            with errors_for_the_model():
                return _content(tool.dump_result(await tool.ainvoke(arguments)))

    return ToolpenTool(
        name=spec.name,
        description=spec.description,
        args_schema=without_python_types(spec.input_schema),
        handle_tool_error=True,
    )


def _content(result: object) -> object:
    from toolpen_sdk.signature.shapes import to_json

    if is_image(result):
        return [
            {"type": "image", "base64": image_to_base64(result), "mime_type": media_type(result)}
        ]
    data = to_json(result)
    # LangChain would take a list of strings, or of dicts with a "type", for content blocks.
    return as_text(data) if isinstance(data, list) else data
