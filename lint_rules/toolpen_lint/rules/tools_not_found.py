from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import Class, Expression, Module, Scope, Symbol, last_name
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.finder import tools_in
from toolpen_lint.tools.finding.registrations import registrations
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.finding.values import Value
from toolpen_lint.tools.frameworks import DIALECTS, OTHER
from toolpen_lint.tools.hosts import is_framework_source, library_name, library_names
from toolpen_lint.tools.parameters import keyword

_SERVER = re.compile(r"(?:mcp|fastmcp)\.(?:\w+\.)*(?:FastMCP|MCPServer|Server)")
_AGENTS = ("Agent", "CodeAgent", "ToolCallingAgent", "create_agent", "create_react_agent")
_MAKES_EITHER = [re.compile(each) for each in (r"MCP[(\[.]", r"erver(?:[(\[]|=True)", r"gent[(\[]")]
_OFFERS_OTHER_THINGS = re.compile(r"\.(?:add_|list_)?(?:resource|prompt)|on_list_(?:resou|prompt)")
_ADVICE = (
    "name them in `tool-decorators` or `tool-functions` under [tool.toolpen.lint], "
    "or ignore this if their code is not in this project"
)
_EXAMPLE = """
    from importlib.metadata import entry_points
    from mcp.server import MCPServer

    def tide() -> str: ...

    server = MCPServer("sea")
    for each in %s:
        server.add_tool(%s)
    """


class ToolsNotFound(Rule):
    """A server or an agent is made, but its tools cannot be found, and so are not checked.

    They are loaded at run time, or registered in a way that cannot be followed. The settings
    `tool-decorators` and `tool-functions` tell the linter where they are. It is an error for a
    server whose project shows no tool at all. An agent is reported only in such a project, and
    so are hand-written schemas that name no function. Tests never are. A server of Gradio,
    fastapi-mcp, `from_openapi` or `from_fastapi` always is, until a setting names its tools.
    """

    code = "TP004"
    severity = Severity.WARNING
    examples = (
        Bad(_EXAMPLE % ('entry_points(group="sea")', "each.load()"), line=8),
        Good(_EXAMPLE % ("[tide]", "each")),
    )

    def check_module(self, module: Module) -> Iterator[Finding]:
        settings = module.view.settings
        if module.is_test or is_framework_source(module):
            return
        found = registrations(module)
        is_configured = bool(settings.tool_decorators or settings.tool_functions)
        if is_configured and module.view.shared(_has_tools, lasting=True):
            return
        for node, _ in found.untraced:
            message = "the tool that is registered here cannot be found, so it is not checked"
            yield self.finding(node, message, help=_ADVICE, severity=self._severity())
        for tool in found.tools:
            if tool.framework == "mcp" and tool.dispatch and "name" not in tool.options:
                assert tool.registration is not None
                message = f"the tools that `{tool.name}` runs cannot be listed"
                advice = "they are checked as one tool, with no schema; list them as `Tool(...)`"
                yield self.finding(tool.registration.node, message, help=advice)
        if found.unmatched and not module.view.shared(_has_tools, lasting=True):
            message = "the functions that run these tools cannot be found, so none is checked"
            yield self.finding(found.unmatched[0].node, message, help=_ADVICE)
        if not found.untraced:
            yield from self._without_any_tool(module)

    def _severity(self) -> Severity:
        has_tools = self.module.view.shared(_has_tools, lasting=True)
        return Severity.WARNING if has_tools else Severity.ERROR

    def _without_any_tool(self, module: Module) -> Iterator[Finding]:
        lists = registrations(module).lists
        lines = sorted([*module.lines_matching(*_MAKES_EITHER), *(call.lineno for call in lists)])
        for node, scope in module.nodes_on(lines):
            if not isinstance(node, ast.Call):
                continue
            if _serves_an_app(node, scope):
                message = "the tools that this server makes of an app cannot be found or checked"
                yield self.finding(node.func, message, help=_ADVICE, severity=self._severity())
            if _is_server(node, scope) and not _is_without_tools(module):
                kind, severity = "server", Severity.ERROR
            elif node in lists or _is_agent(node, scope):
                kind, severity = "agent", Severity.WARNING
            else:
                continue
            if module.view.shared(_has_tools, lasting=True):
                continue
            if kind == "server" or _has_unknown_tools(node, scope, lists.get(node)):
                message = f"the tools of this {kind} cannot be found, so none is checked"
                yield self.finding(node.func, message, help=_ADVICE, severity=severity)


def _has_tools(view: View) -> bool:
    paths = [path for path in view.find("def |lambda") if not view.is_test(path)]
    likely = set(view.find(r"@[\w.]*tool|Tool\)"))
    likeliest_first = sorted(paths, key=lambda path: path not in likely)
    return any(tools_in(view.load(path)) for path in likeliest_first)


def _is_server(call: ast.Call, scope: Scope) -> bool:
    return any(map(_SERVER.fullmatch, library_names(_callee(call, scope))))


def _serves_an_app(call: ast.Call, scope: Scope) -> bool:
    """Tell whether a call makes tools of a Gradio app's functions, or of a web API's routes."""
    if getattr(keyword(call, "mcp_server"), "value", None) is True:
        return last_name(call) in ("launch", "mount_gradio_app")
    if last_name(call) in ("from_openapi", "from_fastapi"):
        return library_name(scope.resolve(call.func)).startswith("fastmcp.")
    return last_name(call) == "FastApiMCP"


def _callee(call: ast.Call, scope: Scope) -> Symbol | None:
    return scope.resolve(call.func.value if isinstance(call.func, ast.Subscript) else call.func)


def _is_without_tools(module: Module) -> bool:
    """Tell whether a module's server plainly offers only resources or prompts."""
    return bool(_OFFERS_OTHER_THINGS.search(module.text)) and "tool" not in module.text.lower()


def _is_agent(call: ast.Call, scope: Scope) -> bool:
    name = library_name(scope.resolve(call.func))
    return any(dialect.has_name(name, _AGENTS) for dialect in DIALECTS if dialect is not OTHER)


def _has_unknown_tools(call: ast.Call, scope: Scope, given: Expression | None) -> bool:
    position = {"Agent": len(call.args), "create_agent": 1, "create_react_agent": 1}
    index = position.get(last_name(call), 0)
    listed = keyword(call, "tools") or next(iter(call.args[index:]), None)
    if listed and not given:
        given = Expression(listed, scope)
    items = Tracer().items(given) if given else []
    return not all(map(_is_known, items))


def _is_known(item: Value) -> bool:
    """Tell whether an item is a named thing, such as a library's ready-made tool or an agent."""
    if not isinstance(item.what, Expression):
        return True
    node, scope = item.what
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Constant | ast.Dict)  # The name or schema of a hosted tool.
    is_class = isinstance(scope.resolve(node.func), Class) or last_name(node)[:1].isupper()
    return is_class or last_name(node) == "as_tool"
