"""Settings that get at a tool which importing its file does not make."""

from __future__ import annotations

import ast
import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolpen.adoption.candidates import Candidate
from toolpen_sdk.access.secret_names import is_secret_name
from toolpen_sdk.app_code import kinds
from toolpen_sdk.app_code.graph import Project, Statement, with_uses
from toolpen_sdk.app_code.names import Function, dotted
from toolpen_sdk.packs.pack_config import read_pyproject


@dataclass(frozen=True)
class Target:
    """A top-level function. Its module's name depends on the pack's layout."""

    file: Path
    name: str


@dataclass
class Recovery:
    """Each way is tried once for a tool. If it still does not load, it is left out."""

    graph: Project
    files: list[Path]  # The project's modules, less its tests.
    included: dict[Candidate, Target] = field(default_factory=dict)
    factories: dict[Candidate, Target] = field(default_factory=dict)
    arguments: dict[Candidate, dict[str, Any]] = field(default_factory=dict)
    instances: dict[Candidate, Path] = field(default_factory=dict)

    def statement_of(self, candidate: Candidate) -> Statement | None:
        return next(iter(self.graph.statements_at(candidate.file, candidate.line)), None)

    def try_function(self, candidate: Candidate) -> bool:
        """Name the plain function that the app makes a tool of, or one that returns the tool."""
        statement = self.statement_of(candidate)
        if statement is None or not isinstance(statement.node, Function):
            return False
        if candidate in self.included or candidate in self.factories:
            return False
        function = statement.node
        target = Target(statement.module.path, function.name)
        if function.lineno == candidate.line:
            self.included[candidate] = target
        elif _needs_no_arguments(function) and _only_returns(function):
            self.factories[candidate] = target
        return candidate in self.included or candidate in self.factories

    def try_construction(self, candidate: Candidate) -> bool:
        """Make a tool's class as the app does: with its literal arguments, or by its statement."""
        definition = self.statement_of(candidate)
        if definition is None or candidate in self.arguments or candidate in self.instances:
            return False
        for statement, call in self._calls_of(definition):
            arguments = _literal_keywords(call)
            if arguments:
                self.arguments[candidate] = arguments
                return True
            if isinstance(statement.node, ast.Assign) and statement.node.value is call:
                self.instances[candidate] = statement.module.path
                return True
        return False

    def server_of(self, candidate: Candidate) -> Target | None:
        """Return the project's command or main function that serves a tool, if there is one."""
        definition = self.statement_of(candidate)
        for statement in self._main_functions():
            node = statement.node
            if isinstance(node, Function) and definition in with_uses({statement}):
                return Target(statement.module.path, node.name)
        return None

    def _calls_of(self, definition: Statement) -> Iterator[tuple[Statement, ast.Call]]:
        for file in self.files:
            for statement in self.graph.load(file).statements:
                calls = (node for node in ast.walk(statement.node) if isinstance(node, ast.Call))
                for call in calls:
                    if dotted(call)[-1] in definition.binds and definition in statement.uses:
                        yield statement, call

    def _main_functions(self) -> Iterator[Statement]:
        root = self.graph.root
        scripts = read_pyproject(root / "pyproject.toml").child("project").text_table("scripts")
        for module, _, name in (script.partition(":") for script in scripts.values()):
            for file in self.files:
                stem = file.as_posix().removesuffix(".py").removesuffix("/__init__")
                if stem.endswith("/" + module.replace(".", "/")):
                    yield from self.graph.load(file).look_up((name,))
        for file in self.files:
            for statement in self.graph.load(file).look_up(("main",)):
                node = statement.node
                if not isinstance(node, Function):
                    continue
                if node.decorator_list or _needs_no_arguments(node):
                    yield statement


def _needs_no_arguments(function: Function) -> bool:
    parameters = function.args
    positional = len(parameters.posonlyargs) + len(parameters.args)
    return positional == len(parameters.defaults) and None not in parameters.kw_defaults


def _only_returns(function: Function) -> bool:
    """Return whether a function builds something and hands it back, without running it."""
    last = function.body[-1]
    returns = isinstance(function, ast.FunctionDef) and isinstance(last, ast.Return)
    return returns and not any(map(kinds.has_run_call, function.body))


def _literal_keywords(call: ast.Call) -> dict[str, Any]:
    """Return a call's arguments, if all are named, written out, and such as TOML can hold."""
    names = [keyword.arg or "" for keyword in call.keywords]
    if not call.args and all(names) and not any(map(is_secret_name, names)):
        with contextlib.suppress(ValueError, TypeError):
            values = [ast.literal_eval(keyword.value) for keyword in call.keywords]
            text = json.dumps(dict(zip(names, values, strict=True)), allow_nan=False)
            return {} if "null" in text else dict(json.loads(text))
    return {}
