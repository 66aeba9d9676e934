"""The tools that a module makes by a call, or by a list of tools, wherever their functions are."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.project.memo import memoized
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import (
    Class,
    Expression,
    External,
    Function,
    Module,
    Scope,
    Variable,
    last_name,
)
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.decorators import wrapped_by
from toolpen_lint.tools.finding.dispatchers import DISPATCHING, dispatched_tools
from toolpen_lint.tools.finding.lambdas import lambda_functions
from toolpen_lint.tools.finding.likely import HANDLES_CALLS
from toolpen_lint.tools.finding.offers import offers
from toolpen_lint.tools.finding.schemas import function_tools, python_agent_tools, strands_module
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.finding.values import Value
from toolpen_lint.tools.frameworks import DIALECTS, OTHER, langchain, others
from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.hosts import (
    Registrar,
    is_framework_source,
    library_name,
    library_names,
    registrar_of,
)
from toolpen_lint.tools.instances import instance_class, returned
from toolpen_lint.tools.parameters import keyword

_FUNCTION_KEYWORDS = (
    *("func", "fn", "function", "coroutine", "tool_function", "name_or_callable"),
    *("async_fn", "func_or_tool", "component"),
)
_MAKER_WORDS = frozenset(name.rpartition(".")[2] for each in DIALECTS for name in each.makers)
_LIST_WORDS = frozenset(name for dialect in DIALECTS for name in dialect.list_takers)
_HOST_WORDS = frozenset(name for dialect in DIALECTS for name in dialect.host_methods)
_CALLED_WORDS = _MAKER_WORDS | _HOST_WORDS | _LIST_WORDS | {"bind_tools", "PythonAgentTool"}
_CALLED_WORDS -= {"Agent", "FastMCP", "mcp_tool"}
# These matter only in a file that imports their framework.
_OTHER_WORDS = {name.rpartition(".")[2] for name in (*OTHER.makers, *OTHER.host_methods)}
_OTHER_WORDS = (_OTHER_WORDS | {"PythonAgentTool"}) - {"Tool", "tool"}
_OTHER_LISTS = (*(f"{word}=" for word in others.LIST_KEYWORDS), *others.LIST_POSITIONS)
_LIST_KEYWORD = re.compile(r"""tools(?: ?=|["']:)""")
_CALLED = re.compile(r"\b(\w+)\(")
_WRAPPING = r"\n[ \t]+@[\w.]*tool\b(?s:.{0,400}?)wraps\("
_NOT_A_CALL = ("@", "#", "class ", "def ", "async def ")


class Registrations(NamedTuple):
    tools: list[ToolDefinition]
    untraced: list[Expression]
    """What is registered with a server, but cannot be traced to a function."""
    lists: dict[ast.Call, Expression]
    """The tools that each call gives to a framework with no dialect."""
    unmatched: list[Expression]
    """The lists of hand-written schemas for which no function is found."""


@memoized
def registrations(module: Module) -> Registrations:
    declared = [*dispatched_tools(module), *strands_module(module), *function_tools(module)]
    found = Registrations(declared, [], {}, [])
    list_lines = module.lines_matching(_LIST_KEYWORD)
    for call, scope in _calls(module, list_lines):
        _add_call(call, scope, found)
    for offer, tools in offers(module, list_lines):
        found.tools.extend(tools)
        if not tools:
            found.unmatched.append(offer)
    if "wraps(" in module.text:
        found.tools.extend(_wrapped_tools(module))
    return found


def registering_files(view: View) -> set[str]:
    """Return the files that, by their text, may register another file's function."""
    words = map(re.escape, _words(view.settings.tool_decorators) - _OTHER_WORDS)
    calls = [rf"{word}(?<!\w{word})(?:\(| as )" for word in words]
    patterns = [*calls, *DISPATCHING, "on_invoke_tool ?=", _WRAPPING]
    found = {path for pattern in patterns for path in view.find(pattern, in_code=True)}
    for path in view.find(HANDLES_CALLS):
        text = view.read_code(path)
        if "tools/call" in text or _LIST_KEYWORD.search(text):
            found.add(path)
    packages = "|".join(("pydantic_ai", "fastmcp", "strands", *OTHER.packages))
    for path in {*view.find(rf"from (?:{packages})\b"), *view.find(rf"import (?:{packages})\b")}:
        text = view.read_code(path)
        if any(word in text for word in ("tools =", *_OTHER_WORDS, *_OTHER_LISTS)):
            found.add(path)
    return found


def _words(configured: list[str]) -> frozenset[str]:
    return _CALLED_WORDS | {name.rpartition(".")[2] for name in configured}


def _calls(module: Module, list_lines: list[int]) -> Iterator[tuple[ast.Call, Scope]]:
    words = _words(module.view.settings.tool_decorators)
    aliased = {*words, "partial"}
    for name, (first, *_) in module.bindings.items():
        is_alias = first.alias.name in words if first.alias else False
        if is_alias or (first.value and last_name(first.value) in aliased):
            words |= {name}
    # Most of the words end alike, so few searches find them all.
    lines = sorted(list_lines + module.lines_holding(*{f"{word[-3:]}(" for word in words}))
    lines = [number for number in lines if _may_register(module.lines[number - 1], words)]
    if not module.imported_packages.isdisjoint(OTHER.packages):
        lines = sorted(lines + module.lines_holding(*_OTHER_LISTS))
    for node, scope in module.nodes_on(lines):
        if isinstance(node, ast.Call) and (node.args or node.keywords or last_name(node) in words):
            yield node, scope


def _may_register(line: str, words: frozenset[str]) -> bool:
    if line.lstrip().startswith(_NOT_A_CALL):
        return False
    return not words.isdisjoint(_CALLED.findall(line)) or bool(_LIST_KEYWORD.search(line))


def _add_call(call: ast.Call, scope: Scope, found: Registrations) -> None:
    at = Expression(call, scope)
    dialect = _list_taker(call, scope)
    if dialect:
        for listed in filter(None, [keyword(call, "tools"), *call.args[:2]]):
            items = Tracer().items(Expression(listed, scope))
            found.tools.extend(_tools(items, Registrar(dialect, registry=call), at))
        return
    given = _other_list(call, scope)
    if given:
        if last_name(call) not in others.MODEL_CALLS:
            found.lists[call] = Expression(given, scope)
        found.tools.extend(_tools(Tracer().items(Expression(given, scope)), Registrar(OTHER), at))
        return
    if last_name(call) == "PythonAgentTool":
        found.tools.extend(python_agent_tools(call, scope))
    registrar = registrar_of(call.func, scope)
    if registrar:
        _add_registered(call, scope, registrar, found)


def _add_registered(
    call: ast.Call, scope: Scope, registrar: Registrar, found: Registrations
) -> None:
    at = Expression(call, scope)
    by_keyword = (keyword(call, word) for word in _FUNCTION_KEYWORDS)
    candidates = [*call.args[:2], *filter(None, by_keyword)]
    values: list[Value] = []
    for node in candidates:
        values += Tracer().values(Expression(node, scope))
        # The other frameworks differ on where the name goes.
        rest = [each for each in call.args if each is not node and registrar.dialect is not OTHER]
        if last_name(call) == "ComponentTool":
            values = Tracer().values(Expression(ast.Attribute(node, "run"), scope))
        named = registrar.given(call, scope, rest)
        # A lambda has no header for a dialect to judge.
        lambdas = [Value(each, known) for what, known in values for each in lambda_functions(what)]
        tools = [*_tools(values, named, at), *_tools(lambdas, named._replace(dialect=OTHER), at)]
        if tools:
            found.tools.extend(tools)
            return
    takes_function = isinstance(call.func, ast.Call) or last_name(call) == "add_tool"
    if takes_function and any(map(_is_untraced, values)):
        found.untraced.append(Expression(candidates[0], scope))
    elif not takes_function and last_name(call).endswith(("tool", "tool_plain")):
        found.tools.extend(_factory_tools(registrar.given(call, scope, call.args), at))


def _factory_tools(registrar: Registrar, at: Expression) -> Iterator[ToolDefinition]:
    """Yield what the project's function decorates, if it returns this `server.tool(...)`."""
    factory = at.scope
    if not isinstance(factory, Function) or is_framework_source(factory.module):
        return
    results = [what for each in returned(factory) for what, _ in Tracer().values(each)]
    for value in Tracer().decorated_by(factory) if at in results else ():
        use, scope = value.context.decorator or at
        keywords = getattr(use, "keywords", [])
        spread = [each for each in keywords if each.arg not in factory.bindings]  # `**options`
        passed_on = registrar.given(ast.Call(use, [], spread), scope, [])
        yield from _tools([value], passed_on, at)


def _list_taker(call: ast.Call, scope: Scope) -> Dialect | None:
    if last_name(call) == "bind_tools":
        return langchain.DIALECT
    callee = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    name = library_name(scope.resolve(callee))
    return next((each for each in DIALECTS if name and each.has_name(name, each.list_takers)), None)


def _other_list(call: ast.Call, scope: Scope) -> ast.expr | None:
    """Return the tools that a call gives to a class or function of a framework with no dialect."""
    lists = [(each.arg, each.value) for each in call.keywords if each.arg in others.LIST_KEYWORDS]
    position = others.LIST_POSITIONS.get(last_name(call), len(call.args))
    lists += [("tools", node) for node in call.args[position:][:1]]
    if not lists:
        return None
    callee = scope.resolve(call.func)
    makes_object = isinstance(callee, Class | External) or last_name(call) == "__init__"
    if not makes_object and scope.module.qualified.partition(".")[0] in OTHER.packages:
        return None  # A framework only passes on the tools that it has, in a great many calls.
    if callee is None and isinstance(call.func, ast.Attribute):
        is_super = last_name(call.func.value) == "super" and isinstance(scope, Function)
        callee = scope.parent if is_super else instance_class(call.func.value, scope)
    packages = {name.partition(".")[0] for name in library_names(callee)} & {*OTHER.packages}
    for word, node in lists:
        if any(package.startswith(others.LIST_KEYWORDS[word]) for package in packages):
            return ast.Call(ast.Attribute(node, "values"), [], []) if "map" in word else node
    return None


def _is_untraced(value: Value) -> bool:
    if not isinstance(value.what, Expression):
        return False
    node, scope = value.what
    if not isinstance(node, ast.Call):
        return not isinstance(node, ast.Constant)
    # A tool object is found where it is made, or by its class.
    return not isinstance(scope.resolve(node.func), Class) and not registrar_of(node.func, scope)


def _wrapped_tools(module: Module) -> Iterator[ToolDefinition]:
    """Yield the functions that the project's own decorator wraps in a decorated function."""
    for wrapper in module.definitions():
        wrapped = wrapped_by(wrapper)
        for node in wrapper.node.decorator_list if wrapped else ():
            registrar = registrar_of(node, wrapper.parent)
            if registrar and wrapped:
                at = Expression(node, wrapper.parent)
                yield from _tools(Tracer().values(wrapped), registrar, at)


def _tools(values: list[Value], registrar: Registrar, at: Expression) -> Iterator[ToolDefinition]:
    for function, context in values:
        if isinstance(function, Function):
            options = {
                key: _as_called(given, context.arguments)
                for key, given in registrar.options.items()
            }
            yield ToolDefinition(
                registrar.dialect,
                function,
                function,
                {key: given for key, given in options.items() if given},
                context.decorator or at,
                registrar.registry,
                is_indirect=context.is_wrapped or registrar.dialect is OTHER,
            )


def _as_called(given: Expression, arguments: dict[ast.AST, Expression]) -> Expression | None:
    """Return an option as the caller of a registering helper gave it. None means the default."""
    node, scope = given
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):  # `name or fn.__name__`
        node = node.values[0] if last_name(node.values[-1]) in ("__name__", "__doc__") else node
    if isinstance(node, ast.Attribute) and node.attr in ("__name__", "__doc__"):
        return None
    symbol = scope.resolve(node)
    if isinstance(symbol, Variable) and symbol.node in arguments:
        return arguments[symbol.node]
    return given
