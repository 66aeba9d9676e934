"""Where a tool was written, and how a mistake in it is reported."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import FrameType, SimpleNamespace
from typing import Any

from toolpen_sdk.access.grants import GRANT_NAMES, Grants
from toolpen_sdk.errors import GrantError, ToolDefinitionError
from toolpen_sdk.names import spelling_problem
from toolpen_sdk.spec import HINT_NAMES, Hints, is_timeout

OPTION_NAMES = (*GRANT_NAMES, "timeout", "approval", "parallel", *HINT_NAMES)


@dataclass(frozen=True)
class Definition:
    """A tool's name and place, and the local names that its string annotations may use."""

    name: str
    file: str
    line: int
    namespace: Mapping[str, Any]

    def error(self, problem: str) -> ToolDefinitionError:
        return ToolDefinitionError(f"{self.file}:{self.line}: tool `{self.name}`: {problem}")

    def check_name(self) -> None:
        problem = spelling_problem(self.name) if isinstance(self.name, str) else "must be a string"
        if problem:
            raise self.error(f"its name {problem}. Rename it, or give it another `name`.")

    def read_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check the keywords of `@tool`, and return them as ToolSpec takes them."""
        try:
            grants = Grants(**{name: options[name] for name in GRANT_NAMES if name in options})
        except GrantError as error:
            raise self.error(str(error)) from None
        timeout = options.get("timeout")
        if timeout is not None and not is_timeout(timeout):
            raise self.error(f"`timeout` is {timeout!r}. Give a positive number of seconds.")
        for name in ("approval", "parallel", *HINT_NAMES):
            if not isinstance(options.get(name), bool | None):
                raise self.error(f"`{name}` is {options[name]!r}. Give True or False.")
        hints = Hints(*(options.get(name) for name in HINT_NAMES))
        return {
            "grants": grants,
            "timeout": timeout,
            "approval": bool(options.get("approval")),
            "hints": hints,
            "parallel": bool(options.get("parallel")),
        }


def innermost(function: Any) -> Any:
    """Return the function that the author wrote, under decorators, partials and bound methods."""
    found: Any = inspect.unwrap(function)
    if isinstance(found, functools.partial):
        return innermost(found.func)
    if inspect.ismethod(found):
        return innermost(found.__func__)
    is_plain = inspect.isroutine(found) or inspect.isclass(found)
    if is_plain or not callable(found) or not inspect.isfunction(type(found).__call__):
        return found
    return innermost(type(found).__call__)


def is_async_function(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, innermost(function))))


def local_names(frame: FrameType | None) -> dict[str, Any]:
    """Return the names of a running function, or of a class body and the function around it."""
    if frame is None or frame.f_locals is frame.f_globals:
        return {}
    is_class_body = not frame.f_code.co_flags & inspect.CO_OPTIMIZED
    return {**(local_names(frame.f_back) if is_class_body else {}), **frame.f_locals}


def enclosing_names(function: Any, frame: FrameType | None) -> dict[str, Any]:
    """Return the local names of the body that defined a function, if that is still running."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0].removesuffix(".<locals>")
    module_names = getattr(function, "__globals__", None)
    while frame and not (frame.f_code.co_qualname == owner and frame.f_globals is module_names):
        frame = frame.f_back
    return local_names(frame)


def read_signature(function: Callable[..., Any], definition: Definition) -> inspect.Signature:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError, NameError) as error:
        raise definition.error(
            f"its signature cannot be read ({error}). Wrap it in a typed function."
        ) from None
    # What a partial has fixed, such as a key, is not the model's to see or to change.
    inner = inspect.unwrap(function)
    fixed = inner.keywords if isinstance(inner, functools.partial) else {}
    return signature.replace(
        parameters=[one for name, one in signature.parameters.items() if name not in fixed]
    )


def takes_names(function: Callable[..., Any], names: Iterable[str]) -> bool:
    """Tell whether arguments may be passed by name. A wrapper may take `*args`, or rename them."""
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters
    except (TypeError, ValueError):
        return True
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    return takes_any or parameters.keys() >= set(names)


def resolve_annotation(
    annotation: Any, module_names: dict[str, Any], local_names: Mapping[str, Any]
) -> Any:
    holder = SimpleNamespace(__annotations__={"value": annotation})
    hints = typing.get_type_hints(holder, module_names, dict(local_names), include_extras=True)
    return hints["value"]
