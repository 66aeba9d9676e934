"""The values of free names: imports, and the variables of modules and classes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from toolpen_lint.flow.domain.effects import Summary
from toolpen_lint.flow.domain.facts import with_facts
from toolpen_lint.flow.domain.operations import union, unsettled, widened
from toolpen_lint.flow.domain.taint import OWN_FILES, Source, Taint
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Bound,
    Closure,
    Container,
    Instance,
    Library,
    Namespace,
    Singleton,
    Text,
    Union,
    Value,
    literal,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.state.definitions import use_class
from toolpen_lint.flow.state.frame import Frame
from toolpen_lint.project.bindings import Binding, blocks, statements
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, External, Function, Module, Scope, Symbol, Variable
from toolpen_lint.tools.annotations import Type, read_type

SCRATCH = Source(OWN_FILES, "scratch")
SHARED_SCRATCH = Source(OWN_FILES, "shared scratch")  # A folder that outlives one call.
CONTEXT = "context of a run"
_CONTEXTS = ("RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime")
# Annotations that say what an otherwise unknown object is. Any other names plain data.
_CLIENT_WORD = re.compile(
    r"(Client|Session|Connection|Pool|Cursor|Engine|Page|Driver|Manager|Logger|Repo|Channel"
    r"|Transaction|Workbook|Document|Presentation|Jira|Confluence)$"
)
_SEPARATORS = {"os.sep": "/", "os.path.sep": "/", "os.pardir": "..", "os.path.pardir": ".."}


def library_value(qualified: str) -> Value:
    return literal(_SEPARATORS[qualified]) if qualified in _SEPARATORS else Library(qualified)


def own_path(module: Module) -> Text:
    """Return a module's `__file__`."""
    return Text((Taint(Source(OWN_FILES, module.path)),), resolved=True)


def holds_scratch_path(value: Value) -> bool:
    """Return whether a value has the path of a temporary file in it."""
    if any(taint.source in (SCRATCH, SHARED_SCRATCH) for taint in taints_of(value)):
        return True
    parts = (part for text in texts_of(value) for part in text.parts)
    return any(type(part) is str and "/tmp/" in part for part in parts)


def load_name(frame: Frame, node: ast.Name) -> Value:
    """Return the value of a name that the running function has not bound."""
    memo, name = frame.outer.memo, node.id
    key = "flow name", name
    found: Value | Symbol | None = memo.get(key)
    if found is None:
        if name == "__file__":
            return own_path(frame.module)
        found = memo[key] = frame.outer.lookup(name) or UNKNOWN
        if type(found) is External and found.qualified.startswith("builtins."):
            found = memo[key] = value_of(frame, found, node, name)
    if isinstance(found, Value):
        return found
    value = value_of(frame, found, node, name)
    if type(found) is Function and found.owner and found.is_decorated("classmethod"):
        return Bound(value, {0: Namespace(found.owner)})  # As after `check = Checks.check`.
    return value


def value_of(frame: Frame, symbol: Symbol, node: ast.AST, name: str) -> Value:
    """Return the value of what a name stands for, and record that the code reaches it."""
    if type(symbol) is External:
        qualified = symbol.qualified
        if qualified.startswith("builtins."):
            return Library(qualified[9:])
        frame.note_import(node, qualified)
        return library_value(qualified)
    if type(symbol) is Variable:
        summary, is_new = frame.interpreter.summary_for(symbol.scope, symbol.name)
        if is_new:
            own = Frame(frame.interpreter, symbol.scope, symbol.scope, summary, {})
            frame.interpreter.guarded(own, symbol.node, partial(_make_variable, own, symbol))
        frame.use(summary, node, "reads", name)
        return summary.result
    if isinstance(symbol, Function):
        return Closure(symbol.node, symbol, {})
    assert isinstance(symbol, Scope)
    if isinstance(symbol, Class) and frame.interpreter.follows_definitions:
        use_class(frame, symbol, node)
    return Namespace(symbol)


