"""An agent as another agent's tool."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from toolpen_runtime.agents.errors import AgentError, AgentSetupError
from toolpen_sdk.errors import ToolError
from toolpen_sdk.names import name_problem
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool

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

_chain: ContextVar[tuple[Agent, ...]] = ContextVar("chain", default=())
"""The agents through which a call has come. Agents may manage each other, so it could come round again."""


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

        if self.agent in _chain.get():
            raise ToolError(f"The agent `{self.name}` is itself waiting for this task. Do it without that agent.")
        try:
            with _through(self.agent), clock_paused(), self._turn:
                values = arguments.get("additional_args")
                return self.agent.run(arguments["task"], additional_args=values, return_full_result=False)
        except AgentError as error:
            raise ToolError(f"The agent `{self.name}` gave no answer. {error}") from error


def clean_up_managed(manager: Agent) -> None:
    with _through(manager):
        for tool in manager.tools.values():
            if isinstance(tool, AgentTool) and tool.agent not in _chain.get():
                tool.agent.cleanup()


@contextmanager
def _through(agent: Agent) -> Iterator[None]:
    token = _chain.set((*_chain.get(), agent))
    try:
        yield
    finally:
        _chain.reset(token)
