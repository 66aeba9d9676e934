"""What a module still needs a person to change, once its imports are ported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from toolpen_lint.migrate import counterparts
from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.project.scopes import Class, Function, Module, Scope
from toolpen_lint.tools.finder import tools_in
from toolpen_sdk.smolagents_advice import ADVICE

Leftover = tuple[ast.AST, str]


def leftovers(module: Module) -> Iterator[Leftover]:
    """Yield each place that could not be ported, with what to do about it."""
    for node, _ in module.nodes_on(module.lines_matching(re.compile("smolagents"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _imports(node, module)
    naming_modules = ("patch", "setattr", "import_module", "__import__", "importorskip")
    for call, scope in module.calls(*naming_modules):
        target = str(constant(call.args[0], scope)) if call.args else ""
        if re.match(r"smolagents\b", target):
            yield call, f"this reaches `{target}` by a string, and so still means smolagents."
    for call, scope in module.calls(*counterparts.AGENTS, *counterparts.MODELS):
        yield from _arguments(call, scope)
    for call, scope in module.calls(*counterparts.METHODS):
        if isinstance(call.func, ast.Attribute) and _is_ported(call.func.value, scope):
            yield call, f"toolpen has no `{call.func.attr}`. {counterparts.METHODS[call.func.attr]}"
    for cls in module.definitions():
        if isinstance(cls, Class):
            yield from _subclass(cls)


def _imports(statement: ast.Import | ast.ImportFrom, module: Module) -> Iterator[Leftover]:
    for alias in statement.names:
        origin = alias.name
        if isinstance(statement, ast.ImportFrom):
            origin = "." * statement.level + (statement.module or "")
        if origin.partition(".")[0] != "smolagents":
            continue
        names = [alias.name]
        if isinstance(statement, ast.Import) or alias.name in counterparts.SUBMODULES:
            submodule = "|".join(counterparts.SUBMODULES)
            through = rf"\b{re.escape(alias.asname or alias.name)}(?:\.(?:{submodule})\b)?\.(\w+)"
            names = sorted(set(re.findall(through, module.text)))
        if names in ([], ["*"]):
            yield alias, "this still imports smolagents."
        for name in (name for name in names if name != "*"):
            if name in counterparts.PORTED:
                reason = "is named in quotes, or through a name with other uses"
                yield alias, f"`{name}` {reason}. Take it from toolpen."
            else:
                yield alias, f"toolpen has no `{name}`. {ADVICE.get(name, '')}".strip()


def _toolpen_name(qualified: str | None) -> str:
    package, _, name = (qualified or "").partition(".")
    return name if package == "toolpen" else ""


def _arguments(call: ast.Call, scope: Scope) -> Iterator[Leftover]:
    name = _toolpen_name(scope.qualify(call.func))
    is_agent = name in counterparts.AGENTS
    refused = counterparts.AGENT_ARGUMENTS if is_agent else counterparts.MODEL_ARGUMENTS
    if is_agent and len(call.args) > 2:
        advice = "Name the other arguments."
        yield call.args[2], f"`{name}` takes only `tools` and `model` by position. {advice}"
    for keyword in call.keywords if name else ():
        value = constant(keyword.value, scope)
        if keyword.arg in refused and value not in (None, False, "markdown"):
            yield keyword, f"`{name}` takes no `{keyword.arg}`. {refused[keyword.arg]}"
        elif keyword.arg == "executor_type" and value in counterparts.EXECUTORS:
            advice = "Use `docker`, `e2b` or `kubernetes`."
            yield keyword, f"toolpen has no `{value}` executor. {advice}"
        elif keyword.arg == "executor_kwargs" and (value is UNKNOWN or value):
            yield keyword, "toolpen's executors take other options than smolagents'. Check these."


def _is_ported(node: ast.expr, scope: Scope) -> bool:
    """Tell whether an expression is one of toolpen's classes, tools or agents."""
    value, home = scope.follow(node)
    made = home.resolve(value.func if isinstance(value, ast.Call) else value)
    if isinstance(made, Function):
        return any(
            tool.definition is made and tool.framework == "toolpen"
            for tool in tools_in(made.module)
        )
    return any(
        _toolpen_name(getattr(base, "qualified", None)) for base in getattr(made, "lineage", [made])
    )


def _subclass(cls: Class) -> Iterator[Leftover]:
    bases = {_toolpen_name(cls.parent.qualify(base)) for base in cls.node.bases}
    for name in sorted(bases & (counterparts.AGENTS | counterparts.MODELS)):
        advice = f"Check what `{cls.node.name}` overrides."
        yield cls.node, f"toolpen's `{name}` has other internals than smolagents'. {advice}"
    if any(base.qualified == "toolpen.Tool" for base in cls.lineage):
        for name in sorted(cls.bindings.keys() & counterparts.RESERVED):
            yield (
                cls.bindings[name][0].node,
                f"`{name}` has a meaning on a toolpen tool. Rename it unless that is meant.",
            )
