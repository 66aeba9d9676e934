"""What toolpen needs to know of another framework's tool."""

from __future__ import annotations

import importlib
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from toolpen_sdk.errors import ToolDefinitionError
from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.signature.definition import innermost, is_async_function
from toolpen_sdk.spec import Hints, ToolSpec


class Adapter(ABC):
    """Describes a tool by its framework's own schema, and calls it through its framework's code.

    Making an adapter never fails. What stands in a tool's way is raised by `input_schema`.
    """

    name: str
    description: str
    function: Callable[..., Any] | None = None  # What the author wrote, where that is known.
    approval = False
    timeout: float | None = None
    hints = Hints()
    output_schema: Schema = {}

    # A schema that pydantic wrote lists every field that is meant for a model, at every level.
    has_generated_schema = True
    checks_patterns = False
    # Checks arguments by the author's own validators, which may take more than the schema does.
    validate: Callable[[dict[str, Any]], object] | None = None
    # The tool's `factory`, which supplies what a run of the framework's own agent would.
    factory: Callable[[], Any] | None = None

    def __init__(self, original: Any) -> None:
        self.original = original

    @property
    def is_async(self) -> bool:
        return self.function is not None and is_async_function(self.function)

    @abstractmethod
    def input_schema(self) -> Schema:
        """Return the schema that the framework shows a model, or raise ToolDefinitionError."""

    @abstractmethod
    def call(self, arguments: dict[str, Any]) -> Any:
        """Run the tool, and return its result or an awaitable of it."""

    def setup(self) -> Any:
        return None

    def close(self) -> Any:
        return None

    def context(self) -> Any:
        return self.factory() if self.factory else None

    def require_factory(self, parameter: str) -> None:
        """Refuse a tool that reads this parameter, its run context, if nothing supplies it."""
        if self.factory is None and _reads_parameter(self.function, parameter):
            raise self.error(
                f"it needs a run context, `{parameter}`, which only its own framework's agent "
                "has. In a pack, supply one with a `factory`"
            )

    def error(self, problem: str) -> ToolDefinitionError:
        return ToolDefinitionError(f"The tool `{self.name}` cannot be used: {problem}.")


def _reads_parameter(function: Any, name: str) -> bool:
    import dis

    code = getattr(innermost(function), "__code__", None)
    if code is None or name in code.co_cellvars:
        return True
    # Newer Pythons load two locals in one instruction.
    loads = [step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname]
    return any(name in (load if isinstance(load, tuple) else (load,)) for load in loads)


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters if function else {}


def model_schema(model: Any) -> Schema:
    """Return the schema of a pydantic model of version 1 or 2."""
    write = getattr(model, "model_json_schema", None) or model.schema
    return dict(write())


def import_framework(module: str, distribution: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ToolDefinitionError(
            f"{distribution} cannot be imported ({error}). Run: pip install {distribution}"
        ) from None


class Exported(Protocol):
    """One of toolpen's tools, as the code that hands it to another framework sees it."""

    asks_approval: bool

    @property
    def spec(self) -> ToolSpec: ...

    def invoke(self, arguments: Mapping[str, Any]) -> Any: ...

    async def ainvoke(self, arguments: Mapping[str, Any]) -> Any: ...

    def dump_result(self, result: Any) -> Any: ...


def needs_frameworks_approval(tool: Exported) -> bool:
    """Tell whether calling the tool would skip an approval, unless the framework asks for it."""
    return tool.spec.approval and not tool.asks_approval


def as_text(result: object) -> str:
    from toolpen_sdk.signature.shapes import to_json

    data = to_json(result)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
