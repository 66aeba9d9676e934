"""Checking what an agent is given. An argument that would have no effect is refused by name."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from toolpen_runtime.agents.errors import AgentSetupError
from toolpen_runtime.agents.steps import TaskStep
from toolpen_runtime.models.errors import UnsupportedArgumentError

# smolagents' arguments that have no counterpart here, with what to do about each.
_UNSUPPORTED = {
    "planning_interval": "There are no planning steps: ask for a plan in `instructions`.",
    "prompt_templates": "Add to the prompt with `instructions`.",
    "system_prompt": "Add to the prompt with `instructions`.",
    "logger": "Use `verbosity_level`, `step_callbacks` or `run(stream=True)`.",
    "executor": "Choose one with `executor_type` and `executor_kwargs`.",
    "provide_run_summary": "Read the managed agent's `logs`.",
    "code_block_tags": "Markdown fences, <code> tags and bare code are all understood.",
    "grammar": "Use `structured=True`.",
}


def refuse_unsupported(owner: type, arguments: Mapping[str, object]) -> None:
    """Refuse the arguments that no constructor took, unless they ask for what happens anyway."""
    for name, value in arguments.items():
        if name in _UNSUPPORTED and (
            value is None or value is False or (name, value) == ("code_block_tags", "markdown")
        ):
            continue
        known = [name for kind in owner.__mro__[:-1] for name in inspect.signature(kind).parameters]
        raise UnsupportedArgumentError(owner.__name__, name, _UNSUPPORTED.get(name, ""), known)


def read_task(task: object, images: Iterable[Any] | None) -> TaskStep:
    if not isinstance(task, str) or not task.strip():
        raise AgentSetupError(f"The task must be a text that says what to do, not {task!r:.80}.")
    return TaskStep(task, images=tuple(map(_as_png, images or ())))


def _as_png(image: Any) -> bytes:
    if not (hasattr(image, "save") and hasattr(image, "convert")):
        raise AgentSetupError(f"`images` takes Pillow images, as from `PIL.Image.open`, not {type(image).__name__}.")
    png = io.BytesIO()
    (image if image.mode in ("L", "P", "RGB", "RGBA") else image.convert("RGB")).save(png, "PNG")
    return png.getvalue()


def positive(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise AgentSetupError(f"`{name}` must be a whole number of 1 or more, not {value!r}.")
    return value


def functions(name: str, given: Any) -> list[Callable[..., Any]]:
    """Give one function, or several, as a list. A coroutine would never be awaited, and would count as a yes."""
    listed = list(given) if isinstance(given, Iterable) else [] if given is None else [given]
    for function in listed:
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise AgentSetupError(f"`{name}` takes plain functions, not async ones or other values: got {function!r}.")
    return listed


def call_with_what_it_takes(function: Callable[..., Any], *values: object, agent: object) -> Any:
    """Call a callback with the first value, and with the others and the agent if its signature asks for them."""
    if inspect.isbuiltin(function) or isinstance(function, type):  # Such as `print`, `a_list.append` or `bool`.
        return function(values[0])
    parameters = inspect.signature(function).parameters.values()
    by_name = any(p.name == "agent" or p.kind is p.VAR_KEYWORD for p in parameters)
    places = [p for p in parameters if p.kind <= p.VAR_POSITIONAL and p.name != "agent"]
    if any(p.kind is p.VAR_POSITIONAL for p in places):
        return function(*values, **({"agent": agent} if by_name else {}))
    if by_name:
        return function(*values[: len(places)], agent=agent)
    wanted = sum(p.default is p.empty or "memory" in p.name for p in places)
    return function(*(*values, agent)[: max(wanted, 1)])
