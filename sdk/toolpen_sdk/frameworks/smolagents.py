"""smolagents."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from toolpen_sdk.errors import GrantError
from toolpen_sdk.frameworks.adapter import (
    Adapter,
    Exported,
    import_framework,
    needs_frameworks_approval,
)
from toolpen_sdk.schema.json_schema import Schema, without_python_types
from toolpen_sdk.signature.arguments import name_arguments
from toolpen_sdk.signature.declared_inputs import DeclaredSignature, as_inputs, as_type_name
from toolpen_sdk.signature.definition import Definition, innermost


class SmolagentsAdapter(Adapter):
    """Runs a tool as smolagents would: its result is not checked."""

    has_generated_schema = False
    checks_patterns = True

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.name, self.description = original.name, original.description
        self.function = original.forward
        # A tool's own `__call__` may do a part of the work, as a pipeline's does.
        is_inherited = type(original).__call__.__module__.partition(".")[0] == "smolagents"
        is_plain = is_inherited and not hasattr(original, "decode")
        self._run = original.forward if is_plain else original

    @cached_property
    def _signature(self) -> DeclaredSignature:
        code = getattr(innermost(self.original.forward), "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("?", 0)
        definition = Definition(self.name, file, line, {})
        return DeclaredSignature(self.original, definition, checks_result=False)

    def input_schema(self) -> Schema:
        self.output_schema = self._signature.output_schema
        return self._signature.input_schema

    def setup(self) -> None:
        if not getattr(self.original, "is_initialized", False):
            self.original.setup()
            vars(self.original)["is_initialized"] = True

    def call(self, arguments: dict[str, Any]) -> Any:
        return self._run(**self._signature.bind(arguments)[1])


def export(tool: Exported) -> Any:
    from toolpen_sdk.providers import drop_strict_nulls

    smolagents = import_framework("smolagents", "smolagents")
    spec = tool.spec
    if needs_frameworks_approval(tool):
        raise GrantError(
            f"`{spec.name}` needs approval for each call, which a smolagents agent cannot ask for."
        )

    def forward(self: object, /, *args: Any, **kwargs: Any) -> Any:
        # smolagents calls every optional parameter nullable, so its models send null to omit one.
        arguments = drop_strict_nulls(spec, name_arguments(spec, args, kwargs))
        return tool.dump_result(tool.invoke(arguments))

    attributes = {
        "name": spec.name,
        "description": spec.description,
        "inputs": as_inputs(without_python_types(spec.input_schema)),
        "output_type": as_type_name(spec.output_schema, spec.output_schema),
        "output_schema": spec.output_schema if spec.output_schema.get("properties") else None,
        "skip_forward_signature_validation": True,
        "forward": forward,
    }
    return type(smolagents.Tool)("ToolpenTool", (smolagents.Tool,), attributes)()
