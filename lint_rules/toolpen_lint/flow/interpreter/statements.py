"""Running statements. Both ways of a condition are taken, and what they leave is merged."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from toolpen_lint.flow.domain.containers import element_of
from toolpen_lint.flow.domain.facts import NO_FACTS, facts_about, outcomes
from toolpen_lint.flow.domain.operations import derived, union
from toolpen_lint.flow.domain.taint import ALL_SINKS, Facts, combined_facts
from toolpen_lint.flow.domain.values import (
    FALSE,
    NEVER,
    NONE,
    UNKNOWN,
    Closure,
    Namespace,
    Singleton,
    Value,
    options_of,
)
from toolpen_lint.flow.interpreter.expressions import evaluate, operate
from toolpen_lint.flow.interpreter.objects import enter
from toolpen_lint.flow.state.frame import Frame, State, merge
from toolpen_lint.flow.state.names import import_names
from toolpen_lint.flow.state.variables import assign, change


def run_block(frame: Frame, body: list[ast.stmt]) -> bool:
    """Run statements in turn, and tell whether their end can be reached."""
    frame.interpreter.spend(len(body))
    for statement in body:
        runner = _RUNNERS.get(type(statement))
        if runner is not None and runner(frame, statement) is False:
            return False
    return True


def _branch(frame: Frame, body: list[ast.stmt], ends: list[State]) -> None:
    """Run a block from the frame's present state, and note how it ends."""
    if not body or run_block(frame, body):
        ends.append(State(frame.variables, frame.facts))


def _meet(frame: Frame, ends: list[State]) -> bool:
    if ends:
        frame.variables, frame.facts = ends[0] if len(ends) == 1 else merge(ends)
    return bool(ends)


def _expression(frame: Frame, node: ast.Expr) -> bool:
    return type(node.value) is ast.Constant or evaluate(frame, node.value) is not NEVER


def _assign(frame: Frame, node: ast.Assign) -> None:
    value = evaluate(frame, node.value)
    for target in node.targets:
        assign(frame, target, value)


