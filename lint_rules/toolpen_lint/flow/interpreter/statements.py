"""Running statements. Both ways of a condition are taken, and what they leave is merged."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any

from toolpen_lint.flow.domain.containers import sequence
from toolpen_lint.flow.domain.facts import NO_FACTS, facts_about
from toolpen_lint.flow.domain.operations import derived, union
from toolpen_lint.flow.domain.taint import ALL_SINKS, Facts, combined_facts, common_facts
from toolpen_lint.flow.domain.values import (
    FALSE,
    NEVER,
    NONE,
    NOT_YET,
    TRUE,
    UNKNOWN,
    Closure,
    Namespace,
    Singleton,
    Value,
)
from toolpen_lint.flow.interpreter.conditions import (
    evaluate_test,
    facts_about_whole,
    outcome_when_off,
    split_variable,
)
from toolpen_lint.flow.interpreter.expressions import evaluate, iterate
from toolpen_lint.flow.interpreter.objects import enter
from toolpen_lint.flow.interpreter.operators import operate
from toolpen_lint.flow.state.frame import Frame, State, merge
from toolpen_lint.flow.state.guards import compare_exactly, is_address
from toolpen_lint.flow.state.names import import_names, or_declared
from toolpen_lint.flow.state.variables import assign, change
from toolpen_lint.project.scopes import last_name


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
    frame.last_word = NONE
    return bool(ends)


def _expression(frame: Frame, node: ast.Expr) -> bool:
    return type(node.value) is ast.Constant or evaluate(frame, node.value) is not NEVER


def _assign(frame: Frame, node: ast.Assign) -> None:
    value = evaluate(frame, node.value)
    for target in node.targets:
        assign(frame, target, value)


def _annotated(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value is not None:
        value = or_declared(evaluate(frame, node.value), node.annotation, frame.outer)
        assign(frame, node.target, value)


def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    change(
        frame,
        node.target,
        operate(evaluate(frame, node.target), node.op, evaluate(frame, node.value)),
    )


def _return(frame: Frame, node: ast.Return) -> bool:
    value = evaluate(frame, node.value) if node.value else NONE
    frame.interpreter.note_output(frame, node, value)
    if frame.is_check_off:
        frame.unchecked_returns.add(len(frame.returns))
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
    facts = evaluate_test(frame, node.test)[0]
    if node.msg is not None:
        frame.interpreter.note_leak(frame, node, "raised", evaluate(frame, node.msg))
    frame.assume(facts or NO_FACTS)


def _if(frame: Frame, node: ast.If) -> bool:
    if getattr(node.test, "id", None) == "TYPE_CHECKING":
        return run_block(frame, node.orelse)
    when_off = outcome_when_off(frame, node.test)
    if when_off is not None:
        return _if_setting(frame, node, is_off_if_true=when_off)
    ends: list[State] = []
    while True:  # A long chain of `elif` is followed without recursion.
        if_true, if_false = evaluate_test(frame, node.test)
        otherwise = None if if_false is None else frame.snapshot(if_false)
        if if_true is not None:
            frame.assume(if_true)
            _branch(frame, node.body, ends)
        if otherwise is None:
            break
        frame.variables, frame.facts = otherwise
        if len(node.orelse) != 1 or type(node.orelse[0]) is not ast.If:
            _branch(frame, node.orelse, ends)
            break
        node = node.orelse[0]
    return _meet(frame, ends)


def _if_setting(frame: Frame, node: ast.If, *, is_off_if_true: bool) -> bool:
    """Run an `if` on a setting that turns a check off. The check counts on both branches."""
    branches = list(zip(evaluate_test(frame, node.test), (node.body, node.orelse), strict=True))
    if is_off_if_true:
        branches.reverse()
    before, was_off = frame.snapshot(), frame.is_check_off
    checked: list[State] = []
    unchecked: list[State] = []
    for (facts, body), ends in zip(branches, (checked, unchecked), strict=True):
        if facts is not None:
            frame.variables = before.variables.copy()
            frame.facts = combined_facts(before.facts, facts)
            frame.is_check_off = was_off or ends is unchecked
            _branch(frame, body, ends)
    if checked:
        frame.is_check_off = was_off
        known = checked[0].facts
        unchecked = [State(end.variables, combined_facts(end.facts, known)) for end in unchecked]
    return _meet(frame, checked + unchecked)


def _loop(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> bool:
    # A flag that is set late in the body must not rule out a branch early in it.
    for name, value in frame.variables.items():
        if type(value) is Singleton:
            frame.variables[name] = NOT_YET.get(value) or union((value, UNKNOWN))
    before, outer = frame.snapshot(), (frame.continues, frame.breaks)
    recorded = frame.recorded
    frame.continues, frame.breaks = turns, breaks = list[State](), list[State]()
    item = _run_turn(frame, node)
    if frame.recorded > recorded and turns and _feeds_itself(before, turns[-1]):
        frame.variables = merge([State(before.variables.copy(), before.facts), *turns]).variables
        _run_turn(frame, node)
    frame.continues, frame.breaks = outer
    facts = before.facts
    if turns and not isinstance(node, ast.While):
        # What held of each item holds of them all.
        facts = reduce(common_facts, (turn.facts for turn in turns))
        whole = split_variable(node.iter)
        facts = facts_about_whole(frame, item, whole, facts) if whole else facts
    frame.variables, frame.facts = merge([before, *turns]).variables, facts
    _branch(frame, node.orelse, breaks)
    return _meet(frame, breaks)


def _run_turn(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> Value:
    """Run a loop's body, and return the item as it was bound at the start."""
    item: Value = UNKNOWN
    if isinstance(node, ast.While):
        frame.assume(evaluate_test(frame, node.test)[0] or NO_FACTS)
    else:
        iterate(frame, node.target, node.iter)
        item = frame.variables.get(last_name(node.target), UNKNOWN)
    _branch(frame, node.body, frame.continues)
    return item


