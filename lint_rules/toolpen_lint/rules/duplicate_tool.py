from __future__ import annotations

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.bindings import blocks
from toolpen_lint.project.scopes import Class, Expression, Function, Module, Scope, Variable
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in

_MAX_DEPTH = 8
_TOOLS_KEYWORD = re.compile(r"tools=[\[(\w]")
_OWN_AGENT = re.compile(r"gent\(|Crew\(|bind_tools\(")
_STANDS_ALONE = re.compile(r"(?:^|/)examples?/|\.ipynb$")


class DuplicateTool(Rule):
    """Two tools that are offered together have one name.

    A model calls a tool by its name, so one of them is lost or the agent refuses to start. It is an
    error within a pack, on one server, in one `tools=[...]`, and when a function replaces another.
    It is a warning within a module, or a folder or package of tools, where they may be meant as
    alternatives. Tests, and scripts that make their own agent, are not compared.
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
        if module.is_test:
            return
        yield from self._in_lists(module)
        named = _comparable(module)
        seen: dict[str, list[ToolDefinition]] = {}
        for other in _namesakes_elsewhere(module, named):
            seen.setdefault(_offered_name(other), []).append(other)
        for tool in named:
            name = _offered_name(tool)
            for other in seen.setdefault(name, []):
                severity = _clash(tool, other)
                if severity:
                    yield self.finding(
                        tool.place,
                        f"another tool is also named `{name}`",
                        help="rename one",
                        related=[other.place._replace(label="the other")],
                        severity=severity,
                        group=f"{os.path.dirname(module.path)} {name}",
                    )
                    break
            seen[name].append(tool)

    def _in_lists(self, module: Module) -> Iterator[Finding]:
        """Find tools from different folders that one `tools=[...]` brings together."""
        for node, scope in module.nodes_on(module.lines_matching(_TOOLS_KEYWORD)):
            if not isinstance(node, ast.keyword) or node.arg != "tools":
                continue
            seen: dict[str, ToolDefinition] = {}
            for tool in filter(None, map(_tool_of, _certain_items(node.value, scope))):
                other = seen.setdefault(tool.name, tool)
                if os.path.dirname(other.module.path) != os.path.dirname(tool.module.path):
                    related = [
                        each.place._replace(label=f"`{tool.name}`") for each in (other, tool)
                    ]
                    message = f"two of these tools are named `{tool.name}`"
                    yield self.finding(node, message, help="rename one", related=related)


def _certain_items(node: ast.expr, scope: Scope, depth: int = 0) -> Iterator[Expression]:
    """Yield the items that a list is sure to hold, through variables, `*` and `+`."""
    node, scope = scope.follow(node)
    if depth > _MAX_DEPTH:
        return
    if isinstance(node, ast.BinOp):
        yield from _certain_items(node.left, scope, depth + 1)
        yield from _certain_items(node.right, scope, depth + 1)
    for item in getattr(node, "elts", ()):
        if isinstance(item, ast.Starred):
            yield from _certain_items(item.value, scope, depth + 1)
        else:
            yield scope.follow(item)


def _tool_of(item: Expression) -> ToolDefinition | None:
    node, scope = item
    symbol = scope.resolve(node.func if isinstance(node, ast.Call) and not node.keywords else node)
    tools = tools_in(symbol.module) if isinstance(symbol, Function | Class) else ()
    return next((tool for tool in tools if tool.definition is symbol and tool.known_name), None)


def _namesakes_elsewhere(module: Module, named: list[ToolDefinition]) -> list[ToolDefinition]:
    # Standard input with no name is most likely one of the project's own files.
    if not named or os.path.basename(module.path) == "-":
        return []
    has_host = any(isinstance(tool.registry, Variable) for tool in named)
    paths = module.view.find("ool", declaring=[tool.name for tool in named])
    others = [path for path in paths if path != module.path and not module.view.is_test(path)]
    near = [path for path in others if has_host or _is_near(module, path)]
    return [tool for path in near for tool in _comparable(module.view.load(path))]


def _offered_name(tool: ToolDefinition) -> str:
    pack = tool.module.view.pack
    return (pack and pack.settings_for(tool.name, tool.module.path).name) or tool.name


def _comparable(module: Module) -> list[ToolDefinition]:
    tools = [tool for tool in tools_in(module) if tool.known_name]
    pack = module.view.pack
    if pack and _in_pack(module, module.path):
        return [tool for tool in tools if not pack.reason_left_out(tool.name, module.path)]
    # Three classes of one name, as for three search engines, are a choice and not a slip.
    classes = Counter(tool.name for tool in tools if tool.is_class)
    return [tool for tool in tools if not (tool.is_class and classes[tool.name] > 2)]


def _in_pack(module: Module, path: str) -> bool:
    pack = module.view.pack
    return pack is not None and pack.has_file(path) and not module.view.is_test(path)


def _is_near(module: Module, path: str) -> bool:
    if _in_pack(module, module.path):
        return _in_pack(module, path)
    paths = (os.path.relpath(each, module.view.root) for each in (module.path, path))
    if any(_STANDS_ALONE.search(each.replace(os.sep, "/")) for each in paths):
        return False
    return os.path.dirname(path) == os.path.dirname(module.path)


def _clash(tool: ToolDefinition, other: ToolDefinition) -> Severity | None:
    first, second = other.definition, tool.definition
    is_one_module = first.module is second.module
    if _derives(first, second) or _derives(second, first):
        return None
    if is_one_module and _are_alternatives(first, second):
        return None
    if _in_pack(tool.module, tool.module.path) and _in_pack(tool.module, other.module.path):
        return Severity.ERROR
    if tool.registry is not None or other.registry is not None:
        return Severity.ERROR if tool.registry == other.registry else None
    if tool.framework != other.framework or first.module.source.notebook:
        return None
    if tool.is_class != other.is_class and first.node.name != second.node.name:
        return None  # One is the other, written anew.
    if is_one_module:
        if first.parent is not second.parent:
            return None
        return Severity.ERROR if first.node.name == second.node.name else Severity.WARNING
    for each in (first, second):
        if each.parent is not each.module or _OWN_AGENT.search(each.module.text):
            return None
    return Severity.WARNING if _is_near(tool.module, other.module.path) else None


def _derives(child: Function | Class, base: Function | Class) -> bool:
    return isinstance(child, Class) and base in child.lineage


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
