"""From a `module:attribute` to the tool there. All of this runs the pack's code."""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from toolpen_sdk.adapters import as_tool
from toolpen_sdk.errors import PackError, ToolDefinitionError, ToolpenError, suggestion
from toolpen_sdk.frameworks import ADAPTERS, HOLDERS, adapter_for, look_up
from toolpen_sdk.frameworks.adapter import Adapter
from toolpen_sdk.frameworks.mcp.in_process import forget_listings
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.running import finished
from toolpen_sdk.tool import Tool

_instances: dict[tuple[type, str], object] = {}
_LIBRARY_FILE = re.compile(r"\b(site|dist)-packages\b|^/opt/toolpen/(deps|lib)/|\btoolpen_sdk\b")


def load(entry: ToolEntry) -> Tool:
    """Return the tool that an entry describes, made now if it is a class."""
    factory = functools.partial(run_factory, entry.factory) if entry.factory else None
    if entry.target == entry.factory:
        return as_tool(_member(run_factory(entry.target), entry))
    module, _, path = entry.target.partition(":")
    value: Any = import_module(module)
    arguments = entry.arguments
    for name in path.split("."):
        value = _attribute(value, name, entry.target)
        if isinstance(value, type):
            value = _instance(value, arguments, factory)
            arguments, factory = {}, None
    if arguments:
        raise PackError(
            f"{entry.target} is no class, so it takes no constructor `arguments`. Remove them."
        )
    if entry.member is not None:
        value = _member(value, entry)
    return as_tool(_wrap_function(value), factory)


def is_tool_class(cls: type) -> bool:
    return issubclass(cls, Tool) or look_up(ADAPTERS, cls) is not None


def view(value: object) -> Tool | Adapter | None:
    """Return a tool, or an adapter for it, to read its name by. Other values give None."""
    if issubclass(type(value), Tool):
        return value  # type: ignore[return-value]
    return adapter_for(value)


def members(holder: Any) -> Iterator[tuple[object, Tool | Adapter]]:
    """Yield each tool of a server, toolset, agent, list or dict, with its view."""
    list_tools = look_up(HOLDERS, type(holder))
    held: Iterable[object] = ()
    if list_tools is not None:
        with _failing_as(f"Listing the tools of a `{type(holder).__name__}`"):
            held = list(list_tools(holder))
    elif type(holder) in (list, tuple, dict):
        held = holder.values() if isinstance(holder, dict) else holder
    for value in held:
        found = view(value)
        if found is not None:
            yield value, found


def _member(holder: object, entry: ToolEntry) -> object:
    if view(holder) is not None:
        return holder
    # No more is imported than it takes, as another module may need what this cell is not granted.
    pending = list(entry.registered_by)
    while True:
        for value, found in members(holder):
            # A low-level server may list a tool in one module, and handle its calls in another.
            is_whole = not pending or getattr(found, "function", None) is not None
            if found.name == entry.member and is_whole:
                return value
        if not pending:
            raise PackError(f"{entry.target} holds no tool named `{entry.member}`.")
        import_module(pending.pop(0))
        forget_listings()


def _wrap_function(value: Any) -> Any:
    """Make a plain function a tool, as the pack's framework does for one in an agent's list."""
    if not inspect.isroutine(value) or view(value) is not None:
        return value
    for module, maker in (("pydantic_ai", "Tool"), ("langchain_core.tools", "tool")):
        if find_spec(module.partition(".")[0]):
            with _failing_as(f"Making a tool of `{value.__name__}`"):
                return getattr(import_module(module), maker)(value)
    return value


def resolve(target: str) -> Any:
    module, _, path = target.partition(":")
    value: Any = import_module(module)
    for name in path.split("."):
        value = _attribute(value, name, target)
    return value


@functools.cache
def run_factory(target: str) -> Any:
    """Return what a factory makes. It runs once, however many tools name it."""
    factory = resolve(target)
    with _failing_as(f"The factory {target}"):
        return finished(factory())


def _attribute(owner: object, name: str, target: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise PackError(f"{target} does not exist.{suggestion(name, dir(owner))}") from None


def _instance(cls: type, arguments: Mapping[str, Any], factory: Callable[[], Any] | None) -> object:
    """Return the one instance of a class that all of its method tools share."""
    made = factory() if factory else {}
    listed = made if isinstance(made, list | tuple) else [made]
    for one in listed:
        if isinstance(one, cls):
            return one
    if not isinstance(made, Mapping):
        raise PackError(
            f"The factory of `{cls.__name__}` returned a {type(made).__name__}. Return an "
            "instance, or a dict of the constructor's arguments."
        )
    key = cls, json.dumps([arguments, id(made) if factory else None], sort_keys=True)
    if key not in _instances:
        _instances[key] = _instantiate(cls, {**arguments, **made})
    return _instances[key]


def class_name(cls: type) -> str | None:
    """Return the name that a class gives its tool, unless only its constructor knows."""
    field = getattr(cls, "model_fields", {}).get("name")
    name = field.default if field else getattr(cls, "name", None)
    return name if isinstance(name, str) else None


def _instantiate(cls: type, arguments: Mapping[str, Any]) -> object:
    try:
        inspect.signature(cls.__init__).bind(None, **arguments)  # type: ignore[misc]
    except TypeError as error:
        table = f"[tool.toolpen.pack.arguments.{class_name(cls) or cls.__name__}]"
        raise PackError(
            f"`{cls.__name__}` cannot be made: {error}. Give its arguments under {table}, or "
            "supply live objects with a `factory`."
        ) from None
    with _failing_as(f"Making `{cls.__name__}`"):
        return cls(**arguments)


def import_module(module: str) -> ModuleType:
    with _failing_as(f"Importing `{module}`"):
        try:
            return importlib.import_module(module)
        except ToolDefinitionError as error:
            # One refused tool stops its whole module, and so every other tool in it.
            raise ToolDefinitionError(f"Importing `{module}` failed: {error}") from error


@contextmanager
def _failing_as(action: str) -> Iterator[None]:
    try:
        yield
    except ToolpenError:
        raise
    except (Exception, SystemExit) as error:
        message = f"{action} failed: {failure_text(error)}."
        if isinstance(error, ModuleNotFoundError):
            message += " Add its distribution to the pack's dependencies."
        raise PackError(message) from error


def failure_text(error: BaseException) -> str:
    """Return an exception's text, and its last line in the pack, or else in a library."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [one for one in frames if one.filename != __file__]
    own = [one for one in frames if not one.filename.startswith(("<", sys.base_prefix))]
    own = [one for one in own if not _LIBRARY_FILE.search(one.filename)] or own
    place = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