def _feeds_itself(before: State, after: State) -> bool:
    """Return whether a loop put an argument where its next turn could find it."""
    return any(
        not value.tainted and after.variables.get(name, value).tainted
        for name, value in before.variables.items()
    )


def _leave(frame: Frame, node: ast.Break | ast.Continue) -> bool:
    exits = frame.breaks if type(node) is ast.Break else frame.continues
    exits.append(frame.snapshot())
    return False


def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> bool:
    for each_item in node.items:
        value = enter(frame, evaluate(frame, each_item.context_expr), each_item.context_expr)
        if each_item.optional_vars is not None:
            assign(frame, each_item.optional_vars, value)
    managers = [each.context_expr for each in node.items]
    if not any(type(each) is ast.Call and _is_suppress(each.func) for each in managers):
        return run_block(frame, node.body)
    ends = [frame.snapshot()]
    _branch(frame, node.body, ends)
    return _meet(frame, ends)


def _is_suppress(function: ast.expr) -> bool:
    return "suppress" in (getattr(function, "id", None), getattr(function, "attr", None))


def _try(frame: Frame, node: ast.Try) -> bool:
    before = frame.snapshot()
    completed = run_block(frame, node.body)
    completed_facts = frame.facts if completed else before.facts
    # The exception may come at any point of the body, so a handler sees both ends of it.
    caught = State(merge([before, State(frame.variables, frame.facts)]).variables, before.facts)
    ends: list[State] = []
    if completed:
        _branch(frame, node.orelse, ends)
    for handler in node.handlers:
        frame.variables, frame.facts = caught.variables.copy(), caught.facts
        caught_type = evaluate(frame, handler.type) if handler.type else NONE
        was_off, error = frame.is_check_off, getattr(caught_type, "name", "")
        if error == "ValueError" and _only_parses_address(frame, node.body):
            continue
        if error == "socket.gaierror":
            # A name that does not resolve cannot be reached, so it needs no check.
            frame.facts, frame.is_check_off = completed_facts, True
        if handler.name:
            frame.variables[handler.name] = UNKNOWN
        _branch(frame, handler.body, ends)
        frame.is_check_off = was_off
    goes_on = _meet(frame, ends)
    if not goes_on:
        frame.variables, frame.facts = caught
    return run_block(frame, node.finalbody) and goes_on


def _only_parses_address(frame: Frame, body: list[ast.stmt]) -> bool:
    """Return whether a block's one call is `ip_address` of a resolver's answer, which is valid."""
    match body[0]:
        case ast.Assign(_, ast.Call(function, [given])) if last_name(function) == "ip_address":
            nodes = (node for part in (given, *body[1:]) for node in ast.walk(part))
            if not any(isinstance(node, ast.Call | ast.Raise) for node in nodes):
                return is_address(evaluate(frame, given))
    return False


def _match(frame: Frame, node: ast.Match) -> bool:
    subject = evaluate(frame, node.subject)
    before, ends = frame.snapshot(), list[State]()
    for case in node.cases:
        frame.variables, frame.facts = before.variables.copy(), before.facts
        selected = _selects(frame, case.pattern, subject)
        if selected is FALSE:
            continue
        frame.assume(_bind_pattern(frame, case.pattern, subject))
        if case.guard is not None:
            frame.assume(evaluate_test(frame, case.guard)[0] or NO_FACTS)
        _branch(frame, case.body, ends)
        if selected is TRUE and case.guard is None:
            return _meet(frame, ends)
    last = node.cases[-1]
    catches_all = (
        type(last.pattern) is ast.MatchAs and last.pattern.pattern is None and last.guard is None
    )
    return _meet(frame, ends if catches_all else [before, *ends])


def _selects(frame: Frame, pattern: ast.pattern, subject: Value) -> Value:
    """Return whether a pattern matches, where the subject is the name of the tool being called."""
    selector = frame.interpreter.selector
    choices = pattern.patterns if type(pattern) is ast.MatchOr else [pattern]
    written = [choice.value for choice in choices if type(choice) is ast.MatchValue]
    if selector is None or subject is not selector or len(written) < len(choices):
        return UNKNOWN
    names = sequence([evaluate(frame, node) for node in written])
    return compare_exactly(selector.prefix, ast.In(), names)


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
