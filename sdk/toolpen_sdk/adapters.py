"""Tools from other frameworks, and ours for smolagents. Neither framework is imported unless its tools are in hand."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolpen_sdk.declared_inputs import DeclaredSignature, as_inputs, as_type_name
from toolpen_sdk.definition import Definition, innermost
from toolpen_sdk.errors import GrantError, ToolDefinitionError, ToolError
from toolpen_sdk.json_schema import Schema, rewrite, schema_problem
from toolpen_sdk.names import portable_name, spelling_problem
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool, Tool


def as_tool(candidate: object) -> Tool:
    """Give a toolpen, smolagents or LangChain tool as a Tool."""
    if isinstance(candidate, Tool):
        return candidate
    if is_smolagents_class(type(candidate)):
        original = getattr(candidate, "_toolpen_tool", None)
        return original if isinstance(original, Tool) else SmolagentsTool(candidate)
    if _descends_from(type(candidate), "langchain_core.", "BaseTool"):
        return _from_langchain(candidate)
    name = getattr(candidate, "__name__", type(candidate).__name__)
    if isinstance(candidate, type):
        raise ToolDefinitionError(f"`{name}` is a class. Pass an instance of it, as in `{name}()`.")
    raise ToolDefinitionError(
        f"`{name}` is not a tool. Decorate a function with `@tool`, or subclass `Tool`."
    )


def is_smolagents_class(cls: type) -> bool:
    return _descends_from(cls, "smolagents.", "Tool")


def _descends_from(cls: type, package: str, name: str) -> bool:
    return any(
        base.__name__ == name and base.__module__.startswith(package) for base in cls.__mro__
    )


class SmolagentsTool(Tool):
    """A smolagents tool, run as smolagents would run it: its result is not checked."""

    def __init__(self, original: Any) -> None:
        self.original = original
        self.forward = original.forward
        code = getattr(innermost(original.forward), "__code__", None)
        definition = Definition(
            original.name, code.co_filename if code else "?", code.co_firstlineno if code else 0, {}
        )
        signature = DeclaredSignature(original, definition, checks_result=False)
        spec = ToolSpec(
            _callable_name(original.name),
            original.description,
            signature.input_schema,
            signature.output_schema,
        )
        self._adopt(spec, signature)
        if type(original).__call__.__module__.partition(".")[0] != "smolagents" or hasattr(
            original, "decode"
        ):
            self.forward = (
                original  # Its own `__call__` does a part of the work, as a pipeline's does.
            )

    def setup(self) -> None:
        if not getattr(self.original, "is_initialized", False):
            self.original.setup()


def _from_langchain(original: Any) -> Tool:
    declared = original.tool_call_schema
    schema = dict(declared) if isinstance(declared, Mapping) else declared.model_json_schema()
    if (
        original.args_schema is None
        and not schema.get("properties", {}).keys() & original.args.keys()
    ):
        schema = {"properties": original.args, "required": list(original.args)}
    schema.pop("description", None)
    spec = ToolSpec(
        _callable_name(original.name), original.description, foreign_schema(original.name, schema)
    )
    only_async = (
        getattr(original, "coroutine", None) is not None and getattr(original, "func", None) is None
    )
    return SpecTool(spec, original.ainvoke if only_async else original.invoke)


def foreign_schema(name: str, schema: Schema) -> Schema:
    """Vet the input schema of a tool from elsewhere, and respell what older drafts wrote otherwise."""

    def modern(part: Schema) -> Schema:
        if isinstance(part.get("items"), list):
            part["prefixItems"] = part.pop("items")
        if isinstance(part.get("required"), bool):
            del part["required"]
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if isinstance(part.get(exclusive), bool) and part.pop(exclusive) and bound in part:
                part[exclusive] = part.pop(bound)
        return {key: value for key, value in part.items() if key not in ("title", "$schema")}

    try:
        respelled: Schema = {"properties": {}, **rewrite(schema, modern), "type": "object"}
        problem = schema_problem(respelled)
    except RecursionError:
        problem = "is nested too deeply"
    if problem:
        raise ToolDefinitionError(f"The schema of the tool {name!r} {problem}.")
    return respelled


def _callable_name(name: str) -> str:
    return portable_name(name) if spelling_problem(name) else name


def to_smolagents(tool: Tool) -> Any:
    try:
        import smolagents
    except ImportError:
        raise ToolDefinitionError(
            "`to_smolagents` needs smolagents. Run: pip install smolagents"
        ) from None
    if tool.spec.approval:
        raise GrantError(
            f"`{tool.name}` needs approval for each call, which a smolagents agent cannot ask for."
        )
    names = list(tool.input_schema.get("properties", ()))

    def forward(self: object, /, *args: Any, **kwargs: Any) -> Any:
        from toolpen_sdk.providers import drop_strict_nulls

        if len(args) > len(names):
            raise ToolError(
                f"`{tool.name}` takes {len(names)} arguments, and was given {len(args)}."
            )
        # smolagents calls every optional parameter nullable, so its models send null to leave one out.
        return tool.invoke(
            drop_strict_nulls(tool.spec, {**dict(zip(names, args, strict=False)), **kwargs})
        )

    attributes = {
        "name": tool.name,
        "description": tool.description,
        "inputs": as_inputs(tool.input_schema),
        "output_type": as_type_name(tool.output_schema, tool.output_schema),
        "output_schema": tool.output_schema if tool.output_schema.get("properties") else None,
        "skip_forward_signature_validation": True,
        "forward": forward,
    }
    wrapper = type(smolagents.Tool)("ToolpenTool", (smolagents.Tool,), attributes)()
    wrapper._toolpen_tool = tool
    return wrapper
