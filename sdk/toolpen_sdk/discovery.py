"""Finding a pack's tools by importing it, and getting one back in a cell. All of this runs the pack's code."""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

from toolpen_sdk.adapters import as_tool, is_smolagents_class
from toolpen_sdk.decorator import FunctionTool
from toolpen_sdk.definition import innermost
from toolpen_sdk.errors import PackError, ToolpenError, suggestion
from toolpen_sdk.manifest import Manifest, ToolEntry
from toolpen_sdk.storage import write_atomically
from toolpen_sdk.tool import Tool

if TYPE_CHECKING:
    from toolpen_sdk.pack_config import PackConfig


@dataclass(frozen=True)
class _Candidate:
    target: str
    name: str | None  # None for a class that names its tool in the constructor.
    identity: object  # The same for one tool under two names.


def find_tools(config: PackConfig) -> list[tuple[ToolEntry, Tool]]:
    """Import every module of a pack and give its tools by name, with what pyproject.toml adds to them."""
    if str(config.source_root) not in sys.path:
        sys.path.insert(0, str(config.source_root))
    names = [config.module_name(path) for path in config.python_files()]
    modules = [_import(name) for name in names if not name.endswith("__main__")]
    found: dict[str, tuple[ToolEntry, Tool]] = {}
    for candidate in [*_candidates(modules, config), *map(_included, config.include)]:
        if config.only and candidate.name is not None and candidate.name not in config.only:
            continue
        class_name = candidate.target.partition(":")[2].partition(".")[0]
        arguments = config.arguments.get(candidate.name or "", config.arguments.get(class_name, {}))
        tool = _load(candidate.target, arguments)
        if config.only and tool.name not in config.only:
            continue
        if tool.name in found:
            raise PackError(
                f"{found[tool.name][0].target} and {candidate.target} are both named `{tool.name}`. Rename one."
            )
        spec = config.tools[tool.name].apply(tool.spec) if tool.name in config.tools else tool.spec
        found[tool.name] = ToolEntry(spec, candidate.target, arguments), tool
    _check_settings(config, found)
    return [found[name] for name in sorted(found)]


def load_tool(entry: ToolEntry) -> Tool:
    return _load(entry.target, entry.arguments)


def _check_settings(config: PackConfig, found: Mapping[str, tuple[ToolEntry, Tool]]) -> None:
    """Refuse settings for a tool that does not exist: a mistyped `approval` must not be lost in silence."""
    classes = {entry.target.partition(":")[2].partition(".")[0] for entry, _ in found.values()}
    named = {"`only`": set(config.only)}
    if not config.only:
        named |= {
            "[tool.toolpen.tools]": set(config.tools),
            "`arguments`": set(config.arguments) - classes,
        }
    for place, names in named.items():
        for name in sorted(names - found.keys()):
            hint = suggestion(name, list(found))
            raise PackError(
                f"{place} in {config.root / 'pyproject.toml'} names `{name}`, which is no tool here.{hint}"
            )


def _candidates(modules: list[ModuleType], config: PackConfig) -> list[_Candidate]:
    def is_own(thing: Any) -> bool:
        return str(getattr(thing, "__module__", "")).partition(".")[0] in config.modules

    members = [(module, name, value) for module in modules for name, value in vars(module).items()]
    # A tool is reached through the module that defines it, so that a cell imports no more than it must.
    members.sort(key=lambda member: _home(member[2]) != member[0].__name__)
    instantiated = {type(value) for _, _, value in members}
    instantiated |= {
        type(getattr(value.forward, "__self__", None)) for _, _, value in members if _is_tool(value)
    }
    candidates: dict[object, _Candidate] = {}
    for module, name, value in members:
        target = f"{module.__name__}:{name}"
        found: list[_Candidate] = []
        if _is_tool(value):
            # A dependency's function tool that was merely imported is not the pack's; an instance made here is.
            if not _is_function_tool(value) or is_own(innermost(value.forward)):
                found = [_Candidate(target, value.name, _identity(value))]
        elif not isinstance(value, type):
            found = list(_methods(target, value)) if is_own(type(value)) else []
        elif is_own(value) and value not in instantiated and not name.startswith("_"):
            found = list(
                _from_class(target, value, is_base=any(map(is_own, value.__subclasses__())))
            )
        for candidate in found:
            candidates.setdefault(candidate.identity, candidate)
    return list(candidates.values())