def _make_variable(frame: Frame, variable: Variable) -> None:
    """Evaluate a variable of a module, class or outer function, from all that assigns it."""
    scope, name = variable.scope, variable.name
    values: list[Value] = []
    if isinstance(scope, Function) and scope.owner and name == "self":
        frame.summary.result = Instance(scope.owner, {})  # The object around a nested function.
        return
    outside = scope.parent.lookup(name) if isinstance(scope, Class) else None
    if outside and _mentions(variable.value, name):
        frame.variables[name] = value_of(frame, outside, variable.node, name)  # As in `url = url`.
    for binding in scope.bindings[name]:
        statement = binding.node
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and binding.is_value:
            frame.interpreter.run(frame, [statement])
        elif binding.value is not None:
            frame.variables[name] = frame.interpreter.evaluate(frame, binding.value)
        else:
            continue
        values = [] if statement in scope.node.body else values
        values.append(frame.variables.get(name, UNKNOWN))
        frame.variables[name] = frame.summary.result = union(values)
    if values and not isinstance(scope, Class):
        frame.interpreter.run(frame, _adjustments(scope).get(name, []))
        values = [frame.variables[name], *_set_elsewhere(frame, name)]
    value = or_declared(union(values), variable.annotation, scope)
    value = with_stored_objects(frame, value, scope, name)
    frame.summary.result = unsettled(value)


def with_stored_objects(frame: Frame, table: Value, scope: Scope, written: str) -> Value:
    """Return an empty dictionary with the objects that other code puts in it, such as sessions."""
    if type(table) is not Container or not table.keys or table.entries or table.rest:
        return table
    module = scope.module
    if f"{written}[" not in module.text:
        return table
    summary, is_new = frame.interpreter.summary_for(scope, ("items", written))
    if is_new:
        found: list[Value] = []
        for node, home in _item_assignments(module, written):
            aside = Frame(frame.interpreter, home, home, summary, {})
            found += options_of(frame.interpreter.evaluate(aside, node.value))
        summary.result = union([each for each in found if type(each) in (Instance, Library)])
    return table if summary.result is UNKNOWN else Container({}, summary.result, UNKNOWN)


def _item_assignments(module: Module, table: str) -> Iterator[tuple[ast.Assign, Scope]]:
    lines = module.lines_holding(f"{table}[")
    lines = [number for number in lines if "] = " in module.lines[number - 1]]
    for node, scope in module.nodes_on(lines):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).startswith(f"{table}["):
            yield node, scope


def _mentions(node: ast.AST | None, name: str) -> bool:
    return node is not None and any(getattr(inner, "id", None) == name for inner in ast.walk(node))


@memoized
def _adjustments(scope: Scope) -> dict[str, list[ast.stmt]]:
    """Return the statements that change an object later, as `session.headers.update()` does."""
    found: dict[str, list[ast.stmt]] = {}
    for statement, is_certain in _simple_statements(scope.node.body, True):
        root: ast.AST = statement
        if type(statement) is ast.Expr and type(statement.value) is ast.Call:
            root = statement.value.func
            if getattr(root, "attr", "") in ("run", "launch", "serve", "start", "mainloop"):
                continue  # That starts the application, which is no part of a tool.
        elif type(statement) is ast.Assign:
            root = statement.targets[0]
        if isinstance(root, ast.Attribute | ast.Subscript):
            while isinstance(root, ast.Attribute | ast.Subscript):
                root = root.value
            perhaps = statement if is_certain else ast.If(ast.Constant(...), [statement], [])
            found.setdefault(getattr(root, "id", ""), []).append(perhaps)
    return found


def _simple_statements(body: list[ast.stmt], is_certain: bool) -> Iterator[tuple[ast.stmt, bool]]:
    """Return the calls and assignments that an import may run, each with whether it is sure to."""
    for statement in body:
        if type(statement) in (ast.Expr, ast.Assign):
            yield statement, is_certain
        elif not (type(statement) is ast.If and _mentions(statement.test, "__name__")):
            for block in blocks(statement):
                yield from _simple_statements(block, False)


def _set_elsewhere(frame: Frame, name: str) -> list[Value]:
    """Return the values that functions give a variable through `global`, as `connect()` may."""
    module = frame.scope
    if not isinstance(module, Module):
        return []
    values = []
    for function in _global_setters(module).get(name, ()):
        # What such a function does is the tool's doing only if the tool calls it.
        aside = Frame(frame.interpreter, function, module, Summary(module), {})
        for node in statements(function.node.body):
            if type(node) is ast.Assign and getattr(node.targets[0], "id", None) == name:
                values.append(frame.interpreter.evaluate(aside, node.value))
    return values


