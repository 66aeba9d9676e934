"""Tracing an expression back to the functions and literals that it may stand for.

This finds tools that reach their framework through tables, loops, registries and helpers. It is
flow-insensitive: every assignment and every call site counts, in whatever order they would run.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator

from toolpen_lint.project.bindings import Binding
from toolpen_lint.project.call_sites import applied_to, bind, call_sites
from toolpen_lint.project.constants import constant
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
from toolpen_lint.tools.finding.containers import (
    additions,
    dict_entries,
    loop_variables,
    target_path,
)
from toolpen_lint.tools.finding.decorators import decoration, returns, wrapped_by
from toolpen_lint.tools.finding.reflection import listed_members, subclasses, tool_objects
from toolpen_lint.tools.finding.values import NO_CALLS, Context, Value, made_class
from toolpen_lint.tools.frameworks import OTHER
from toolpen_lint.tools.hosts import is_framework_source, registrar_of
from toolpen_lint.tools.instances import initial_values, instance_class, returned

MAX_STEPS = 20_000
_MAX_DEPTH = 60
_SAME_ITEMS = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "dict", "copy"}


_Trace = Callable[[Expression, Context], Iterable[Value]]


class Tracer:
    def __init__(self, *, visits_callers: bool = True) -> None:
        self._visits_callers = visits_callers
        self._steps = 0
        self._active: set[object] = set()

    def functions(self, given: Expression) -> list[Function]:
        return [what for what, _ in self.values(given) if isinstance(what, Function)]

    def values(self, given: Expression, context: Context = NO_CALLS) -> list[Value]:
        """Return what an expression may stand for."""
        return self._guarded(self._values, given, context)

    def items(self, given: Expression, context: Context = NO_CALLS) -> list[Value]:
        """Return what a loop over an expression may get. A part that is unknown is one item."""
        return self._guarded(self._items, given, context)

    def _guarded(self, trace: _Trace, given: Expression, context: Context) -> list[Value]:
        """Take one step, unless it closes a cycle or passes a limit."""
        key = (trace, given.node)
        self._steps += 1
        if key in self._active:
            return []
        if self._steps > MAX_STEPS or len(self._active) > _MAX_DEPTH:
            return [Value(given, context)]
        self._active.add(key)
        try:
            return list(trace(given, context))
        finally:
            self._active.discard(key)

    def _items(self, given: Expression, context: Context) -> list[Value]:
        return [item for value in self.values(given, context) for item in self._items_of(value)]

    def _values(self, given: Expression, context: Context) -> Iterable[Value]:
        node, scope = given
        match node:
            case ast.Name(name):
                return self._name(given, name, context)
            case ast.Attribute():
                return self._attribute(node, scope, context)
            case ast.Subscript(holder, key):
                return self._looked_up(Expression(holder, scope), constant(key, scope), context)
            case ast.Call():
                return self._call(node, scope, context) or [Value(given, context)]
            case ast.Await(inner) | ast.NamedExpr(_, inner):
                return self.values(Expression(inner, scope), context)
            case ast.IfExp(_, first, second) | ast.BinOp(first, ast.Add() | ast.BitOr(), second):
                return self._each([first, second], scope, context)
            case ast.BoolOp(_, options):
                return self._each(options, scope, context)
        return [Value(given, context)]

    def _each(self, nodes: Iterable[ast.expr], scope: Scope, context: Context) -> list[Value]:
        return [value for node in nodes for value in self.values(Expression(node, scope), context)]

    def _name(self, given: Expression, name: str, context: Context) -> Iterable[Value]:
        node, scope = given
        lines = [node.lineno] if name in loop_variables(scope.module) else []
        for holder, _ in scope.module.nodes_on(lines):
            for loop in getattr(holder, "generators", ()):
                path = target_path(loop.target, name)
                if path is not None and any(inner is node for inner in ast.walk(holder)):
                    return self._unpacked(self.items(Expression(loop.iter, scope), context), path)
        symbol = scope.lookup(name)
        if isinstance(symbol, Function):
            return [value for each in _namesakes(symbol) for value in self._symbol(each, context)]
        return self._symbol(symbol, context) if symbol else [Value(given, context)]

    def _symbol(self, symbol: Scope | External | Variable, context: Context) -> Iterator[Value]:
        if isinstance(symbol, Variable):
            for binding in symbol.scope.bindings[symbol.name]:
                yield from self._bound(symbol, binding, context)
            for added in additions(symbol.name, symbol.scope):
                yield from self.values(added, context)
            return
        wrapped = wrapped_by(symbol) if isinstance(symbol, Function) else None
        inner = self.values(wrapped, context) if wrapped else []
        yield from inner or [Value(symbol, context)]

    def _bound(self, variable: Variable, binding: Binding, context: Context) -> Iterable[Value]:
        scope = variable.scope
        match binding.node:
            case ast.arg() if isinstance(scope, Function):
                return self._parameter(scope, binding.node, context)
            case ast.For(target, iterated) | ast.AsyncFor(target, iterated):
                items = self.items(Expression(iterated, scope), context)
                return self._unpacked(items, target_path(target, variable.name) or [])
            case ast.Assign([target], value) if binding.value is None:
                values = self.values(Expression(value, scope), context)
                return self._unpacked(values, target_path(target, variable.name) or [])
            case ast.AugAssign(_, _, value):
                return self.values(Expression(value, scope), context)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._symbol(scope.children[binding.node], context)
        return self.values(Expression(binding.value, scope), context) if binding.value else []

    def _parameter(self, function: Function, node: ast.arg, context: Context) -> Iterator[Value]:
        if node in context.arguments:
            yield from self.values(context.arguments[node], context)
            return
        if not self._visits_callers:
            return
        package, is_inside, _ = function.module.qualified.partition(".")
        if (is_inside and package in OTHER.packages) or is_framework_source(function.module):
            return  # What is given to a framework is found where it is given.
        callee = function.owner if function.node.name == "__init__" else function
        is_first = node in function.node.args.args[: 2 if function.owner else 1]
        for call, decorated in call_sites(callee or function):
            arguments = bind(callee or function, call)
            if decorated and is_first and not isinstance(call.node, ast.Call):
                yield Value(decorated, context._replace(decorator=call))
            elif node in arguments:
                yield from self.values(arguments[node], context.with_arguments(arguments))
        # The inner function of a decorator that takes arguments.
        outer = function.parent
        if isinstance(outer, Function) and is_first and returns(outer, function):
            yield from self.decorated_by(outer, context)

    def decorated_by(
        self, factory: Function, context: Context = NO_CALLS, seen: set[Function] | None = None
    ) -> Iterator[Value]:
        """Yield what is given to the decorator that a function returns."""
        seen = seen or {factory}
        for call, decorated in call_sites(factory):
            known = context.with_arguments(bind(factory, call))._replace(decorator=call)
            if decorated:
                yield Value(decorated, known)
            for argument in applied_to(call):
                yield from self.values(argument, known)
            caller = call.scope
            if isinstance(caller, Function) and caller not in seen and call in returned(caller):
                seen.add(caller)  # For all branches: the ways to one caller can be very many.
                yield from self.decorated_by(caller, known, seen)

    def _attribute(self, node: ast.Attribute, scope: Scope, context: Context) -> Iterable[Value]:
        symbol = scope.resolve(node)
        if symbol is None:
            kind = instance_class(node.value, scope)
            symbol = kind.member(node.attr) if isinstance(kind, Class) else None
            if isinstance(kind, Class) and last_name(node.value) in ("self", "cls") and not symbol:
                assigned = [*initial_values(kind, node.attr), *additions(f".{node.attr}", kind)]
                return [value for each in assigned for value in self.values(each, context)]
            if not isinstance(symbol, Function) and not getattr(symbol, "value", None):
                symbol = None  # A bare field gets its value where the object is made.
        if symbol is not None:
            return self._symbol(symbol, context)
        owners = self.values(Expression(node.value, scope), context)
        objects = [each for owner in owners for each in self._objects(owner)]
        found = [value for each in objects for value in self._member(each, node.attr)]
        if self._visits_callers and not (owners and all(map(made_class, owners))):
            wrapped = context._replace(is_wrapped=True)
            for made in tool_objects(node.attr, scope.module):
                found += self._member(Value(made, wrapped), node.attr)
        return found or [Value(Expression(node, scope), context)]

    def _objects(self, owner: Value) -> list[Value]:
        """Return what holds a value's attributes, which a decorator or a variable may hide."""
        what, context = owner
        made = []
        if made_class(owner):
            return [owner]
        if isinstance(what, Function) and what.node.decorator_list:
            made = self._results(decoration(what), what.parent, context)
        elif isinstance(what, Expression) and isinstance(what.node, ast.Call):
            made = self.values(Expression(what.node.func, what.scope), context)
        return list(filter(made_class, made)) or [owner]

    def _member(self, owner: Value, name: str) -> list[Value]:
        what, context = owner
        kind = made_class(owner)
        holder = what if isinstance(what, Module) else kind
        member = holder.member(name) if holder else None
        if kind and isinstance(what, Expression):
            context = context.with_arguments(bind(kind, what))
            field = member.node if isinstance(member, Variable) else None
            given = [context.arguments[field]] if field in context.arguments else []
            given = given or initial_values(kind, name)[:1]
            if given:
                return self.values(given[0], context)
        return list(self._symbol(member, context)) if member else []

    def _call(self, node: ast.Call, scope: Scope, context: Context) -> list[Value]:
        name, arguments = last_name(node.func), [Expression(each, scope) for each in node.args]
        holder = Expression(getattr(node.func, "value", node.func), scope)
        if name == "cast" and len(arguments) == 2:
            return self.values(arguments[1], context)
        if name in _SAME_ITEMS and not node.keywords:
            return self.values(arguments[0] if arguments else holder, context)
        if name == "get" and arguments and isinstance(node.func, ast.Attribute):
            return self._looked_up(holder, constant(*arguments[0]), context)
        if name == "getattr" and len(arguments) > 1:
            return self._named_members(arguments[0], arguments[1], context)
        if name in ("values", "items", "keys") or isinstance(scope.resolve(node.func), Class):
            return []
        if registrar_of(node.func, scope):
            return []  # It is a tool already.
        # A call that is given a function is taken to wrap it, as `partial` and decorators do.
        given = self.values(arguments[0], context._replace(is_wrapped=True)) if arguments else []
        wrapped = [value for value in given if isinstance(value.what, Function)]
        return wrapped or self._results(node, scope, context)

    def _results(self, node: ast.Call, scope: Scope, context: Context) -> list[Value]:
        found = []
        for callee, known in self.values(Expression(node.func, scope), context):
            if isinstance(callee, Function) and not is_framework_source(callee.module):
                inner = known.with_arguments(bind(callee, Expression(node, scope)))
                found += [value for each in returned(callee) for value in self.values(each, inner)]
        return found

    def _named_members(self, owner: Expression, name: Expression, context: Context) -> list[Value]:
        kind = instance_class(*owner)
        owners = [Value(kind, context)] if isinstance(kind, Class) else self.values(owner, context)
        names = [text for text, _ in self.texts(name, context)]
        return [value for each in owners for text in names for value in self._member(each, text)]

    def texts(self, given: Expression, context: Context) -> Iterator[tuple[str, Expression]]:
        """Yield each constant string that an expression may stand for, and where it is written."""
        known = constant(*given)
        for what, _ in [Value(given)] if isinstance(known, str) else self.values(given, context):
            text = constant(*what) if isinstance(what, Expression) else None
            if isinstance(text, str) and isinstance(what, Expression):
                yield text, what

    def _looked_up(self, holder: Expression, key: object, context: Context) -> list[Value]:
        found = []
        for value in self.values(holder, context):
            entries = dict_entries(value.what) if isinstance(value.what, Expression) else None
            if entries is None:
                found += self._unpacked([value], [key]) if type(key) is int else [value]
            for written, item in entries or ():
                is_known = isinstance(key, str) and isinstance(constant(*written), str)
                if not is_known or constant(*written) == key:
                    found += self.values(item, value.context)
        return found

    def _unpacked(self, values: list[Value], path: list[int]) -> list[Value]:
        for index in path:
            inner = []
            for what, context in values:
                parts = getattr(what.node, "elts", None) if isinstance(what, Expression) else None
                if parts is None or not isinstance(what, Expression):
                    inner.append(Value(what, context))
                else:
                    inner += self._each(parts[index:][:1], what.scope, context)
            values = inner
        return values

    def _items_of(self, value: Value) -> Iterable[Value]:
        what, context = value
        if not isinstance(what, Expression):
            return [value]
        node, scope = what
        match node:
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                return [item for each in elements for item in self._element(each, scope, context)]
            case ast.ListComp(element) | ast.SetComp(element) | ast.GeneratorExp(element):
                return self.values(Expression(element, scope), context)
            case ast.Call(ast.Attribute(holder, "values" | "items" | "keys" as part), []):
                tables = self.values(Expression(holder, scope), context)
                return [item for table in tables for item in self._entries(table, part)]
            case ast.Call(ast.Attribute(base, "__subclasses__")):
                return [Value(each, context) for each in subclasses(base, scope)] or [value]
            case ast.Call(_, [_, *_]) if last_name(node) in ("getmembers", "dir"):
                return self._each(listed_members(node, scope), scope, context) or [value]
            case ast.Constant(None):
                return []
        return self._entries(value, "keys")

    def _element(self, node: ast.expr, scope: Scope, context: Context) -> list[Value]:
        if isinstance(node, ast.Starred):
            return self.items(Expression(node.value, scope), context)
        return self.values(Expression(node, scope), context)

    def _entries(self, table: Value, part: str) -> Iterator[Value]:
        entries = dict_entries(table.what) if isinstance(table.what, Expression) else None
        if entries is None:
            yield table
        for key, item in entries or ():
            if part == "items":
                pair = ast.Tuple([key.node, item.node])
                yield Value(Expression(pair, item.scope), table.context)
            else:
                yield from self.values(key if part == "keys" else item, table.context)


def _namesakes(function: Function) -> list[Function]:
    """Return the functions that other branches, or a notebook's other cells, give its name too."""
    scope = function.parent
    bound = (scope.children.get(each.node) for each in scope.bindings[function.node.name])
    others = [each for each in bound if isinstance(each, Function) and each is not function]
    if not scope.module.source.notebook:  # Elsewhere, one that is in no branch is simply replaced.
        others = [each for each in others if each.node not in scope.node.body]
    return [*others, function]
