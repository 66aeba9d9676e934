"""Finding the tools that a module defines."""

from __future__ import annotations

from collections.abc import Iterator

from toolpen_lint.project.scopes import Class, Expression, Function, Module
from toolpen_lint.tools.classes import class_tool
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.registrations import Registrar, registrar_of, registrations


def tools_in(module: Module) -> list[ToolDefinition]:
    """Return the tools whose function or class is defined in a module."""
    if tools_in not in module.memo:
        module.memo[tools_in] = _find_tools(module)
    tools: list[ToolDefinition] = module.memo[tools_in]
    return tools


def _find_tools(module: Module) -> list[ToolDefinition]:
    tools: list[ToolDefinition] = []
    for definition in module.definitions():
        if isinstance(definition, Function):
            tools += _decorated(definition)
        elif definition.node.bases and (tool := class_tool(definition)):
            tools.append(tool)
    decorated = {tool.definition for tool in tools}
    called: dict[object, ToolDefinition] = {}
    for source in (module, *_possible_registrants(module, decorated)):
        for function, registrar, call in registrations(source):
            if (
                isinstance(function, Function)
                and function.module is module
                and function not in decorated
            ):
                tool = _function_tool(function, registrar, call)
                called.setdefault((function, tool.name), tool)
    return sorted([*tools, *called.values()], key=lambda tool: tool.definition.node.lineno)


def _decorated(function: Function) -> Iterator[ToolDefinition]:
    for node in function.node.decorator_list:
        if registrar := registrar_of(node, function.parent):
            yield _function_tool(function, registrar, Expression(node, function.parent))


def _function_tool(
    function: Function, registrar: Registrar, registration: Expression
) -> ToolDefinition:
    return ToolDefinition(
        registrar.dialect, function, function, registrar.options, registration, registrar.registry
    )


def _possible_registrants(module: Module, decorated: set[Function | Class]) -> list[Module]:
    """Return the other modules that may make a tool of one of this one's functions, whether or not they are linted."""
    names = [child.node.name for child in module.children.values() if child not in decorated]
    if not names:
        return []
    importing = [*names, module.qualified.rpartition(".")[2]]
    functions = [
        function.node.name
        for function in module.definitions()
        if isinstance(function, Function)
        and function not in decorated
        and not function.node.name.startswith("__")
        if function.parent is module or (function.owner and function.owner.parent is module)
    ]
    paths = module.view.find("import", importing=importing, passing=functions) if functions else []
    return [module.view.load(path) for path in paths if path != module.path]
