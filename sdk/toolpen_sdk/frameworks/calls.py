"""What is the same for every framework's tool: its spec, and the checks before a call."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from toolpen_sdk.errors import ToolArgumentError
from toolpen_sdk.frameworks.adapter import Adapter
from toolpen_sdk.frameworks.foreign_schemas import closed, foreign_schema, with_python_names
from toolpen_sdk.names import portable_name, spelling_problem
from toolpen_sdk.running import finished
from toolpen_sdk.schema.json_schema import rewrite
from toolpen_sdk.schema.validation import ConversionError
from toolpen_sdk.signature.arguments import argument_error, check_arguments
from toolpen_sdk.spec import ToolSpec


class AdaptedCalls:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        name = adapter.name
        schema = adapter.input_schema()
        # A model may set only what the schema shows, whatever else the framework would take.
        schema = rewrite(schema, closed) if adapter.has_generated_schema else closed(schema)
        schema, self._own_names = with_python_names(foreign_schema(name, schema))
        self.spec = ToolSpec(
            portable_name(name) if spelling_problem(name) else name,
            adapter.description or name,
            schema,
            adapter.output_schema,
            timeout=adapter.timeout,
            approval=adapter.approval,
            hints=adapter.hints,
            self_validated=tuple(schema["properties"]) if adapter.validate else (),
        )

    def check(self, spec: ToolSpec, arguments: object) -> dict[str, Any]:
        """Return the arguments under the framework's names, or raise ToolArgumentError."""
        adapter = self._adapter
        by_schema_alone = replace(spec, self_validated=())
        try:
            return self._renamed(
                check_arguments(by_schema_alone, arguments, adapter.checks_patterns)
            )
        except ToolArgumentError as refusal:
            if adapter.validate is None:
                raise
            checked = self._renamed(check_arguments(spec, arguments, patterns=False))
            try:
                adapter.validate(checked)
            except ValueError:
                raise refusal from None
            return checked

    def run(self, arguments: dict[str, Any]) -> Any:
        """Return the result, or an awaitable of it if the author's own function is async."""
        try:
            result = self._adapter.call(arguments)
        except ConversionError as error:
            raise argument_error(self.spec, error.problems) from None
        return result if self._adapter.is_async else finished(result)

    def _renamed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {self._own_names.get(name, name): value for name, value in arguments.items()}
