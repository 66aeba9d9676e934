"""Attributes that only smolagents' agents have. Using one says what to use instead."""

from __future__ import annotations

from typing import Any


class _Absent:
    """Refuses to be read, though a subclass may keep a value of its own under the name."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._message = f"toolpen's agents have no `{name}`. {self._advice}"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """This is reached through the class, as in `CodeAgent.from_hub(...)`."""
        raise AttributeError(self._message)

    def __get__(self, agent: object, owner: type) -> Any:
        if agent is None:
            return self
        raise AttributeError(self._message)


class _Setting(_Absent):
    """Refuses to be set as well, which would have no effect."""

    def __set__(self, agent: object, value: object) -> None:
        raise AttributeError(self._message)


_PACKS = "Share tools as a pack, with `toolpen build` and `toolpen publish`."


class SmolagentsNames:
    prompt_templates = _Setting(
        "Read `agent.system_prompt`, and add to it with `agent.instructions`."
    )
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
    push_to_hub = _Absent(_PACKS)
    from_hub = _Absent(_PACKS)
    from_folder = _Absent(_PACKS)
    from_dict = _Absent(_PACKS)
    to_dict = _Absent(_PACKS)
    logger = _Setting("Use `verbosity_level`, `step_callbacks` or `run(stream=True)`.")
    step_number = _Absent("Read `agent.logs[-1].step_number`.")
    authorized_imports = _Absent("Use `agent.additional_authorized_imports`.")
    provide_final_answer = _Absent("Ask for one with `agent.run(..., reset=False)`.")
