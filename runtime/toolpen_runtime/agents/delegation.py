"""An agent as another agent's tool."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from toolpen_runtime.agents.errors import AgentError, AgentSetupError
from toolpen_sdk.errors import ToolError
from toolpen_sdk.names import name_problem
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool, Tool

if TYPE_CHECKING:
    from toolpen_runtime.agents.agent import Agent

_INPUTS = {
    "type": "object",
    "properties": {
        "task": {"type": "string", "description": "The whole task in words. This agent knows nothing else of yours."},
        "additional_args": {"type": ["object", "null"], "default": None, "description": "Values for it, by name."},
    },
    "required": ["task"],
    "additionalProperties": False,
}


class AgentTool(SpecTool):
    def __init__(self, agent: Agent, name: str | None, description: str | None, output_schema: dict[str, Any]) -> None:
        if not name or not description:
            raise AgentSetupError("An agent that serves as a tool needs a `name` and a `description`.")
        if problem := name_problem(name):
            raise AgentSetupError(f"The agent's name {name!r} {problem}. Rename the agent.")
        super().__init__(ToolSpec(name, description, _INPUTS, output_schema), self._delegate)
        self.agent = agent
        self._turn = threading.Lock()  # An agent holds one conversation, so parallel calls take turns.

    def _delegate(self, arguments: dict[str, Any]) -> Any:
        from toolpen_runtime.broker.stops import clock_paused

        try:
            with clock_paused(), self._turn:
                values = arguments.get("additional_args")
                return self.agent.run(arguments["task"], additional_args=values, return_full_result=False)
        except AgentError as error:
            raise ToolError(f"The agent `{self.name}` gave no answer. {error}") from error


def agents_among(tools: Iterable[Tool]) -> list[Agent]:
    return [tool.agent for tool in tools if isinstance(tool, AgentTool)]
