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
        is_idle = (
            value is None or value is False or (name, value) == ("code_block_tags", "markdown")
        )
        if name not in _UNSUPPORTED:
            classes = [kind for kind in owner.__mro__[:-1] if "__init__" in vars(kind)]
            known = [each for kind in classes for each in inspect.signature(kind).parameters]
            raise UnsupportedArgumentError(owner.__name__, name, known=known)
        if not is_idle:
            raise UnsupportedArgumentError(owner.__name__, name, _UNSUPPORTED[name])


def read_task(task: object, images: object) -> TaskStep:
    if not isinstance(task, str) or not task.strip():
        raise AgentSetupError(f"The task must be a text that says what to do, not {task!r:.80}.")
    return TaskStep(task, images=read_images("images", images))


def read_images(name: str, images: object) -> tuple[bytes, ...]:
    return tuple(_as_png(name, image) for image in listed(name, images))


def read_values(values: object, name: str = "additional_args") -> dict[str, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
        raise AgentSetupError(f"`{name}` must be a dict of values by name, not {values!r:.80}.")
    return dict(values)


def listed(name: str, given: object) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise AgentSetupError(f"`{name}` must be a list, not {given!r:.80}.")
    return list(given)


def text(name: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise AgentSetupError(f"`{name}` must be a text, not {value!r:.80}.")
    return value


def _as_png(name: str, image: Any) -> bytes:
    if not (hasattr(image, "save") and hasattr(image, "convert")):
        raise AgentSetupError(
            f"`{name}` takes Pillow images, as from `PIL.Image.open`, not {type(image).__name__}."
        )
    png = io.BytesIO()
    if image.mode not in ("L", "P", "RGB", "RGBA"):
        image = image.convert("RGB")
    image.save(png, "PNG")
    return png.getvalue()


def positive(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise AgentSetupError(f"`{name}` must be a whole number of 1 or more, not {value!r}.")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise AgentSetupError(f"`{name}` must be True or False, not {value!r:.80}.")
    return value


def approver(approve: object) -> object:
    if approve is not None and not callable(approve):
        raise AgentSetupError(
            f"`approve` takes a function of a tool's name and arguments, not {approve!r}."
        )
    return approve


def functions(name: str, given: Any) -> list[Callable[..., Any]]:
    """Return one function, or several, as a list. A coroutine would count as a yes, unawaited."""
    found = [given] if callable(given) else listed(name, given)
    for function in found:
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise AgentSetupError(
                f"`{name}` takes plain functions, not async ones or other values: got {function!r}."
            )
    return found


def call_with_what_it_takes(function: Callable[..., Any], *values: object, agent: object) -> Any:
    """Call a callback with the first value, and with the others and the agent if it takes them."""
    result = _call(function, values, agent)
    if inspect.iscoroutine(result):  # From a lambda around an async function.
        result.close()
        raise AgentSetupError(
            f"Callbacks and checks must be plain functions, but {function!r} gave a coroutine."
        )
    return result


def _call(function: Callable[..., Any], values: tuple[object, ...], agent: object) -> Any:
    if inspect.isbuiltin(function) or isinstance(function, type):  # `print`, `seen.append`, `bool`
        return function(values[0])
    parameters = inspect.signature(function).parameters.values()
    takes_agent = any(p.name == "agent" or p.kind is p.VAR_KEYWORD for p in parameters)
    keywords = {"agent": agent} if takes_agent else {}
    positional = [p for p in parameters if p.kind <= p.VAR_POSITIONAL and p.name != "agent"]
    if any(p.kind is p.VAR_POSITIONAL for p in positional):
        return function(*values, **keywords)
    if takes_agent:
        return function(*values[: len(positional)], agent=agent)
    wanted = sum(p.default is p.empty or "memory" in p.name for p in positional)
    return function(*(*values, agent)[: max(wanted, 1)])
