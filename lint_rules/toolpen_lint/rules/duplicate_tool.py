from __future__ import annotations

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.bindings import blocks
from toolpen_lint.project.scopes import Class, Function, Module, Scope, Variable
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in
from toolpen_lint.tools.registrations import listed_items

_TOOLS_KEYWORD = re.compile(r"tools=[\[(\w]")
_OWN_AGENT = re.compile(r"gent\(|Crew\(|bind_tools\(")
_STANDS_ALONE = re.compile(r"(?:^|/)(?:tests?/|examples?/|test_|conftest\.py)|_test\.py$|\.ipynb$")


class DuplicateTool(Rule):
    """Two tools that are offered together have one name.

    A model calls a tool by its name, so one of them is lost or the agent refuses to start. It is an
    error within a pack, on one server, in one `tools=[...]`, and when a function replaces another.
    It is a warning within a module, or a folder or package of tools, where they may be meant as
    alternatives. Scripts that make their own agent are not compared.
    """

    code = "TP109"
    severity = Severity.ERROR
    examples = (
        Bad(
            '@tool\ndef tide() -> str: ...\n\n@tool(name="tide")\ndef low_tide() -> str: ...',
            line=5,
        ),
        Good("@tool\ndef tide() -> str: ...\n\n@tool\ndef low_tide() -> str: ..."),
    )

    def check_module(self, module: Module) -> Iterator[Finding]:
        yield from self._in_lists(module)
        named = _comparable(module)
        if not named:
            return
        # Standard input with no name is most likely one of the project's own files.
        is_nameless = os.path.basename(module.path) == "-"
        paths = (
            [] if is_nameless else module.view.find("ool", declaring=[tool.name for tool in named])
        )
        has_host = any(isinstance(tool.registry, Variable) for tool in named)
        others = [
            module.view.load(p)
            for p in paths
            if p != module.path and (has_host or _is_near(module, p))
        ]
        seen: dict[str | None, list[ToolDefinition]] = {}
        for tool in (tool for other in others for tool in tools_in(other)):
            seen.setdefault(tool.known_name, []).append(tool)
        for tool in named:
            clashes = ((other, _clash(tool, other)) for other in seen.get(tool.name, ()))
            if clash := next((clash for clash in clashes if clash[1]), None):
                related = [clash[0].place._replace(label="the other")]
                message = f"another tool is also named `{tool.name}`"
                yield self.finding(
                    tool.place, message, help="rename one", related=related, severity=clash[1]
                )
            seen.setdefault(tool.name, []).append(tool)

    def _in_lists(self, module: Module) -> Iterator[Finding]:
        """Find tools from different folders that one `tools=[...]` brings together."""
        for node, scope in module.nodes_on(module.lines_matching(_TOOLS_KEYWORD)):
            if isinstance(node, ast.keyword) and node.arg == "tools":
                seen: dict[str, ToolDefinition] = {}
                for tool in filter(
                    None, (_tool_of(*item) for item in listed_items(node.value, scope))
                ):
                    other = seen.setdefault(tool.name, tool)
                    if os.path.dirname(other.module.path) != os.path.dirname(tool.module.path):
                        related = [
                            each.place._replace(label=f"`{tool.name}`") for each in (other, tool)
                        ]
                        message = f"two of these tools are named `{tool.name}`"
                        yield self.finding(node, message, help="rename one", related=related)


def _tool_of(node: ast.expr, scope: Scope) -> ToolDefinition | None:
    node, scope = scope.follow(node)
    symbol = scope.resolve(node.func if isinstance(node, ast.Call) and not node.keywords else node)
    tools = tools_in(symbol.module) if isinstance(symbol, Function | Class) else ()
    return next((tool for tool in tools if tool.definition is symbol and tool.known_name), None)


def _comparable(module: Module) -> list[ToolDefinition]:
    # Three classes of one name, as for three search engines, are a choice on offer and not a slip.
    classes = Counter(
        tool.known_name
        for tool in tools_in(module)
        if tool.is_class and not _in_pack(module, module.path)
    )
    return [
        tool
        for tool in tools_in(module)
        if tool.known_name and not (tool.is_class and classes[tool.known_name] > 2)
    ]


def _in_pack(module: Module, path: str) -> bool:
    pack = module.view.pack
    if pack is None or _STANDS_ALONE.search(
        relative := os.path.relpath(os.path.realpath(path), pack.source_root)
    ):
        return False
    return relative.split(os.sep)[0].removesuffix(".py") in pack.modules


def _is_near(module: Module, path: str) -> bool:
    if _in_pack(module, module.path):
        return _in_pack(module, path)
    if any(
        _STANDS_ALONE.search(os.path.relpath(p, module.view.root).replace(os.sep, "/"))
        for p in (module.path, path)
    ):
        return False
    return os.path.dirname(path) == os.path.dirname(module.path)


def _clash(tool: ToolDefinition, other: ToolDefinition) -> Severity | None:
    first, second = other.definition, tool.definition
    if (
        isinstance(first, Class)
        and isinstance(second, Class)
        and (first in second.lineage or second in first.lineage)
    ):
        return None
    if first.module is second.module and _are_alternatives(first, second):
        return None
    if tool.registry is not None or other.registry is not None:
        return Severity.ERROR if tool.registry == other.registry else None
    if _in_pack(tool.module, tool.module.path) and _in_pack(tool.module, other.module.path):
        return Severity.ERROR
    if tool.framework != other.framework:
        return None
    if first.module is second.module:
        is_replaced = first.node.name == second.node.name and not first.module.source.notebook
        return (
            None
            if first.parent is not second.parent
            else Severity.ERROR
            if is_replaced
            else Severity.WARNING
        )
    is_apart = any(
        _OWN_AGENT.search(each.module.text) or each.parent is not each.module
        for each in (first, second)
    )
    return None if is_apart or not _is_near(tool.module, other.module.path) else Severity.WARNING


def _are_alternatives(first: Function | Class, second: Function | Class) -> bool:
    """Tell whether two definitions are in different branches, or in different functions."""
    if first is second or first.module.source.notebook:
        return True
    if first.parent is not second.parent:
        return isinstance(first.parent, Function) and isinstance(second.parent, Function)
    body = first.parent.node.body
    while holder := next(
        (node for node in body if _holds([node], first) and _holds([node], second)), None
    ):
        body = next((block for block in blocks(holder) if _holds(block, first)), [])
        if not _holds(body, second):
            return True
    return False


def _holds(body: list[ast.stmt], definition: Function | Class) -> bool:
    return bool(body) and body[0].lineno <= definition.node.lineno <= (body[-1].end_lineno or 0)
