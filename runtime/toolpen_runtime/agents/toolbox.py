"""The tools of an agent: gathering them, and choosing the few that a prompt shows."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from toolpen_runtime.agents.arguments import listed
from toolpen_runtime.agents.delegation import ManagedAgent
from toolpen_runtime.agents.errors import AgentSetupError

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec
    from toolpen_sdk.tool import Tool

MAX_LISTED_TOOLS = 20
"""Up to this many tools, the prompt lists them all."""
SUGGESTED_TOOLS = 3


def gather(
    given: Iterable[Any],
    managed_agents: Iterable[Any] | None = None,
    *,
    add_base_tools: bool = False,
) -> dict[str, Tool]:
    from toolpen_sdk.adapters import as_tool

    tools: dict[str, Tool] = {}
    for each in [*listed("tools", given), *listed("managed_agents", managed_agents)]:
        kind = type(each)
        if f"{kind.__module__}.{kind.__name__}" == "smolagents.default_tools.FinalAnswerTool":
            continue  # It asks for what every agent has.
        if kind.__module__ == "smolagents.agents":
            raise AgentSetupError(
                "A smolagents agent cannot be managed. Import its class from toolpen too."
            )
        tool = each.as_tool() if isinstance(each, ManagedAgent) else as_tool(each)
        if tool.name == "final_answer":
            raise AgentSetupError(
                "`final_answer` cannot be replaced. Use `output_type` or `final_answer_checks`."
            )
        if tools.setdefault(tool.name, tool) is not tool:
            raise AgentSetupError(
                f"Two tools are named `{tool.name}`. Rename one, or leave it out."
            )
    if add_base_tools:
        from toolpen_runtime.web.search import DuckDuckGoSearchTool
        from toolpen_runtime.web.visit import VisitWebpageTool

        for tool in (DuckDuckGoSearchTool(), VisitWebpageTool()):
            tools.setdefault(tool.name, tool)
    if "search_tools" in tools and len(tools) > MAX_LISTED_TOOLS:
        raise AgentSetupError(
            "A tool named `search_tools` would hide the way to find the others. Rename it."
        )
    return tools


def warn_of_unenforced_grants(tools: Iterable[Tool]) -> None:
    """A host tool runs in this process, where nothing holds it to what it declared."""
    for tool in tools:
        declared = [kind for kind in ("network", "secrets", "files") if getattr(tool.grants, kind)]
        if not declared or getattr(tool, "applies_address_rules", False):
            continue
        from toolpen_runtime.packs.pack_tool import PackTool

        if not isinstance(tool, PackTool):
            warnings.warn(
                f"The tool `{tool.name}` declares {' and '.join(declared)}, but runs in this "
                "process, where grants are not enforced. Load it with `load_pack` to run it in a "
                "sandbox, or pass `trust_host_tools=True`.",
                stacklevel=4,
            )


def shortlist(tools: Mapping[str, Tool], task: str) -> list[ToolSpec]:
    """Return every tool while they are few, and of many, those nearest to the task."""
    if len(tools) <= MAX_LISTED_TOOLS:
        return [tool.spec for tool in tools.values()]
    return search(tools, task, SUGGESTED_TOOLS)


def search(tools: Mapping[str, Tool], query: str, limit: int) -> list[ToolSpec]:
    from toolpen_runtime.session.tool_search import rank

    return rank(query, [tool.spec for tool in tools.values()])[:limit]
