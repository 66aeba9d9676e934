"""Picking out the tools among the names of a pack's imported modules."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from toolpen_sdk.frameworks import HOLDERS, look_up
from toolpen_sdk.frameworks.adapter import Adapter
from toolpen_sdk.packs.targets import class_name, is_tool_class, members, view
from toolpen_sdk.signature.definition import innermost
from toolpen_sdk.tool import Tool, exported_from

_RUN_METHODS = ("forward", "_run", "stream")


@dataclass(frozen=True)
class Candidate:
    """Something that should load as a tool."""

    target: str
    name: str | None  # None for a class that names its tool in the constructor.
    file: Path | None  # The pack's file that defines it.
    identity: object  # The same for one tool under two names.
    member: str | None = None  # Its name in the server, toolset or list at `target`.
    problem: str | None = None  # Why the tools at `target` cannot even be listed.
    registered_by: tuple[str, ...] = ()

    @property
    def attribute(self) -> str:
        return self.target.partition(":")[2].partition(".")[0]


class CandidateFinder:
    def __init__(self, files: Mapping[str, Path], configured: set[str]) -> None:
        """Take the pack's files by module name, and the names that have constructor arguments."""
        self._files = files
        self._configured = configured
        self._packages = {name.partition(".")[0] for name in files}
        self._instantiated: set[type] = set()
        self._modules: list[ModuleType] = []

    def find(self, modules: list[ModuleType]) -> list[Candidate]:
        self._modules = modules
        names = [
            (f"{module.__name__}:{name}", value)
            for module in modules
            for name, value in list(vars(module).items())
            if not name.startswith("__")
        ]
        unreadable = [one for target, value in names for one in self._unreadable(target, value)]
        skipped = {candidate.identity for candidate in unreadable}
        names = [(target, value) for target, value in names if id(value) not in skipped]
        # A tool is reached through the module that defines it, so that a cell imports no more.
        names.sort(key=lambda pair: _home(pair[1]) != pair[0].partition(":")[0])
        self._instantiated = {type(value) for _, value in names}
        found = [one for target, value in names for one in self._from_value(target, value)]
        # Modules are listed as their import ended, so a server's own comes before its users'.
        order = {name: place for place, name in enumerate(sys.modules)}
        by_import = sorted(names, key=lambda pair: order.get(pair[0].partition(":")[0], 0))
        found += [one for target, value in by_import for one in self._from_holder(target, value)]
        found += [one for target, value in names for one in self._from_class(target, value)]
        distinct: dict[object, Candidate] = {}
        for candidate in [*found, *unreadable]:
            distinct.setdefault(candidate.identity, candidate)
        return list(distinct.values())

    def included(self, target: str, value: Any) -> Iterator[Candidate]:
        """Yield the tools at a target that the settings name, whoever defines them."""
        tool = view(value)
        if tool is not None:
            yield self._candidate(target, tool)
        elif isinstance(value, type):
            yield Candidate(target, class_name(value), self._file(target, value), value)
        elif inspect.isroutine(value):
            identity = _identity(value, value.__name__)
            yield Candidate(target, value.__name__, self._file(target, value), identity)
        else:
            held = [self._candidate(target, one, one.name) for _, one in members(value)]
            yield from held or [Candidate(target, None, None, target, problem="It holds no tool.")]

    def _unreadable(self, target: str, value: Any) -> Iterator[Candidate]:
        """Yield a tool that its adapter fails on, as after a new release of its framework."""
        try:
            view(value)
        except Exception as error:
            name = str(getattr(value, "name", target.partition(":")[2]))
            problem = f"It cannot be read: {type(error).__name__}: {error}"
            yield Candidate(target, name, self._file(target), id(value), problem=problem)

    def _from_value(self, target: str, value: Any) -> Iterator[Candidate]:
        tool = view(value)
        if tool is None:
            if not isinstance(value, type) and self._is_own(type(value)):
                yield from self._methods(target, value)
        elif not self._is_imported(value, tool) and exported_from(value) is None:
            self._instantiated.add(type(getattr(_function(tool), "__self__", None)))
            yield self._candidate(target, tool)

    def _from_holder(self, target: str, holder: Any) -> Iterator[Candidate]:
        is_plain = look_up(HOLDERS, type(holder)) is None
        try:
            held = list(members(holder))
        except Exception as error:
            yield Candidate(target, None, self._file(target), id(holder), problem=str(error))
            return
        for value, tool in held:
            # An agent's list also holds libraries' tools, which are not the pack's.
            is_own = self._is_own(type(value)) or self._is_own(innermost(_function(tool)))
            is_configured = self._configured & {tool.name, type(value).__name__}
            if is_plain and (is_configured or not is_own):
                continue
            if exported_from(value) is None:
                self._instantiated.add(type(value))
                candidate = self._candidate(target, tool, tool.name)
                registrars = () if is_plain else self._registrars(target, holder, tool)
                yield replace(candidate, registered_by=registrars)

    def _registrars(self, target: str, holder: object, tool: Tool | Adapter) -> tuple[str, ...]:
        """Return the other modules that may add a tool to its server, the likeliest first."""
        home = target.partition(":")[0]
        written_in = getattr(innermost(_function(tool)), "__module__", None)
        ways_in = {id(holder), id(sys.modules[home])}
        users = [
            module.__name__
            for module in self._modules
            if module.__name__ == written_in
            or not ways_in.isdisjoint(map(id, vars(module).values()))
        ]
        users.sort(key=lambda name: name != written_in)
        return tuple(name for name in users if name != home)

    def _from_class(self, target: str, cls: Any) -> Iterator[Candidate]:
        if not issubclass(type(cls), type) or not self._is_own(cls) or cls in self._instantiated:
            return
        if inspect.isabstract(cls) or target.partition(":")[2].startswith("_"):
            return
        children = type.__subclasses__(cls)
        is_base = any(map(self._is_own, children))
        if not is_tool_class(cls):
            yield from () if is_base else self._methods(target, cls)
            return
        name = class_name(cls)
        works = any(self._is_own(getattr(cls, method, None)) for method in _RUN_METHODS)
        is_distinct = name is not None and any(class_name(child) != name for child in children)
        if not is_base or (works and is_distinct):
            yield Candidate(target, name, self._file(target, cls), cls)

    def _methods(self, target: str, owner: object) -> Iterator[Candidate]:
        cls = owner if isinstance(owner, type) else type(owner)
        for name, method in inspect.getmembers_static(cls):
            tool = view(method.__func__ if isinstance(method, staticmethod) else method)
            if tool is not None and inspect.isroutine(_function(tool)):
                identity = id(owner), id(innermost(_function(tool))), tool.name
                yield Candidate(f"{target}.{name}", tool.name, self._file(target, cls), identity)

    def _candidate(self, target: str, tool: Tool | Adapter, member: str | None = None) -> Candidate:
        function = _function(tool)
        owner = type(getattr(function, "__self__", None))
        file = self._file(target, owner, innermost(function))
        if function is None:
            return Candidate(target, tool.name, file, id(tool), member)
        identity = _identity(function, tool.name)
        if isinstance(tool, Adapter) and owner is type(tool.original):
            identity = owner, tool.name  # Each script of a project may make its own instance.
        return Candidate(target, tool.name, file, identity, member)

    def _file(self, target: str, *definitions: object) -> Path | None:
        """Return the file of the first of these that is the pack's, or else the target's."""
        modules = [str(getattr(one, "__module__", "")) for one in definitions]
        modules.append(target.partition(":")[0])
        return next((self._files[name] for name in modules if name in self._files), None)

    def _is_own(self, definition: object) -> bool:
        return str(getattr(definition, "__module__", "")).partition(".")[0] in self._packages

    def _is_imported(self, value: object, tool: Tool | Adapter) -> bool:
        """Tell a dependency's ready-made tool, which was merely imported, from one made here."""
        function = innermost(_function(tool))
        if self._is_own(function) or self._is_own(type(value)):
            return False
        home = sys.modules.get(getattr(function, "__module__", ""))
        return home is not None and any(one is value for one in vars(home).values())


def _function(tool: Tool | Adapter) -> Any:
    if isinstance(tool, Adapter):
        return tool.function
    return tool.forward


def _identity(function: Any, name: str) -> tuple[object, ...]:
    return id(getattr(function, "__self__", None)), id(innermost(function)), name


def _home(value: Any) -> str | None:
    tool = view(value)
    if tool is None:
        return value.__module__ if issubclass(type(value), type) else type(value).__module__
    owner = getattr(_function(tool), "__self__", None)
    definition = type(value) if owner is value else innermost(_function(tool))
    return getattr(definition, "__module__", None)
