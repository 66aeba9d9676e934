"""Attributes of smolagents' agents that have no counterpart here, so that a script learns what to use instead."""

from __future__ import annotations

from typing import Any


class _Absent:
    """Refuses to be read. A subclass of an agent may still keep a value of its own under the name."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._message = f"toolpen's agents have no `{name}`. {self._advice}"

    def __get__(self, agent: object, owner: type) -> Any:
        if agent is None:
            return self
        raise AttributeError(self._message)


class _Setting(_Absent):
    """Refuses to be set as well, which would have no effect."""

    def __set__(self, agent: object, value: object) -> None:
        raise AttributeError(self._message)


class SmolagentsNames:
    prompt_templates = _Setting(
        "Read `agent.system_prompt`, and add to it with `agent.instructions`."
    )
    planning_interval = _Setting("Ask for a plan in `instructions`.")
    step_callbacks = _Setting("Pass them when the agent is made.")
    final_answer_checks = _Setting("Pass them when the agent is made.")
    managed_agents = _Setting("They are among `agent.tools`, to which an agent can be added.")
    monitor = _Absent("Read `agent.logs.token_usage`, and each step's `timing`.")
    python_executor = _Absent(
        "Give values with `additional_args`, and have the code hand them back as its answer."
    )
    step = _Absent("`agent.run(task, stream=True)` goes a step at a time.")
    visualize = _Absent("Read `agent.tools`.")
    save = _Absent("`agent.logs.save(path)` keeps a run, and `toolpen build` packs tools.")
    push_to_hub = _Absent("Share tools as a pack, with `toolpen build` and `toolpen publish`.")
