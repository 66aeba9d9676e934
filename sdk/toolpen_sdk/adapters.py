"""Taking any framework's tool as a `Tool`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from toolpen_sdk.errors import ToolDefinitionError
from toolpen_sdk.frameworks import adapter_for
from toolpen_sdk.frameworks.smolagents import SmolagentsAdapter
from toolpen_sdk.tool import ForeignTool, Tool, exported_from


class SmolagentsTool(ForeignTool):
    """A smolagents tool, whose `forward` and `setup` the pytest plugin watches."""


def as_tool(candidate: object, factory: Callable[[], Any] | None = None) -> Tool:
    """Return toolpen's own or another framework's tool as a Tool.

    `factory` supplies the run context of a tool that needs one.
    """
    candidate = exported_from(candidate) or candidate
    if isinstance(candidate, Tool):
        return candidate
    adapter = adapter_for(candidate)
    if adapter is not None:
        adapter.factory = factory
        kind = SmolagentsTool if isinstance(adapter, SmolagentsAdapter) else ForeignTool
        return kind(adapter)
    name = getattr(candidate, "__name__", type(candidate).__name__)
    if isinstance(candidate, type):
        raise ToolDefinitionError(f"`{name}` is a class. Pass an instance of it, as in `{name}()`.")
    raise ToolDefinitionError(
        f"`{name}` is not a tool. Decorate a function with `@tool`, or subclass `Tool`."
    )
