"""Finding the tools that a module defines."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase

from toolpen_lint.project.memo import memoized
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import Class, Definition, Expression, Function, Module
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.classes import class_tool, schema_tool
from toolpen_lint.tools.finding.decorators import wrapped_by
from toolpen_lint.tools.finding.likely import TOOL_TABLE, decorated_tool, lazily_imported_tools
from toolpen_lint.tools.finding.members import class_tools
from toolpen_lint.tools.finding.registrations import registering_files, registrations
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.frameworks import CUSTOM, OTHER
from toolpen_lint.tools.hosts import registrar_of


@memoized
def tools_in(module: Module) -> list[ToolDefinition]:
    """Return the tools whose function or class is defined in a module."""
    definitions = list(module.definitions())
    tools = [tool for definition in definitions for tool in _declared(definition)]
    declared = {tool.definition for tool in tools}
    has_others = any(isinstance(each, Function) and each not in declared for each in definitions)
    if has_others or "lambda" in module.text:
        registered: dict[object, ToolDefinition] = {}
        likely: list[ToolDefinition] = []
        others = module.view.shared(_registrants, lasting=True).get(module.path, ())
        for source in (module, *map(module.view.load, others)):
            for tool in registrations(source).tools:
                if tool.module is module and tool.dialect is OTHER:
                    likely.append(tool)
                elif tool.module is module and tool.definition not in declared:
                    registered.setdefault((tool.definition, tool.name), tool)
        tools += registered.values()
        tools += _configured(module, definitions, {tool.definition for tool in tools})
        tools += _likely(module, definitions, {tool.definition for tool in tools}, likely)
    return sorted(tools, key=lambda tool: tool.definition.node.lineno)


def _declared(definition: Function | Class) -> list[ToolDefinition]:
    """Return the tools that a definition is by its own decorators or bases."""
    tools = []
    for node in definition.node.decorator_list:
        registrar = registrar_of(node, definition.parent)
        if registrar is None or registrar.dialect is OTHER:
            continue
        dialect, options, registry = registrar
        at = Expression(node, definition.parent)
        if isinstance(definition, Class):
            tools.append(schema_tool(definition, registrar, at))
        elif not _stands_for_others(definition):
            tools.append(ToolDefinition(dialect, definition, definition, options, at, registry))
    if isinstance(definition, Class) and definition.node.bases and not tools:
        return list(filter(None, [class_tool(definition)]))
    # Under stacked decorators, toolpen's holds the grants and has the strictest rules.
    return [tool for tool in tools if tool.framework == "toolpen"] or tools


def _stands_for_others(function: Function) -> bool:
    wrapped = wrapped_by(function)
    return bool(wrapped and Tracer().functions(wrapped))


def _registrants(view: View) -> dict[str, list[str]]:
    """Return, for each file, the other files that register its functions, linted or not.

    A test makes no tool of the code that it tests.
    """
    found: dict[str, list[str]] = {}
    for path in sorted(registering_files(view)):
        if not view.is_test(path):
            homes = {tool.module.path for tool in registrations(view.load(path)).tools}
            for home in homes - {path}:
                found.setdefault(home, []).append(path)
    return found


def _configured(
    module: Module, definitions: list[Function | Class], found: set[Function | Class]
) -> Iterator[ToolDefinition]:
    """Yield the functions that `tool-functions` names, or a pack's `include`."""
    view = module.view
    patterns = view.settings.tool_functions
    included = [target.replace(":", ".") for target in view.pack.include] if view.pack else []
    if not patterns and not included:
        return
    for function in definitions:
        if not isinstance(function, Function) or function in found:
            continue
        names = _names(function)
        is_named = any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
        if is_named or any(f".{name}".endswith(f".{each}") for name in names for each in included):
            yield ToolDefinition(CUSTOM, function, function, {})


def _likely(
    module: Module,
    definitions: list[Function | Class],
    found: set[Function | Class],
    registered: list[ToolDefinition],
) -> Iterator[ToolDefinition]:
    """Yield the tools of frameworks that have no dialect. No pack could hold one."""
    if module.is_test or module.view.settings.is_pack:
        return
    tables = module.view.shared(_tables, lasting=True).get(module.path, ())
    tools = [tool for table in tables for tool in lazily_imported_tools(module.view.load(table))]
    tools += [tool for kind in definitions if isinstance(kind, Class) for tool in class_tools(kind)]
    listed = {tool.definition: tool for tool in (*tools, *registered)}
    # A lambda is among the registered, but is no definition of the module.
    for definition in dict.fromkeys([*definitions, *(tool.definition for tool in registered)]):
        if definition not in found:
            decorated = decorated_tool(definition) if isinstance(definition, Function) else None
            yield from filter(None, [decorated or listed.get(definition)])


def _tables(view: View) -> dict[str, set[str]]:
    """Return, for each file, those whose tables of tools import its functions."""
    found: dict[str, set[str]] = {}
    for path in view.find(TOOL_TABLE):
        if "import_module" in view.read_code(path):
            for tool in lazily_imported_tools(view.load(path)):
                found.setdefault(tool.module.path, set()).add(path)
    return found


def _names(definition: Definition) -> list[str]:
    """Return a definition's dotted name from its outermost package, and from the project's root."""
    module = definition.module
    folders = os.path.relpath(module.import_root, module.view.root).replace(os.sep, ".")
    return [definition.qualified, f"{folders}.{definition.qualified}"]
