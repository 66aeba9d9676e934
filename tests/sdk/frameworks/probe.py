"""Run in a framework's own environment: survey packs, call their tools, and print what happened."""

import json
import sys

from toolpen_sdk.discovery import load_tool, survey
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.packs.pack_config import read_pack
from toolpen_sdk.tool import close_tool

CALLS = {
    "right": ("grams", {"cups": 2}),
    "wrong": ("grams", {"cups": "two"}),
    "unlisted": ("grams", {"cups": 2, "name": "x"}),
    "failing": ("burn", {}),
    "eggs": ("count_eggs", {}),
    "cook": ("cook", {}),
}


def outcome(tool, arguments):
    try:
        return tool.dump_result(tool.invoke(arguments))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def probe(folder):
    found = survey(read_pack(folder))
    entries = {entry.spec.name: entry.to_json() for entry, _ in found.tools}
    tools = {name: load_tool(ToolEntry.from_json(entry)) for name, entry in entries.items()}
    calls = {
        key: outcome(tools[name], sent) for key, (name, sent) in CALLS.items() if name in tools
    }
    for tool in tools.values():
        close_tool(tool)
    return {
        "entries": entries,
        "calls": calls,
        "failures": {failure.name: failure.reason for failure in found.failures},
        "async": [name for name, tool in tools.items() if tool.is_async],
    }


def export_to_others():
    """Have pydantic-ai's and OpenAI's own agents, or their tools' callers, use our tools."""
    import asyncio

    from agents.tool_context import ToolContext
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    from toolpen_sdk.decorator import tool

    @tool
    def double(number: int) -> list[int]:
        """Double a number.

        Args:
            number: Any number.
        """
        return [number, number]

    def call_openai(text):
        context = ToolContext(None, tool_name="double", tool_call_id="1", tool_arguments=text)
        return asyncio.run(double.to_openai_agents().on_invoke_tool(context, text))

    risky = tool(double, approval=True)
    return {
        "pydantic-ai": Agent(TestModel(), tools=[double.to_pydantic_ai()]).run_sync("Go.").output,
        "openai-agents": [call_openai('{"number": 2}'), call_openai('{"number": []}')],
        "approval": [
            risky.to_pydantic_ai().requires_approval,
            risky.to_openai_agents().needs_approval,
        ],
    }


if __name__ == "__main__":
    output, *folders = sys.argv[1:]
    results = {folder: probe(folder) for folder in folders}
    if "pydantic-ai" in folders:
        results["exports"] = export_to_others()
    with open(output, "w") as file:
        json.dump(results, file)
