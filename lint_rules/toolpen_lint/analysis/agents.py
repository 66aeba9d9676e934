"""Finding where a module makes an agent that runs a model's code."""

from __future__ import annotations

import ast
from typing import NamedTuple

from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Expression, Module, Scope, last_name
from toolpen_lint.tools.parameters import keyword_arguments

SMOLAGENTS_REMOTE_EXECUTORS = ("docker", "e2b", "modal", "blaxel", "wasm")
_IMPORTS = "additional_authorized_imports"
# The parameters that may be given by position.
_POSITIONS = {
    ("smolagents", "CodeAgent"): (
        "tools",
        "model",
        "prompt_templates",
        _IMPORTS,
        "",
        "executor",
        "executor_type",
    ),
    ("smolagents", "LocalPythonExecutor"): (_IMPORTS,),
    ("toolpen", "CodeAgent"): ("tools", "model"),
    ("toolpen", "open_executor"): ("executor_type", "tools", _IMPORTS),
    ("toolpen", "load_pack"): ("ref", "tools", "executor_type"),
}


class Runner(NamedTuple):
    """A call that makes an agent, an executor or a pack's cells."""

    call: ast.Call
    framework: str
    name: str
    arguments: dict[str, Expression]
    is_open: bool
    """Whether a `**` of unknown content may pass other arguments."""

    def value(self, name: str) -> object:
        """Return an argument: None if it is not passed, UNKNOWN if it cannot be told."""
        if name in self.arguments:
            return constant(*self.arguments[name])
        return UNKNOWN if self.is_open else None

    def place(self, name: str) -> ast.AST:
        """Return an argument's node if it is written in the call, else the callee's."""
        node = self.arguments[name].node if name in self.arguments else None
        written = [*self.call.args, *(keyword.value for keyword in self.call.keywords)]
        return node if node is not None and node in written else self.call.func

    @property
    def executor(self) -> object:
        """The kind of executor: a name, UNKNOWN, or None for the framework's default."""
        if self.name == "LocalPythonExecutor":
            return "local"
        if self.value("executor") is None or "executor" not in self.arguments:
            return self.value("executor_type")
        node, scope = self.arguments["executor"]
        made = (
            last_name(scope.follow(node).node)
            .lower()
            .removesuffix("executor")
            .removesuffix("python")
        )
        return made if made in ("local", *SMOLAGENTS_REMOTE_EXECUTORS) else UNKNOWN

    @property
    def authorized_imports(self) -> list[str]:
        listed = self.value(_IMPORTS)
        if not isinstance(listed, list):
            return []
        return [name for name in listed if isinstance(name, str)]


@memoized
def runners_in(module: Module) -> list[Runner]:
    names = {name for _, name in _POSITIONS}
    if "CodeAgent" in module.text:
        names |= {
            child.node.name for child in module.children.values() if _is_plain_subclass(child)
        }
    if "CodeAgent" in module.text and "Agent)" in module.text:
        names.add("__init__")
    if "Agent(" in module.text:  # It may be a subclass from another module.
        names.update(name for name in module.bindings if name.endswith("Agent"))
    found = (_runner(call, scope) for call, scope in module.calls(*names))
    return [runner for runner in found if runner]


def _is_plain_subclass(scope: object) -> bool:
    """Return whether a class is an agent that takes its base's arguments."""
    return (
        isinstance(scope, Class)
        and scope.lineage[-1].qualified.endswith(".CodeAgent")
        and not scope.member("__init__")
    )


def _runner(call: ast.Call, scope: Scope) -> Runner | None:
    callee = scope.resolve(call.func)
    qualified = None
    if isinstance(callee, Class) and _is_plain_subclass(callee):
        qualified = callee.lineage[-1].qualified
    if last_name(call.func) == "__init__":
        owner = getattr(scope, "owner", None)
        is_super = last_name(getattr(call.func, "value", call)) == "super"
        if owner is None or not is_super or len(owner.lineage) != 2:
            return None
        qualified = owner.lineage[1].qualified
    path = (qualified or scope.qualify(call.func) or "").split(".")
    if (path[0], path[-1]) not in _POSITIONS:
        return None
    arguments = {
        name: Expression(node, scope)
        for name, node in zip(_POSITIONS[path[0], path[-1]], call.args, strict=False)
    }
    is_open = any(isinstance(node, ast.Starred) for node in call.args)
    for keyword in call.keywords:
        if keyword.arg:
            arguments[keyword.arg] = Expression(keyword.value, scope)
        elif (entries := _entries(keyword.value, scope)) is not None:
            arguments |= entries
        else:
            is_open = True
    return Runner(call, path[0], path[-1], arguments, is_open)


def _entries(node: ast.expr, scope: Scope) -> dict[str, Expression] | None:
    """Return what a `**options` passes, if it is a literal dictionary that is never added to."""
    written, home = scope.follow(node)
    text, changes = scope.module.text, ("[", ".", " |=")
    if isinstance(node, ast.Name) and any(node.id + change in text for change in changes):
        return None
    if isinstance(written, ast.Dict) and all(isinstance(key, ast.Constant) for key in written.keys):
        return {
            str(constant(key, home)): Expression(v, home)
            for key, v in zip(written.keys, written.values, strict=True)
        }
    if isinstance(written, ast.Call) and last_name(written) == "dict" and not written.args:
        entries = keyword_arguments(written, home)
        return entries if len(entries) == len(written.keywords) else None
    return None
