"""The options that all agents take, spelled out for type checkers."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

from toolpen_runtime.agents.delegation import ManagedAgent

Callback = Callable[..., object]
Callbacks = Callback | Sequence[Callback]
Verdict = bool | Awaitable[bool]
Approver = Callable[[str, dict[str, Any]], Verdict] | Callable[[str, dict[str, Any], str], Verdict]


class AgentOptions(TypedDict, total=False):
    """`Agent` describes each of these."""

    max_steps: int
    instructions: str | None
    planning_interval: int | None
    output_type: Any
    final_answer_checks: Callbacks | None
    step_callbacks: Callbacks | Mapping[Any, Callbacks] | None
    approve: Approver | None
    check_flows: bool
    audit_log: str | os.PathLike[str] | None
    name: str | None
    description: str | None
    managed_agents: Sequence[ManagedAgent] | None
    add_base_tools: bool
    trust_host_tools: bool
    max_observation_length: int
    stream_outputs: bool
    return_full_result: bool
    verbosity_level: int | None
