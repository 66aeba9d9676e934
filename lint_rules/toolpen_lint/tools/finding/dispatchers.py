"""MCP's low-level interface: one handler lists the tools, and a dispatcher runs any of them."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.project.bindings import FunctionNode
from toolpen_lint.project.scopes import (
    Expression,
    Function,
    Module,
    last_name,
)
from toolpen_lint.tools.declaration import Dispatch
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.schemas import (
    Options,
    argument_for,
    as_options,
    own_attribute,
    tool_with_schema,
)
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.finding.values import Value
from toolpen_lint.tools.frameworks import mcp
from toolpen_lint.tools.hosts import is_framework_source, library_name
from toolpen_lint.tools.instances import returned
from toolpen_lint.tools.parameters import keyword, signature

# Each starts with plain text, which is found much faster.
DISPATCHING = (
    r"call_tool\((?:validate_input=\w+)?\)",
    "on_call_tool",
    r"CallToolRequest\]",
)
_OTHER_SPELLINGS = re.compile(r"ool(?:s/call|Request\])")
_HANDLERS = re.compile(r"call_tool|list_tools|tools/call|tools/list|Request\]")
_METHODS = {
    "tools/call": "call_tool",
    "tools/list": "list_tools",
    "CallToolRequest": "call_tool",
    "ListToolsRequest": "list_tools",
}


class _Handler(NamedTuple):
    role: str
    """Either "call_tool" or "list_tools"."""
    function: Function
    server: object
    registration: Expression
    takes_request: bool


def dispatched_tools(module: Module) -> Iterator[ToolDefinition]:
    """Yield the tools of a module's dispatchers, wherever their functions are."""
    if "call_tool" not in module.text and not _OTHER_SPELLINGS.search(module.text):
        return
    has_dispatcher = any(
        re.search(pattern, module.text) for pattern in (*DISPATCHING, "tools/call")
    )
    if not has_dispatcher or is_framework_source(module):
        return
    handlers = list(_handlers(module))
    listers = [handler for handler in handlers if handler.role == "list_tools"]
    for handler in handlers:
        if handler.role == "call_tool":
            own = [lister for lister in listers if lister.server == handler.server]
            yield from _served_by(handler, own)


def _handlers(module: Module) -> Iterator[_Handler]:
    for node, scope in module.nodes_on(module.lines_matching(_HANDLERS)):
        if isinstance(node, FunctionNode):
            function = scope.children[node]
            assert isinstance(function, Function)
            yield from _decorated_handlers(function)
        for role, given, server, takes_request in _handed_over(node):
            at = Expression(given, scope)
            for function in Tracer().functions(at):
                yield _Handler(role, function, (scope, server), at, takes_request)


def _decorated_handlers(function: Function) -> Iterator[_Handler]:
    scope = function.parent
    for decorator in function.node.decorator_list:
        match decorator:
            case ast.Call(ast.Attribute(server, "call_tool" | "list_tools" as role), []):
                at = Expression(decorator, scope)
                yield _Handler(role, function, (scope, ast.dump(server)), at, takes_request=False)


def _handed_over(node: ast.AST) -> Iterator[tuple[str, ast.expr, object, bool]]:
    """Yield the role, the handler, its server, and whether it is given the whole request."""
    match node:
        case ast.Call(ast.Call(ast.Attribute(server, "call_tool" | "list_tools" as role)), [given]):
            yield role, given, ast.dump(server), False
        case ast.Call(ast.Attribute(server, "add_request_handler"), [ast.Constant(key), *_, given]):
            if key in _METHODS:
                yield _METHODS[key], given, ast.dump(server), True
        case ast.Assign([ast.Subscript(ast.Attribute(server, "request_handlers"), kind)], given):
            if last_name(kind) in _METHODS:
                yield _METHODS[last_name(kind)], given, ast.dump(server), True
        case ast.Call(keywords=keywords):
            for each in keywords:
                if each.arg in ("on_call_tool", "on_list_tools"):
                    yield each.arg.removeprefix("on_"), each.value, node, True


