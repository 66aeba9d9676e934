"""An agent as another agent's tool."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, runtime_checkable

from toolpen_runtime.agents.errors import AgentError, AgentSetupError
from toolpen_runtime.broker.stops import clock_paused
from toolpen_sdk.errors import ToolError
from toolpen_sdk.names import name_problem
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool, Tool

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


@runtime_checkable
class ManagedAgent(Protocol):
    @property
    def run(self) -> Callable[..., Any]: ...

    def as_tool(self) -> Tool: ...

    def cleanup(self) -> None: ...


_chain: ContextVar[tuple[ManagedAgent, ...]] = ContextVar("chain", default=())
"""The agents that a call has come through. They may manage each other, so it can come round."""
_waits: list[tuple[ManagedAgent, ManagedAgent]] = []
"""For each call between managed agents that is under way: who waits, and for whom."""
_waits_lock = threading.Lock()


class AgentTool(SpecTool):
    def __init__(
        self,
        agent: ManagedAgent,
        name: str | None,
        description: str | None,
        output_schema: dict[str, Any],
    ) -> None:
        if not name or not description:
            raise AgentSetupError(
                "An agent that serves as a tool needs a `name` and a `description`."
            )
        if problem := name_problem(name):
            raise AgentSetupError(f"The agent's name {name!r} {problem}. Rename the agent.")
        spec = ToolSpec(name, description, _INPUTS, output_schema, parallel=True)
        super().__init__(spec, self._delegate)
        self.agent = agent
        self._turn = threading.Lock()  # Different agents overlap, but each holds one conversation.

    def _delegate(self, arguments: dict[str, Any]) -> Any:
        try:
            with _waiting_for(self), _through(self.agent), clock_paused(), self._turn:
                values = arguments.get("additional_args")
                return self.agent.run(
                    arguments["task"], additional_args=values, return_full_result=False
                )
        except AgentError as error:
            raise ToolError(f"The agent `{self.name}` gave no answer. {error}") from error


def clean_up_managed(manager: ManagedAgent, tools: Iterable[Tool]) -> None:
    with _through(manager):
        for tool in tools:
            if isinstance(tool, AgentTool) and tool.agent not in _chain.get():
                tool.agent.cleanup()


@contextmanager
def _through(agent: ManagedAgent) -> Iterator[None]:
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
                f"The agent `{tool.name}` is itself waiting for this task. Do it without that one."
            )
        _waits.extend(waits)
    try:
        yield
    finally:
        with _waits_lock:
            for wait in waits:
                _waits.remove(wait)


def _awaits(agent: ManagedAgent, other: ManagedAgent) -> bool:
    awaited = [callee for caller, callee in _waits if caller is agent]
    return agent is other or any(_awaits(callee, other) for callee in awaited)
