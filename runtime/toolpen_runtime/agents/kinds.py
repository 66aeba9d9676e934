"""The kinds of agent, by their names on a command line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolpen_runtime.agents.agent import Agent

KINDS = ("code", "structured", "tool-calling")


def make_agent(kind: str, *, for_code: Mapping[str, Any], **options: Any) -> Agent:
    """Return a new agent. `for_code` holds the arguments that only an agent with a cell takes."""
    from toolpen_runtime.agents.code import CodeAgent
    from toolpen_runtime.agents.tool_calling import ToolCallingAgent

    if kind == "tool-calling":
        return ToolCallingAgent(**options)
    return CodeAgent(structured=kind == "structured", **for_code, **options)