@memoized
def _global_setters(module: Module) -> dict[str, list[Scope]]:
    found: dict[str, list[Scope]] = {}
    for node, scope in module.nodes_on(module.lines_holding("global ")):
        if type(node) is ast.Global and scope.parent is module:
            for name in node.names:
                found.setdefault(name, []).append(scope)
    return found


def changes_to(variable: Variable) -> list[ast.AST]:
    """Return the code, besides its own assignments, that a module's variable gets values from."""
    return _changes(variable.scope.module, variable.name)


@memoized
def _changes(module: Module, name: str) -> list[ast.AST]:
    found: list[ast.AST] = [each.node for each in _global_setters(module).get(name, ())]
    for statement in _adjustments(module).get(name, ()):
        found += statement.body if type(statement) is ast.If else [statement]
    return found + [node for node, _ in _item_assignments(module, name)]


def declared(annotation: ast.expr | None, scope: Scope) -> Value | None:
    """Return the object that an annotation names, if it is the project's or a library's client."""
    return None if annotation is None else _declared(scope, annotation)


@memoized
def _declared(scope: Scope, annotation: ast.expr) -> Value | None:
    return _promised(read_type(annotation, scope))


def or_declared(value: Value, annotation: ast.expr | None, scope: Scope) -> Value:
    """Return a value or, if nothing is known of it, the object that its annotation names."""
    if annotation is None:
        return value
    is_empty = type(value) is Container and not value.entries and value.rest is None
    if not is_empty and not is_opaque(value):
        return value
    promised = declared(annotation, scope)
    if promised is None or (is_empty and type(promised) is not Container):
        return value
    # An object that is yet to be made may still be tested for `None`.
    return union((promised, NONE)) if NONE in options_of(value) else promised


def is_opaque(value: Value) -> bool:
    """Return whether nothing is known of a value, but that it may be `None`."""
    if type(value) is Union:
        return all(map(is_opaque, value.options))
    return value is NONE or (type(value) is Text and value.parts == UNKNOWN.parts)


def _promised(type_: Type) -> Value | None:
    for member in type_.members:
        if member.kind == "external" and member.short_name in _CONTEXTS and member.arguments:
            return Library(CONTEXT, _promised(member.arguments[0]))
        if member.definition is not None and member.kind != "enum":
            return Instance(member.definition, {})
        if member.kind == "external" and _CLIENT_WORD.search(member.name):
            return Library(f"{member.name}()", UNKNOWN)
        if member.kind in ("list", "dict") and member.arguments:
            element = _promised(member.arguments[-1])
            if element is not None:
                return Container({}, element, UNKNOWN if member.kind == "dict" else None)
    return None


def import_names(frame: Frame, statement: ast.Import | ast.ImportFrom) -> None:
    """Run an import that stands inside a function."""
    for alias in statement.names:
        name = alias.asname or alias.name.partition(".")[0]
        symbol = frame.module.imported(Binding(statement, alias=alias))
        frame.variables[name] = UNKNOWN if symbol is None else value_of(frame, symbol, alias, name)


def capture(frame: Frame, function: Closure, within: tuple[ast.AST, ...] = ()) -> Value:
    """Return a nested function with the present values of the variables that it reads."""
    node, captured = function.node, {}
    for name in _names_read(frame.scope, node):
        value = frame.variables.get(name)
        if type(value) is Closure and value.node in frame.nested:
            if value.node is not node and value.node not in within and len(within) < 3:
                captured[name] = capture(frame, value, (*within, node))
        elif type(value) is Singleton:
            captured[name] = unsettled(value)
        elif value is not None:
            captured[name] = with_facts(value, frame.facts)
    return widened(Closure(node, function.scope, captured))


@memoized
def _names_read(scope: Scope, function: ast.AST) -> list[str]:
    return sorted({node.id for node in ast.walk(function) if type(node) is ast.Name})
