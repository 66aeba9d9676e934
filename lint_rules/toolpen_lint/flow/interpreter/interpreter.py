"""Calling the project's functions on abstract values, through cached function summaries."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from toolpen_lint.flow.domain.containers import mapping, sequence
from toolpen_lint.flow.domain.effects import Effect, Kind, Summary
from toolpen_lint.flow.domain.operations import derived, derived_from_all, union
from toolpen_lint.flow.domain.taint import ENVIRONMENT, LEAK, Step
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Bound,
    Closure,
    Container,
    Instance,
    Library,
    Namespace,
    Text,
    Union,
    Value,
    data_options,
    taints_of,
)
from toolpen_lint.flow.interpreter.expressions import evaluate
from toolpen_lint.flow.interpreter.objects import call_method, construct
from toolpen_lint.flow.interpreter.skipping import (
    can_be_skipped,
    ignore,
    is_irrelevant,
    only_passes_on,
    skip,
)
from toolpen_lint.flow.interpreter.statements import run_block
from toolpen_lint.flow.library.dispatch import call_library, call_unknown
from toolpen_lint.flow.state.definitions import run_decorators
from toolpen_lint.flow.state.environment import may_be_secret
from toolpen_lint.flow.state.frame import Call, Frame, State
from toolpen_lint.flow.state.names import holds_scratch_path, is_opaque, or_declared
from toolpen_lint.flow.state.placeholders import Placeholders
from toolpen_lint.flow.state.returns import summarize
from toolpen_lint.flow.state.variables import change
from toolpen_lint.project.scopes import Class, Function, Scope

MAX_CALL_DEPTH = 30
MAX_STATEMENTS = 50_000


class _OutOfSteps(Exception):
    """The analysis of one tool has run too many statements."""


class Interpreter:
    """One run over all that a tool reaches. Its summaries stay in each scope, for the next tool."""

    evaluate = staticmethod(evaluate)
    run = staticmethod(run_block)

    def __init__(
        self, *, may_skip: bool, follows_definitions: bool, selector: Text | None = None
    ) -> None:
        self.selector = selector  # The name that a dispatcher is called with.
        self._may_skip = may_skip  # Long functions that only compute.
        self.follows_definitions = follows_definitions  # Their decorators and bases.
        self._running: dict[ast.AST, Summary] = {}
        self._statements = 0
        self._made: list[dict[bool, Summary]] = []

    def spend(self, statements: int) -> None:
        self._statements += statements
        if self._statements > MAX_STATEMENTS:
            raise _OutOfSteps

    def summary_for(self, scope: Scope, key: object) -> tuple[Summary, bool]:
        """Return the remembered summary of some code, or a new one that the caller must fill in."""
        known: dict[bool, Summary] = scope.memo.setdefault((key, self.follows_definitions), {})
        if True in known and (self._may_skip or not known[True].is_approximate):
            return known[True], False
        is_new = self._may_skip not in known
        if is_new:
            known[self._may_skip] = Summary(scope)
            self._made.append(known)
        return known[self._may_skip], is_new

    def finish(self) -> None:
        """Drop the partial summaries, so that no result depends on which tool came first."""
        for known in self._made:
            summary = known[self._may_skip]
            if summary.is_partial or summary.awaited:
                del known[self._may_skip]

    def _end_recursion(self, ended: Summary, node: ast.AST, start: int) -> None:
        """Settle the summaries, made since `start`, that awaited a function which has returned."""
        ended.awaited -= {node}
        made, self._made[start:] = self._made[start:], []
        for known in made:
            inner = known[self._may_skip]
            if node in inner.awaited:
                inner.awaited = inner.awaited - {node} | ended.awaited
                if not inner.awaited:  # It held only while that function ran.
                    ended.cycle |= {inner.scope.node}
                    del known[self._may_skip]
                    continue
            self._made.append(known)

    def guarded(
        self, frame: Frame, node: ast.AST, work: Callable[[], Value | None]
    ) -> Value | None:
        """Return the result of some work, or record that it met a limit and return None."""
        try:
            return work()
        except _OutOfSteps:
            frame.give_up(node, f"{MAX_STATEMENTS:,} statements for one tool")
        except RecursionError:
            frame.give_up(node, "Python's own depth of nesting")
        return None

    def call(self, callee: Value, call: Call) -> Value:
        """Return the result of calling anything."""
        if type(callee) is Library:
            return call_library(callee, call)
        if type(callee) is Closure:
            return self._call_function(callee, call)
        if type(callee) is Bound:
            return self.call(callee.callee, call.preceded_by(callee.arguments))
        if type(callee) is Namespace and isinstance(callee.scope, Class):
            return construct(callee.scope, call)
        if type(callee) is Union:
            return union([self.call(option, call) for option in data_options(callee)])
        if type(callee) is Instance:
            # A tool's object is called through its framework's `__call__`.
            name = next(
                (name for name in ("__call__", "forward", "_run") if callee.of.member(name)), None
            )
            if name is not None:
                return call_method(callee, name, call, None)
        return call_unknown(call, getattr(getattr(call.node, "func", None), "attr", ""))

    def run_tool(self, frame: Frame, function: Closure, call: Call) -> None:
        """Run the tool's own function. Its arguments are real sources, so no summary is kept."""
        self._statements = 0  # Its constructor has a limit of its own.
        if self._may_skip and can_be_skipped(function, call.arguments.values()):
            skip(function, call)
            return
        inner = self._frame(
            function, frame.summary, function.captured | self._bind(function, call)[0]
        )
        inner.is_tool = True
        inner.supplied = call.arguments.keys()
        self._run_body(inner, function)

    def _call_function(self, function: Closure, call: Call) -> Value:
        frame, node = call.frame, function.node
        name = getattr(node, "name", "lambda")
        if node in self._running:
            frame.summary.awaited |= {node}
            frame.use(self._running[node], call.node, "calls", name)
            return derived_from_all(call.arguments.values())
        if len(self._running) >= MAX_CALL_DEPTH:
            frame.give_up(call.node, f"{MAX_CALL_DEPTH} calls within one another")
            return derived_from_all(call.arguments.values())
        given = [*call.arguments.values(), *call.unplaced.values()]
        if not self.follows_definitions and is_irrelevant(function, given):
            return ignore(function, call)
        if self._may_skip and can_be_skipped(function, given):
            return skip(function, call)
        placeholders, (parameters, places) = Placeholders(self.selector), self._bind(function, call)
        variables = _abstracted(function, call, function.captured | parameters, placeholders)
        # Large values cost as much to pass about as statements do to run.
        self.spend(sum([value.weight for value in variables.values()]) // 4)
        identity = (
            node,
            tuple([value.identity() for value in variables.values()]),
            tuple(function.captured),
        )
        summary, is_new = self.summary_for(function.scope, identity)
        if summary.cycle and not summary.cycle.isdisjoint(self._running):
            # It is now reached from within its recursion, where it would be cut short elsewhere.
            summary, is_new = self.summary_for(function.scope, (identity, "within"))
        if is_new:
            self._run_body(self._frame(function, summary, variables), function)
        frame.use(summary, call.node, "calls", name)
        self.spend(len(summary.parametric_effects) + summary.result.weight // 4)
        _take_over(summary, call, name, placeholders)
        for key, value in summary.changed.items():
            if key not in function.captured:
                written = call.written.get(places.get(key, ""))
            else:
                written = ast.Name(key) if node in frame.nested else None
            if written is not None:
                change(frame, written, placeholders.substitute(value))
        return placeholders.substitute(summary.result)

    def _bind(self, function: Closure, call: Call) -> tuple[dict[str, Value], dict[str, str | int]]:
        """Return each parameter's value, and the position or keyword that it was passed by."""
        signature, given = function.node.args, dict(call.arguments)
        positional = [*signature.posonlyargs, *signature.args]
        required = [None] * (len(positional) - len(signature.defaults))
        defaults = [*required, *signature.defaults, *signature.kw_defaults]
        values: dict[str, Value] = {}
        places: dict[str, str | int] = {}
        parameters = zip(positional + signature.kwonlyargs, defaults, strict=True)
        for index, (parameter, default) in enumerate(parameters):
            name = parameter.arg
            place = places[name] = index if index < len(positional) and index in given else name
            value = given.pop(place, None)
            if value is None:
                choices = list(call.unplaced.values())
                value = union(
                    [*choices, self._default(function, default, call)] if default else choices
                )
            if value is not NONE and parameter.annotation is not None and is_opaque(value):
                value = or_declared(value, parameter.annotation, _outer(function))
            values[name] = value
        if signature.vararg:
            extra = [value for key, value in given.items() if type(key) is int]
            values[signature.vararg.arg] = sequence(extra, call.unplaced.get("*"))
        if signature.kwarg:
            others = call.unplaced.get("**")
            values[signature.kwarg.arg] = mapping(
                {k: v for k, v in given.items() if type(k) is str}, others, others
            )
        return values, places

    def _default(self, function: Closure, default: ast.expr, call: Call) -> Value:
        if type(default) is ast.Constant:
            return evaluate(call.frame, default)
        outer, summary = function.scope.parent or function.scope, Summary(function.scope.module)
        value = evaluate(Frame(self, outer, outer, summary, dict(function.captured)), default)
        call.frame.use(summary, call.node, "calls", getattr(function.node, "name", "lambda"))
        return value

    def _frame(self, function: Closure, summary: Summary, variables: dict[str, Value]) -> Frame:
        frame = Frame(self, function.scope, _outer(function), summary, variables)
        is_method = isinstance(function.scope, Function) and function.scope.owner
        if is_method and function.node.args.args:
            frame.receiver = function.node.args.args[0].arg
        return frame

    def _run_body(self, frame: Frame, function: Closure) -> None:
        node, passed = function.node, dict(frame.variables)

        def work() -> None:
            if isinstance(node, ast.Lambda):
                frame.returns.append(
                    (evaluate(frame, node.body), State(frame.variables, frame.facts))
                )
                return
            if self.follows_definitions:
                outer = function.scope.parent or function.scope
                run_decorators(Frame(self, outer, outer, frame.summary, {}), node.decorator_list)
            if run_block(frame, node.body):
                frame.returns.append((NONE, State(frame.variables, frame.facts)))

        summary, start = frame.summary, len(self._made)
        self._running[node] = summary
        try:
            self.guarded(frame, node, work)
        finally:
            del self._running[node]
        if node in summary.awaited:
            self._end_recursion(summary, node, start)
        if not frame.is_tool:
            summarize(frame, node, passed)

    def note_output(self, frame: Frame, node: ast.AST, value: Value) -> None:
        """Record what the tool's own function returns."""
        if frame.is_tool:
            self.note_leak(frame, node, "returned", value)
            if self.follows_definitions and holds_scratch_path(value):
                frame.emit(Kind.RETURNED_PATH, node, "returned")

    def note_leak(self, frame: Frame, node: ast.AST, how: str, value: Value) -> None:
        """Record that a value is shown to someone, if it may hold a secret."""
        if value is UNKNOWN:
            return
        for source, safe, _, _ in taints_of(value):
            if source.kind != ENVIRONMENT or safe & LEAK:
                continue
            # A grant can declare any variable a secret.
            if self.follows_definitions or may_be_secret(source.name):
                frame.emit(Kind.OUTPUT, node, how, value)
                return


def _abstracted(
    function: Closure, call: Call, values: dict[str, Value], placeholders: Placeholders
) -> dict[str, Value]:
    """Return a function's first variables, with placeholders for what varies between calls."""
    # `**keywords` are treated as named ones. `*words` keep their text, since a `--` decides much.
    keywords = getattr(function.node.args.kwarg, "arg", None)
    action = f"passed to `{getattr(function.node, 'name', 'lambda')}` as"
    passing = partial(Step, call.frame.module, call.node, action)
    variables = {}
    for name, value in values.items():
        if type(value) is Container and only_passes_on(function, name, value):
            value = derived(value)  # Each shape of a payload would need a summary of its own.
        if type(value) is Container and name == keywords:
            value = value.rebuild(partial(placeholders.abstract, passing=passing(name)))
        elif value.tainted or (value is not UNKNOWN and type(value) in (Text, Union)):
            value = placeholders.abstract(value, passing(name))
        variables[name] = value
    return variables


def _take_over(summary: Summary, call: Call, name: str, placeholders: Placeholders) -> None:
    """Record a function's effects and facts in its caller, with the arguments of this call."""
    frame = call.frame
    if summary.parametric_effects:
        step = frame.step(call.node, "calls", name)
        for kind, at, what, value, calls, request in list(summary.parametric_effects.values()):
            value = placeholders.substitute(value)
            frame.record(Effect(kind, at, what, value, (step, *calls), request))
    if summary.facts:
        frame.assume(placeholders.substitute_facts(summary.facts))


def _outer(function: Closure) -> Scope:
    """Return the scope in which a function's free names are looked up, which is never a class."""
    scope = function.scope
    if scope.node is function.node and scope.parent is not None:
        scope = scope.parent
    while isinstance(scope, Class):
        scope = scope.parent
    return scope
