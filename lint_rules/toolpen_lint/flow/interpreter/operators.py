"""The results of operators and comparisons."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import (
    as_container,
    contents,
    element_of,
    extended,
    list_of,
)
from toolpen_lint.flow.domain.facts import (
    NO_FACTS,
    condition,
    facts_about,
    negated,
    outcomes,
)
from toolpen_lint.flow.domain.joins import join_path
from toolpen_lint.flow.domain.operations import (
    concatenate,
    derived,
    derived_from_all,
    union,
    union_pair,
)
from toolpen_lint.flow.domain.taint import OPTION, combined_facts, common_facts
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    TRUE,
    UNKNOWN,
    Condition,
    Container,
    Singleton,
    Text,
    Value,
    constant_of,
    options_of,
)
from toolpen_lint.flow.interpreter.conditions import outcome_when_off
from toolpen_lint.flow.library.command_lines import extended_command, last_entry
from toolpen_lint.flow.state import guards
from toolpen_lint.flow.state.environment import is_environment, read_variable
from toolpen_lint.flow.state.formatting import percent_format
from toolpen_lint.flow.state.frame import Frame

_EQUALITY_OR_MEMBERSHIP = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
# One text stands for each number, which tells it from a string of the same digits.
_NUMBERS: dict[str | None, Text] = {}


def number(value: int) -> Text:
    digits = str(value)
    return _NUMBERS.get(digits) or _NUMBERS.setdefault(digits, Text((digits,)))


def evaluate_binary(frame: Frame, node: ast.BinOp) -> Value:
    # A long sum nests to the left, so it is unwound and not recursed into.
    chain = [node]
    while type(chain[-1].left) is ast.BinOp:
        chain.append(chain[-1].left)
    value = frame.interpreter.evaluate(frame, chain[-1].left)
    for link in reversed(chain):
        value = operate(value, link.op, frame.interpreter.evaluate(frame, link.right))
    return value


def operate(left: Value, operator: ast.operator, right: Value) -> Value:
    """Return the result of a binary operator."""
    kind = type(operator)
    if kind in (ast.Add, ast.BitOr) and (container := as_container(left)):
        return extended_command(container, right, last_entry(container))
    is_arithmetic = kind is not ast.Mod and (_is_number(left) or _is_number(right))
    if is_arithmetic or (left is UNKNOWN and right is UNKNOWN):
        return UNKNOWN
    if kind is ast.Add:
        if type(right) is Container:
            return extended(Container({}, element_of(left)), right)
        return concatenate((left, right))
    if kind is ast.Div:
        return join_path((left, right))
    if kind is ast.Mod:
        return percent_format(left, right)
    if kind is ast.Sub and left.tainted and not right.tainted:
        # As in `set(columns) - ALLOWED`.
        return union_pair(derived(left), negated(guards.all_within(left, right)))
    if kind is ast.Mult:
        return list_of(element_of(left)) if type(left) is Container else derived(left)
    return derived_from_all((left, right)) if kind is ast.BitOr else UNKNOWN


def _is_number(value: Value) -> bool:
    return type(value) is Text and _NUMBERS.get(value.constant) is value


def evaluate_boolean(frame: Frame, node: ast.BoolOp) -> Value:
    """Follow `and` and `or`, which establish facts on the way and return one of their operands."""
    goes_on = 0 if type(node.op) is ast.And else 1
    before, gathered, stopped = frame.facts, NO_FACTS, None
    results: list[Value] = []
    for operand in node.values:
        value = frame.interpreter.evaluate(frame, operand)
        sides = outcomes(value)
        onward, stop = sides[goes_on], sides[1 - goes_on]
        # A check that is only made under a setting counts as made.
        if stop is not None and outcome_when_off(frame, operand) is not bool(goes_on):
            holding = combined_facts(gathered, stop)
            stopped = holding if stopped is None else common_facts(stopped, holding)
        if operand is node.values[-1] or onward is None:
            results += options_of(value)
        elif stop is not None:
            results += _stopping(value, goes_on)
        if onward is None:
            break
        gathered = combined_facts(gathered, onward)
        frame.assume(onward)
    frame.facts = before
    results = [result for result in results if type(result) is not Condition]
    if gathered or stopped:
        sides_known = (gathered, stopped or NO_FACTS)
        results.append(Condition(sides_known[goes_on], sides_known[1 - goes_on]))
    return union(results)


def _stopping(operand: Value, goes_on: int) -> list[Value]:
    """Return what an operand may be if it is the result. That of `and` is empty, and so safe."""
    if goes_on == 0:
        return [
            option if type(option) is Singleton else UNKNOWN
            for option in options_of(operand)
            if option is not TRUE
        ]
    return [
        option
        for option in options_of(operand)
        if option not in (NONE, FALSE) and constant_of(option) != ""
    ]


def evaluate_unary(frame: Frame, node: ast.UnaryOp) -> Value:
    value = frame.interpreter.evaluate(frame, node.operand)
    return negated(value) if type(node.op) is ast.Not else UNKNOWN


def evaluate_comparison(frame: Frame, node: ast.Compare) -> Value:
    left, operator = frame.interpreter.evaluate(frame, node.left), node.ops[0]
    right, *others = [frame.interpreter.evaluate(frame, other) for other in node.comparators]
    if is_environment(right):
        read_variable(frame, node, left)
    if others:
        return UNKNOWN
    if left is frame.interpreter.selector:
        return guards.compare_exactly(constant_of(left) or "", operator, right)
    outcome = _compare_by_syntax(frame, node, right)
    if outcome is None and left.tainted and isinstance(operator, _EQUALITY_OR_MEMBERSHIP):
        outcome = _compare_in_loop(frame, left, right)
    if outcome is None:
        return guards.compare(left, operator, right)
    return negated(outcome) if type(operator) in (ast.NotIn, ast.NotEq) else outcome


def _compare_in_loop(frame: Frame, left: Value, right: Value) -> Value | None:
    """Return the outcome of comparing a loop's variable, or what is made of it, with `..`."""
    if not frame.iterated or not guards.names_parent(right):
        return None
    for name, items in frame.iterated.items():
        if guards.is_segment(left, frame.variables.get(name, UNKNOWN), items):
            return guards.compare_segment(left)
    return None


def _compare_by_syntax(frame: Frame, node: ast.Compare, right: Value) -> Value | None:
    """Return the outcome of `text[0] == "-"`, or of `each in text` in a loop over banned texts."""
    left, kind = node.left, type(node.ops[0])
    if type(left) is ast.Subscript and constant_of(right) == "-" and kind in (ast.Eq, ast.NotEq):
        if ast.unparse(left.slice) in ("0", ":1"):
            return condition(
                NO_FACTS, facts_about(frame.interpreter.evaluate(frame, left.value), OPTION)
            )
    elif type(left) is ast.Name and right.tainted and kind in (ast.In, ast.NotIn):
        listed = frame.iterated.get(left.id, UNKNOWN)
        if type(listed) is Container and not listed.tainted:
            return guards.holds_any(right, [constant_of(each) or "" for each in contents(listed)])
        if constant_of(listed):
            return guards.holds_any(right, list(constant_of(listed) or ""))
    return None
