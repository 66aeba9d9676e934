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
        "task": {
            "type": "string",
            "description": "The whole task in words. This agent knows nothing else of yours.",
        },
        "additional_args": {
            "type": ["object", "null"],
            "default": None,
            "description": "Values for it, by name.",
        },
    },
    "required": ["task"],
    "additionalProperties": False,
}

_chain: ContextVar[tuple[Agent, ...]] = ContextVar("chain", default=())
"""The agents through which a call has come. Agents may manage each other, so it could come round again."""
_waits: list[tuple[Agent, Agent]] = []
"""For each call between managed agents that is under way, on any thread: who waits, and for whom."""
_waits_lock = threading.Lock()


class AgentTool(SpecTool):
    def __init__(
        self, agent: Agent, name: str | None, description: str | None, output_schema: dict[str, Any]
    ) -> None:
        if not name or not description:
            raise AgentSetupError(
                "An agent that serves as a tool needs a `name` and a `description`."
            )
        if problem := name_problem(name):
            raise AgentSetupError(f"The agent's name {name!r} {problem}. Rename the agent.")
        super().__init__(ToolSpec(name, description, _INPUTS, output_schema), self._delegate)
        self.agent = agent
        self._turn = (
            threading.Lock()
        )  # An agent holds one conversation, so parallel calls take turns.

    def _delegate(self, arguments: dict[str, Any]) -> Any:
        from toolpen_runtime.broker.stops import clock_paused

        try:
            with _waiting_for(self), _through(self.agent), clock_paused(), self._turn:
                values = arguments.get("additional_args")
                return self.agent.run(
                    arguments["task"], additional_args=values, return_full_result=False
                )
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


@contextmanager
def _waiting_for(tool: AgentTool) -> Iterator[None]:
    """Refuse a call that would leave agents waiting for each other."""
    waits = [(caller, tool.agent) for caller in _chain.get()[-1:]]
    with _waits_lock:
        if any(_awaits(tool.agent, caller) for caller, _ in waits):
            raise ToolError(
                f"The agent `{tool.name}` is itself waiting for this task. Do it without that agent."
            )
        _waits.extend(waits)
    try:
        yield
    finally:
        with _waits_lock:
            for wait in waits:
                _waits.remove(wait)


def _awaits(agent: Agent, other: Agent) -> bool:
    return agent is other or any(
        _awaits(awaited, other) for waiter, awaited in _waits if waiter is agent
    )
