"""Calling the project's functions on abstract values, within limits, and remembering what each call gave."""

from __future__ import annotations

import ast
from collections.abc import Callable

from toolpen_lint.flow.call import Call
from toolpen_lint.flow.combining import derived_from_all, either
from toolpen_lint.flow.containers import many, mapping, sequence
from toolpen_lint.flow.effects import Effect, Kind, Summary
from toolpen_lint.flow.environment import EVERY_VARIABLE, is_environment, variable
from toolpen_lint.flow.expressions import evaluate
from toolpen_lint.flow.frame import Frame, State
from toolpen_lint.flow.library.dispatch import call_library, call_unknown
from toolpen_lint.flow.marks import LEAK, VARIABLE, Proofs, Step, common
from toolpen_lint.flow.names import declared
from toolpen_lint.flow.objects import call_method, construct
from toolpen_lint.flow.proofs import verdict_of_returns
from toolpen_lint.flow.slots import Slots
from toolpen_lint.flow.statements import run_block
from toolpen_lint.flow.values import (
    NONE,
    UNKNOWN,
    Bound,
    Closure,
    Either,
    Group,
    Instance,
    Library,
    Namespace,
    Value,
    Verdict,
    marks_of,
    options_of,
)
from toolpen_lint.flow.variables import change
from toolpen_lint.project.scopes import Class, Function, Scope, last_name

DEEPEST_CALL = 30
MOST_STATEMENTS = 200_000


class _OutOfSteps(Exception):
    """The analysis of one tool has run too many statements."""


class Interpreter:
    """One run over all that a tool reaches. What it learns is kept in each scope's memo, for the next tool."""

    evaluate = staticmethod(evaluate)
    run = staticmethod(run_block)

    def __init__(self) -> None:
        self._running: dict[ast.AST, Summary] = {}
        self._statements = 0

    def spend(self, statements: int) -> None:
        self._statements += statements
        if self._statements > MOST_STATEMENTS:
            raise _OutOfSteps

    def guarded(self, frame: Frame, node: ast.AST, work: Callable[[], object]) -> None:
        """Do some work, or record that it met a limit."""
        try:
            work()
        except _OutOfSteps:
            frame.emit(Kind.UNFOLLOWED, node, f"{MOST_STATEMENTS:,} statements for one tool")
        except RecursionError:
            frame.emit(Kind.UNFOLLOWED, node, "Python's own depth of nesting")

    def call(self, callee: Value, call: Call) -> Value:
        """Give the result of calling anything."""
        if type(callee) is Library:
            return call_library(callee, call)
        if type(callee) is Closure:
            return self._call_function(callee, call)
        if type(callee) is Bound:
            return self.call(callee.callee, call.preceded_by(callee.arguments))
        if type(callee) is Namespace and isinstance(callee.scope, Class):
            return construct(callee.scope, call)
        if type(callee) is Either:
            return either([self.call(option, call) for option in callee.options if option is not NONE])
        if type(callee) is Instance:  # A tool's object is called through its framework's `__call__`.
            name = next((name for name in ("__call__", "forward", "_run") if callee.of.member(name)), None)
            if name is not None:
                return call_method(callee, name, call, None)
        return call_unknown(call, getattr(getattr(call.node, "func", None), "attr", ""))

    def run_tool(self, frame: Frame, function: Closure, call: Call) -> None:
        """Run the tool's own function. Its arguments keep their marks, so nothing is remembered."""
        inner = self._frame(function, frame.summary, function.captured | self._bind(function, call)[0])
        inner.is_tool = True
        self._run_body(inner, function)

    def _call_function(self, function: Closure, call: Call) -> Value:
        frame, node = call.frame, function.node
        name = getattr(node, "name", "lambda")
        if node in self._running:
            frame.use(self._running[node], call.node, "calls", name)
            return derived_from_all(call.arguments.values())
        if len(self._running) >= DEEPEST_CALL:
            frame.emit(Kind.UNFOLLOWED, call.node, f"{DEEPEST_CALL} calls within one another")
            return derived_from_all(call.arguments.values())
        slots, (parameters, places) = Slots(), self._bind(function, call)
        variables = {}
        for key, value in (function.captured | parameters).items():
            variables[key] = slots.hide(value, Step(frame.module, call.node, f"passed to `{name}` as", key))
        identity = node, tuple([value.identity() for value in variables.values()]), tuple(function.captured)
        summary: Summary | None = function.scope.memo.get(identity)
        if summary is None:
            summary = function.scope.memo[identity] = Summary(function.scope.module)
            self._run_body(self._frame(function, summary, variables), function)
        frame.use(summary, call.node, "calls", name)
        if summary.open_effects:
            step = frame.step(call.node, "calls", name)
            for kind, at, what, value, calls in list(summary.open_effects.values()):
                frame.record(Effect(kind, at, what, slots.fill(value), (step, *calls)))
        if summary.proofs:
            frame.prove(slots.fill_proofs(summary.proofs))
        for key, value in summary.changed.items():
            written = ast.Name(key) if key in function.captured else call.written.get(places.get(key, ""))
            if written is not None and (key not in function.captured or node in frame.nested):
                change(frame, written, slots.fill(value))
        return slots.fill(summary.result)

    def _bind(self, function: Closure, call: Call) -> tuple[dict[str, Value], dict[str, str | int]]:
        """Give each parameter's value, and the position or keyword that it was passed by."""
        signature, given = function.node.args, dict(call.arguments)
        positional = [*signature.posonlyargs, *signature.args]
        defaults = [None] * (len(positional) - len(signature.defaults)) + [*signature.defaults, *signature.kw_defaults]
        values: dict[str, Value] = {}
        places: dict[str, str | int] = {}
        for index, (parameter, default) in enumerate(zip(positional + signature.kwonlyargs, defaults, strict=True)):
            name = parameter.arg
            place = places[name] = index if index < len(positional) and index in given else name
            value = given.pop(place, None)
            if value is None:
                choices = list(call.unplaced.values())
                value = either([*choices, self._default(function, default, call)] if default else choices)
            if value is UNKNOWN and parameter.annotation is not None:
                value = self._declared(function, parameter) or value
            values[name] = value
        if signature.vararg:
            extra = [value for key, value in given.items() if type(key) is int]
            values[signature.vararg.arg] = sequence(extra, call.unplaced.get("*"))
        if signature.kwarg:
            others = call.unplaced.get("**")
            values[signature.kwarg.arg] = mapping({k: v for k, v in given.items() if type(k) is str}, others, others)
        return values, places

    def _declared(self, function: Closure, parameter: ast.arg) -> Value | None:
        memo = function.scope.memo
        if parameter not in memo:
            memo[parameter] = declared(parameter.annotation, _outer(function))
        value: Value | None = memo[parameter]
        return value

    def _default(self, function: Closure, default: ast.expr, call: Call) -> Value:
        if type(default) is ast.Constant:
            return evaluate(call.frame, default)
        outer, summary = function.scope.parent or function.scope, Summary(function.scope.module)
        value = evaluate(Frame(self, outer, outer, summary, dict(function.captured)), default)
        call.frame.use(summary, call.node, "calls", getattr(function.node, "name", "lambda"))
        return value

    def _frame(self, function: Closure, summary: Summary, variables: dict[str, Value]) -> Frame:
        frame = Frame(self, function.scope, _outer(function), summary, variables)
        if isinstance(function.scope, Function) and function.scope.owner and function.node.args.args:
            frame.receiver = function.node.args.args[0].arg
        return frame

    def _run_body(self, frame: Frame, function: Closure) -> None:
        node, passed = function.node, dict(frame.variables)

        def work() -> None:
            if isinstance(node, ast.Lambda):
                frame.returns.append((evaluate(frame, node.body), State(frame.variables, frame.proofs)))
                return
            self._run_decorators(frame, function)
            if run_block(frame, node.body):
                frame.returns.append((NONE, State(frame.variables, frame.proofs)))

        self._running[node] = frame.summary
        try:
            self.guarded(frame, node, work)
        finally:
            del self._running[node]
        if not frame.is_tool:
            _conclude(frame, node, passed)

    def _run_decorators(self, frame: Frame, function: Closure) -> None:
        """Reach what the project's own decorators do. Arguments are taken to pass through them unchanged."""
        outer = function.scope.parent or function.scope
        for decorator in getattr(function.node, "decorator_list", ()):
            if isinstance(outer.resolve(getattr(decorator, "func", decorator)), Function):
                aside = Frame(self, outer, outer, frame.summary, {})
                wrapper = self.call(evaluate(aside, decorator), Call(aside, decorator, {0: UNKNOWN}))
                self.call(wrapper, Call(aside, decorator, {}, {"*": UNKNOWN, "**": UNKNOWN}))

    def note_output(self, frame: Frame, node: ast.AST, value: Value) -> None:
        """Record what the tool's own function gives back."""
        if frame.is_tool:
            self.note_leak(frame, node, "returned", value)

    def note_leak(self, frame: Frame, node: ast.AST, how: str, value: Value) -> None:
        """Record that a value is shown to someone, if it holds anything from the environment."""
        if is_environment(value):
            value = variable(EVERY_VARIABLE)
        if any(mark.source.kind == VARIABLE and not mark.safe & LEAK for mark in marks_of(value)):
            frame.emit(Kind.OUTPUT, node, how, value)