def _from_class(target: str, cls: type[Any], *, is_base: bool) -> Iterator[_Candidate]:
    if inspect.isabstract(cls):
        return
    if not (issubclass(cls, Tool) or is_smolagents_class(cls)):
        yield from () if is_base else _methods(target, cls)
        return
    name = getattr(cls, "name", None)
    forward = getattr(cls, "forward", None)
    works = forward is not None and getattr(forward, "__module__", "") != "smolagents.tools"
    names_itself = isinstance(name, str) and any(
        "name" in vars(child) for child in cls.__subclasses__()
    )
    if not is_base or (works and names_itself):
        yield _Candidate(target, name if isinstance(name, str) else None, cls)


def _methods(target: str, owner: object) -> Iterator[_Candidate]:
    for name, method in inspect.getmembers_static(
        owner if isinstance(owner, type) else type(owner)
    ):
        method = method.__func__ if isinstance(method, staticmethod) else method
        if isinstance(method, FunctionTool):
            yield _Candidate(f"{target}.{name}", method.name, (id(owner), id(method.forward)))


def _included(target: str) -> _Candidate:
    value = _follow(target, None)
    name = getattr(value, "name", None)
    return _Candidate(target, name if isinstance(name, str) else None, target)


def _is_tool(value: object) -> bool:
    return issubclass(type(value), Tool) or is_smolagents_class(type(value))


def _is_function_tool(tool: object) -> bool:
    return isinstance(tool, FunctionTool) or type(tool).__name__ == "SimpleTool"


def _home(value: Any) -> str | None:
    if _is_tool(value):
        return str(
            (innermost(value.forward) if _is_function_tool(value) else type(value)).__module__
        )
    return value.__module__ if isinstance(value, type) else type(value).__module__


def _identity(tool: Any) -> object:
    if (
        isinstance(tool, FunctionTool)
        and inspect.ismethod(tool.forward)
        and hasattr(tool, "_unbound")
    ):
        return id(tool.forward.__self__), id(tool.forward.__func__)
    return id(tool)


_instances: dict[tuple[type, str], object] = {}


def _load(target: str, arguments: Mapping[str, Any]) -> Tool:
    return as_tool(_follow(target, arguments))


def _follow(target: str, arguments: Mapping[str, Any] | None) -> Any:
    """Walk to a target. With `arguments`, a class on the way is instantiated, once for all of its method tools."""
    module, _, path = target.partition(":")
    value: Any = _import(module)
    for name in path.split("."):
        try:
            value = getattr(value, name)
        except AttributeError:
            raise PackError(f"{target} does not exist.{suggestion(name, dir(value))}") from None
        if isinstance(value, type) and arguments is not None:
            key = value, json.dumps(arguments, sort_keys=True)
            if key not in _instances:
                _instances[key] = _instantiate(value, arguments)
            value, arguments = _instances[key], {}
    if arguments:
        raise PackError(
            f"{target} is no class, so it takes no constructor `arguments`. Remove them."
        )
    return value


def _instantiate(cls: type, arguments: Mapping[str, Any]) -> object:
    name = getattr(cls, "name", None)
    try:
        inspect.signature(cls.__init__).bind(None, **arguments)  # type: ignore[misc]
    except TypeError as error:
        table = f"[tool.toolpen.pack.arguments.{name if isinstance(name, str) else cls.__name__}]"
        raise PackError(
            f"`{cls.__name__}` cannot be made: {error}. Give its arguments under {table}."
        ) from None
    try:
        return cls(**arguments)
    except ToolpenError:
        raise
    except Exception as error:
        raise PackError(f"Making `{cls.__name__}` failed: {_failure(error)}") from error


def _import(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ToolpenError:
        raise
    except (Exception, SystemExit) as error:
        advice = (
            " Add its distribution to the pack's dependencies."
            if isinstance(error, ModuleNotFoundError)
            else ""
        )
        raise PackError(f"Importing `{module}` failed: {_failure(error)}.{advice}") from error


def _failure(error: BaseException) -> str:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)[1:]
        if "importlib" not in frame.filename
    ]
    own = [
        frame for frame in frames if not frame.filename.startswith(("<", sys.base_prefix))
    ] or frames
    return f"{type(error).__name__}: {error}" + (
        f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
    )


def _main(folder: str, output: str) -> int:
    """Write a pack's entries as a JSON list, for a builder that must not import the pack itself."""
    from toolpen_sdk.pack_config import read_pack

    try:
        config = read_pack(folder)
        manifest = Manifest(
            config.name, config.version, tools=tuple(entry for entry, _ in find_tools(config))
        )
        Manifest.from_json(manifest.to_json())  # What no loader would open is refused now.
    except ToolpenError as error:
        print(error, file=sys.stderr)
        return 2
    write_atomically(output, json.dumps(manifest.to_json()["tools"]))
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