def _served_by(handler: _Handler, listers: list[_Handler]) -> Iterator[ToolDefinition]:
    names = [parameter.name for parameter in signature(handler.function)]
    if handler.takes_request and names:
        dispatch = Dispatch(request=names[-1])
    elif len(names) > 1:
        dispatch = Dispatch(name=names[0], arguments=names[1])
    else:
        return
    tools: dict[object, ToolDefinition] = {}
    for options in _listed(listers, handler.function.module) or [{}]:
        runner = _runner(options, handler.function)
        if runner:
            own = Dispatch(arguments=signature(runner)[0].name)
            tool = tool_with_schema(
                mcp.SDK, runner, options, own, handler.registration, handler.server
            )
        else:
            function = handler.function
            tool = tool_with_schema(
                mcp.SDK, function, options, dispatch, handler.registration, handler.server
            )
        tools.setdefault((tool.definition, tool.known_name), tool)
    yield from tools.values()


def _listed(listers: list[_Handler], module: Module) -> list[Options]:
    """Return the options of each `Tool(...)` that a server lists."""
    tracer, items = Tracer(), list[Value]()
    for result in (result for lister in listers for result in returned(lister.function)):
        for what, context in tracer.values(result):
            items += _tools_of_result(tracer, Value(what, context))
    listed = [item for item in items if _is_listing(item.what)]
    if len(listed) < len(items) or (listers and not items):
        # Where the list cannot be followed, it is taken to hold all that the package declares.
        listed += map(Value, _listings_near(module))
    return [options for item in listed for options in _options(tracer, item)]


def _tools_of_result(tracer: Tracer, result: Value) -> list[Value]:
    what, context = result
    if not isinstance(what, Expression):
        return [result]
    if isinstance(what.node, ast.Call) and last_name(what.node).endswith("Result"):
        inner = keyword(what.node, "tools") or next(iter(what.node.args), None)
        values = tracer.values(Expression(inner, what.scope), context) if inner else []
        return [item for value in values for item in _tools_of_result(tracer, value)]
    return tracer.items(what, context)


def _is_listing(what: object) -> bool:
    if not isinstance(what, Expression) or not isinstance(what.node, ast.Call):
        return False
    name = library_name(what.scope.resolve(what.node.func)) or what.scope.qualify(what.node.func)
    return bool(name and re.fullmatch(r"mcp(?:_types)?\.(?:\w+\.)*Tool", name))


def _listings_near(module: Module) -> Iterator[Expression]:
    modules = [module]
    package, dot, _ = module.qualified.partition(".")
    if not module.is_test:
        folder = os.path.join(module.import_root, package if dot else "", "")
        paths = module.view.find(r"input_?[sS]chema")
        near = (path for path in paths if path.startswith(folder) and path != module.path)
        others = (module.view.load(path) for path in near if not module.view.is_test(path))
        modules += [other for other in others if not any(_handlers(other))]
    for each in modules:
        yield from filter(_is_listing, (Expression(*found) for found in each.calls("Tool")))


def _options(tracer: Tracer, item: Value) -> Iterator[Options]:
    """Yield the options of one `Tool(...)`: several sets, if it is made in a loop or a helper."""
    what, context = item
    assert isinstance(what, Expression) and isinstance(what.node, ast.Call)
    written = {each.arg: Expression(each.value, what.scope) for each in what.node.keywords}
    options = {key: argument_for(value, context) for key, value in written.items() if key}
    if None in written:
        tables = (value.what for value in tracer.values(written[None], context))
        spread = [as_options(table) for table in tables if isinstance(table, Expression)]
        yield from (options | each for each in spread or [{}])
    elif "name" in options:
        own = own_attribute(options["name"])
        names = [where for _, where in tracer.texts(own or options["name"], context)]
        for name in names or [options["name"]]:
            yield options | {"name": name, "listed": what}


def _runner(options: Options, dispatcher: Function) -> Function | None:
    """Return the method that the dispatcher calls, if each tool is an object that lists itself."""
    scope = options["listed"].scope if "listed" in options else None
    owner = scope.owner if isinstance(scope, Function) else None
    if owner is None or owner is dispatcher.owner:
        return None
    for name in re.findall(r"\.(\w+)\((?:\w+\.)*arg\w*(?: or \{\})?\)", dispatcher.text):
        method = owner.member(name)
        if isinstance(method, Function) and len(signature(method)) == 1:
            return method
    return None
