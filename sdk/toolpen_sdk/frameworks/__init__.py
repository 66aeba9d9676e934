"""Other frameworks' tools. Each framework has one module here, and its rows in the two tables.

Classes are recognised by name, so a framework is never imported unless its tools are in hand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from toolpen_sdk.frameworks import (
    crewai,
    langchain,
    openai_agents,
    pydantic_ai,
    smolagents,
    strands,
)
from toolpen_sdk.frameworks.adapter import Adapter
from toolpen_sdk.frameworks.mcp import in_process as mcp

T = TypeVar("T")

# The base class of a framework's tools, as (top-level package, class name).
ADAPTERS: dict[tuple[str, str], type[Adapter]] = {
    ("agents", "FunctionTool"): openai_agents.OpenAIAgentsAdapter,
    ("crewai", "BaseTool"): crewai.CrewAIAdapter,
    ("langchain_core", "BaseTool"): langchain.LangChainAdapter,
    ("pydantic_ai", "Tool"): pydantic_ai.PydanticAIAdapter,
    ("smolagents", "Tool"): smolagents.SmolagentsAdapter,
    ("strands", "AgentTool"): strands.StrandsAdapter,
}

# The objects that tools are registered with, and how to list their tools.
HOLDERS: dict[tuple[str, str], Callable[[Any], Iterable[object]]] = {
    ("fastmcp", "FastMCP"): mcp.fastmcp_tools,
    ("mcp", "FastMCP"): mcp.sdk_tools,
    ("mcp", "MCPServer"): mcp.sdk_tools,
    ("mcp", "Server"): mcp.low_level_tools,
    ("pydantic_ai", "Agent"): pydantic_ai.agent_tools,
    ("pydantic_ai", "FunctionToolset"): pydantic_ai.toolset_tools,
}


def adapter_for(value: object) -> Adapter | None:
    """Return an adapter for another framework's tool, or None if the value is not one."""
    if issubclass(type(value), Adapter):
        return value  # type: ignore[return-value]
    adapter = look_up(ADAPTERS, type(value))
    if adapter is not None:
        return adapter(value)
    return strands.module_tool(value)


def look_up(table: Mapping[tuple[str, str], T], cls: type) -> T | None:
    """Return a table's row for the nearest base of a class."""
    for base in cls.__mro__:
        key = str(base.__module__).partition(".")[0], base.__name__
        if key in table:
            return table[key]
    return None