def _annotated(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value is not None:
        assign(frame, node.target, evaluate(frame, node.value))


def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    change(
        frame,
        node.target,
        operate(evaluate(frame, node.target), node.op, evaluate(frame, node.value)),
    )


def _return(frame: Frame, node: ast.Return) -> bool:
    value = evaluate(frame, node.value) if node.value else NONE
    frame.interpreter.note_output(frame, node, value)
    frame.returns.append(
        (value, State(frame.variables.copy() if frame.changed else {}, frame.facts))
    )
    return False


def _raise(frame: Frame, node: ast.Raise) -> bool:
    if type(node.exc) is ast.Call:
        for argument in (*node.exc.args, *(keyword.value for keyword in node.exc.keywords)):
            frame.interpreter.note_leak(frame, node, "raised", evaluate(frame, argument))
        evaluate(frame, node.exc.func)
    elif node.exc is not None:
        evaluate(frame, node.exc)
    return False


def _assert(frame: Frame, node: ast.Assert) -> None:
    facts = outcomes(evaluate(frame, node.test))[0]
    if node.msg is not None:
        frame.interpreter.note_leak(frame, node, "raised", evaluate(frame, node.msg))
    frame.assume(facts or NO_FACTS)


def _if(frame: Frame, node: ast.If) -> bool:
    ends: list[State] = []
    while True:  # A long chain of `elif` is followed without recursion.
        is_for_checkers = getattr(node.test, "id", None) == "TYPE_CHECKING"
        test = FALSE if is_for_checkers else evaluate(frame, node.test)
        if_true, if_false = outcomes(test)
        otherwise = None if if_false is None else frame.snapshot(if_false)
        if if_true is not None:
            if if_true:
                frame.assume(if_true)
            _branch(frame, node.body, ends)
        if otherwise is None:
            break
        if ends and not node.orelse and _is_setting(node.test, test):
            otherwise = State(otherwise.variables, combined_facts(otherwise.facts, ends[-1].facts))
        frame.variables, frame.facts = otherwise
        if len(node.orelse) != 1 or type(node.orelse[0]) is not ast.If:
            _branch(frame, node.orelse, ends)
            break
        node = node.orelse[0]
    return _meet(frame, ends)


def _is_setting(node: ast.expr, value: Value) -> bool:
    """Return whether a test is of a setting that is never seen to be off, as `if self.root:`."""
    return (
        type(node) is ast.Attribute
        and not value.tainted
        and all(type(o) is not Singleton for o in options_of(value))
    )


def _loop(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> bool:
    # A flag that is set late in the body must not rule out a branch early in it.
    for name, value in frame.variables.items():
        if type(value) is Singleton:
            frame.variables[name] = union((value, UNKNOWN))
    before, outer_exits = frame.snapshot(), frame.loop_exits
    recorded = frame.recorded
    ends = _pass(frame, node)
    if frame.recorded > recorded and ends and _feeds_itself(before, ends[-1]):
        frame.variables = merge([State(before.variables.copy(), before.facts), *ends]).variables
        ends += _pass(frame, node)
    frame.loop_exits = outer_exits
    facts = before.facts
    if ends and not isinstance(node, ast.While):
        facts = merge(
            [State({}, end.facts) for end in ends]
        ).facts  # What held of each item holds of them all.
    frame.variables, frame.facts = merge([before, *ends]).variables, facts
    if node.orelse:
        ends = [frame.snapshot()]
        _branch(frame, node.orelse, ends)
        _meet(frame, ends)
    return True


def _pass(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> list[State]:
    ends = frame.loop_exits = []
    if isinstance(node, ast.While):
        frame.assume(outcomes(evaluate(frame, node.test))[0] or NO_FACTS)
    else:
        assign(frame, node.target, element_of(evaluate(frame, node.iter)))
    _branch(frame, node.body, ends)
    return ends


def _feeds_itself(before: State, after: State) -> bool:
    """Return whether a loop put an argument where its next turn could find it."""
    return any(
        not value.tainted and after.variables.get(name, value).tainted
        for name, value in before.variables.items()
    )


def _leave(frame: Frame, node: ast.Break | ast.Continue) -> bool:
    frame.loop_exits.append(frame.snapshot())
    return False


def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> bool:
    for each_item in node.items:
        value = enter(frame, evaluate(frame, each_item.context_expr), each_item.context_expr)
        if each_item.optional_vars is not None:
            assign(frame, each_item.optional_vars, value)
    if not any(
        type(i.context_expr) is ast.Call and _is_suppress(i.context_expr.func) for i in node.items
    ):
        return run_block(frame, node.body)
    ends = [frame.snapshot()]
    _branch(frame, node.body, ends)
    return _meet(frame, ends)


def _is_suppress(function: ast.expr) -> bool:
    return "suppress" in (getattr(function, "id", None), getattr(function, "attr", None))


def _try(frame: Frame, node: ast.Try) -> bool:
    before = frame.snapshot()
    completed = run_block(frame, node.body)
    # The exception may come at any point of the body, so a handler sees both ends of it.
    caught = State(merge([before, State(frame.variables, frame.facts)]).variables, before.facts)
    ends: list[State] = []
    if completed:
        _branch(frame, node.orelse, ends)
    for handler in node.handlers:
        frame.variables, frame.facts = caught.variables.copy(), caught.facts
        if handler.type is not None:
            evaluate(frame, handler.type)
        if handler.name:
            frame.variables[handler.name] = UNKNOWN
        _branch(frame, handler.body, ends)
    goes_on = _meet(frame, ends)
    if not goes_on:
        frame.variables, frame.facts = caught
    return run_block(frame, node.finalbody) and goes_on


def _match(frame: Frame, node: ast.Match) -> bool:
    subject = evaluate(frame, node.subject)
    before, ends = frame.snapshot(), list[State]()
    for case in node.cases:
        frame.variables, frame.facts = before.variables.copy(), before.facts
        frame.assume(_bind_pattern(frame, case.pattern, subject))
        if case.guard is not None:
            frame.assume(outcomes(evaluate(frame, case.guard))[0] or NO_FACTS)
        _branch(frame, case.body, ends)
    last = node.cases[-1]
    catches_all = (
        type(last.pattern) is ast.MatchAs and last.pattern.pattern is None and last.guard is None
    )
    return _meet(frame, ends if catches_all else [before, *ends])


def _bind_pattern(frame: Frame, pattern: ast.pattern, subject: Value) -> Facts:
    for node in ast.walk(pattern):
        if isinstance(node, ast.MatchClass | ast.MatchValue):
            evaluate(frame, node.cls if isinstance(node, ast.MatchClass) else node.value)
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            frame.variables[name] = subject if node is pattern else derived(subject)
    inner = pattern.pattern if type(pattern) is ast.MatchAs and pattern.pattern else pattern
    choices = inner.patterns if type(inner) is ast.MatchOr else [inner]
    is_fixed = all(isinstance(choice, ast.MatchValue | ast.MatchSingleton) for choice in choices)
    return facts_about(subject, ALL_SINKS) if is_fixed else NO_FACTS


def _define(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
    scope = frame.scope.children.get(node)
    if scope is None:
        frame.variables[node.name] = UNKNOWN
    elif isinstance(node, ast.ClassDef):
        frame.variables[node.name] = Namespace(scope)
    else:
        frame.variables[node.name] = Closure(node, scope, {})
        frame.nested.add(node)


_RUNNERS: dict[type, Callable[[Frame, Any], bool | None]] = {
    ast.Expr: _expression,
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.If: _if,
    ast.Match: _match,
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), _loop),
    **dict.fromkeys((ast.Break, ast.Continue), _leave),
    **dict.fromkeys((ast.With, ast.AsyncWith), _with),
    **dict.fromkeys((ast.Try, ast.TryStar), _try),
    **dict.fromkeys((ast.Import, ast.ImportFrom), import_names),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), _define),
}
