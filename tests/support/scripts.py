"""Tools and replies that the agents' tests share."""

from toolpen import tool
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool


@tool
def price(item: str) -> float:
    """Give the price of an item.

    Args:
        item: The item's name.
    """
    return {"bread": 2.5, "milk": 1.25}[item]


def many_tools(count):
    """Return `count` tools that differ by number, and last, one that tells the tides."""
    schema = {
        "type": "object",
        "properties": {"key": {"type": "string", "description": "Which."}},
        "required": ["key"],
    }
    ledgers = [
        ToolSpec(f"ledger_{n}", f"Read a row of ledger {n}.", schema) for n in range(count - 1)
    ]
    tides = ToolSpec("high_tide", "Give the hour of high water at a harbour.", schema)
    return [
        SpecTool(spec, lambda arguments, name=spec.name: f"{name}:{arguments['key']}")
        for spec in [*ledgers, tides]
    ]


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def answer(value):
    return call("final_answer", answer=value)


def last_message(agent, request=-1):
    """Return the end of what an agent's ScriptedModel was sent."""
    return agent.model.requests[request]["messages"][-1]["content"]