def _outer(function: Closure) -> Scope:
    """Give the scope in which a function's free names are looked up. The body of a class is not one."""
    scope = function.scope
    if scope.node is function.node and scope.parent is not None:
        scope = scope.parent
    while isinstance(scope, Class):
        scope = scope.parent
    return scope


def _conclude(frame: Frame, node: ast.AST, passed: dict[str, Value]) -> None:
    """Fill in a function's summary from the ways in which it returned."""
    summary, returns = frame.summary, frame.returns
    if frame.yields:
        is_manager = any(last_name(d).endswith("contextmanager") for d in getattr(node, "decorator_list", ()))
        summary.result = either(frame.yields) if is_manager else many(either(frame.yields))
    elif returns:
        summary.result = _result([(value, state.proofs) for value, state in returns])
    if returns:
        summary.proofs = returns[0][1].proofs
        for _, state in returns[1:]:
            summary.proofs = common(summary.proofs, state.proofs)
    for name in sorted(frame.changed - frame.rebound):
        if any(type(option) in (Instance, Group, Library) for option in options_of(passed.get(name, NONE))):
            summary.changed[name] = either([state.variables.get(name, passed[name]) for _, state in returns])


def _result(returns: list[tuple[Value, Proofs]]) -> Value:
    if len(returns) == 1:
        return returns[0][0]
    if not any(proofs or type(value) in (Verdict, Either, Group) for value, proofs in returns):
        return either([value for value, _ in returns])
    rows = [(value, proofs) for value, proofs in returns if type(value) is Group and not value.keys and not value.rest]
    if len(rows) == len(returns) and len({tuple(row.entries) for row, _ in rows}) == 1:  # As in `return ok, message`.
        return sequence([_result([(row.entries[key], proofs) for row, proofs in rows]) for key in rows[0][0].entries])
    options = [option for value, _ in returns for option in options_of(value) if type(option) is not Verdict]
    found = verdict_of_returns(returns)
    return either([*options, found] if found else options)
