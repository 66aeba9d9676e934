"""Evaluating the test of an `if`, a loop or an assertion, for what each outcome establishes."""

from __future__ import annotations

import ast
import re
from functools import lru_cache, reduce
from operator import and_

from toolpen_lint.flow.domain.containers import contents
from toolpen_lint.flow.domain.facts import NO_FACTS, facts_about, outcomes, with_facts
from toolpen_lint.flow.domain.taint import (
    ALL_SINKS,
    ARGUMENT,
    EQUIVALENT,
    EVAL,
    HOST,
    LEAK,
    OPTION,
    PLACEHOLDER,
    SHELL,
    SQL,
    STORED,
    WHOLE,
    Facts,
    combined_facts,
    common_facts,
)
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Condition,
    Container,
    Instance,
    Text,
    Union,
    Value,
    constant_of,
    options_of,
    taints_of,
)
from toolpen_lint.flow.state.frame import Frame
from toolpen_lint.flow.state.guards import PERMITTING
from toolpen_lint.project.scopes import last_name

Outcomes = tuple[Facts | None, Facts | None]

_HOST_NAMES = ("host", "hostname", "netloc")
_WORKING_FOLDER = "work(ing)?_?dir"
# The names of settings that turn a check on by being set.
_RESTRICTING = re.compile(
    r"(?i:allowed|allow_?list|white_?list|permitted|restrict|sandbox|workspace|confine|enforce"
    rf"|{_WORKING_FOLDER}|(^|_)(root|base)s?(_|$))|^[A-Z_]+_(DIRS?|PATHS?|HOSTS|DOMAINS)$"
)


def evaluate_test(frame: Frame, node: ast.expr) -> Outcomes:
    """Return the facts if a test is true, and if it is false. None is an impossible outcome."""
    if type(node) is ast.UnaryOp and type(node.op) is ast.Not:
        if_true, if_false = evaluate_test(frame, node.operand)
        return if_false, if_true
    if type(node) is ast.BoolOp:
        return _evaluate_chain(frame, node)
    is_none = _compares_with_none(node)
    value = frame.interpreter.evaluate(frame, node if is_none is None else vars(node)["left"])
    if_true, if_false = outcomes(value)
    if value.tainted and if_false is not None:
        if_false = combined_facts(if_false, _facts_if_empty(value, last_name(node)))
    if is_none is None:
        return if_true, if_false
    if if_true is None or if_false is None:  # It is `None`, `True` or `False`.
        return outcomes(frame.interpreter.evaluate(frame, node))
    return (if_false, if_true) if is_none else (if_true, if_false)


def _compares_with_none(node: ast.expr) -> bool | None:
    """Return True for `name is None`, False for `name is not None`, and None for any other."""
    if type(node) is not ast.Compare or type(node.left) not in (ast.Name, ast.Attribute):
        return None
    other = node.comparators[0]
    if type(other) is not ast.Constant or other.value is not None or len(node.ops) > 1:
        return None
    return type(node.ops[0]) in (ast.Is, ast.Eq)


def _facts_if_empty(value: Value, name: str) -> Facts:
    """Return that an argument which is empty or `None` is safe, as `if x: check(x)` relies on."""
    if type(value) not in (Text, Union):
        return NO_FACTS
    for option in options_of(value):
        if type(option) is Condition or (option.tainted and type(option) is not Text):
            return NO_FACTS
    forms = {taint.form for taint in taints_of(value)}
    if forms - {WHOLE, EQUIVALENT, STORED} and not (forms == {HOST} and name in _HOST_NAMES):
        return NO_FACTS
    return facts_about(value, ALL_SINKS | LEAK)


def _evaluate_chain(frame: Frame, node: ast.BoolOp) -> Outcomes:
    is_and = type(node.op) is ast.And
    before = frame.facts
    passed: Facts | None = NO_FACTS  # What holds if no operand ends the chain early.
    stops: list[Facts] = []
    unchecked_stops: list[Facts] = []
    for operand in node.values:
        if passed is None:
            break
        if_true, if_false = evaluate_test(frame, operand)
        onward, stop = (if_true, if_false) if is_and else (if_false, if_true)
        if stop is not None:
            # A check that is only made under a setting counts as made.
            is_off = outcome_when_off(frame, operand) is (not is_and)
            (unchecked_stops if is_off else stops).append(combined_facts(passed, stop))
        passed = None if onward is None else combined_facts(passed, onward)
        frame.assume(onward or NO_FACTS)
    frame.facts = before
    stops = stops or unchecked_stops
    stopped = reduce(common_facts, stops) if stops else None
    return (passed, stopped) if is_and else (stopped, passed)


def split_variable(iterable: ast.expr) -> str:
    """Return `name` for a loop over `name.split(".")`, and "" for most others."""
    match iterable:
        case ast.Call(ast.Attribute(ast.Name(name), "split"), [ast.Constant(separator)]):
            return name if separator in (".", ",", "/", ":") else ""
    return ""


def facts_about_whole(frame: Frame, part: Value, whole: str, facts: Facts) -> Facts:
    """Return the facts of such a loop, with what its check of every part shows of the whole."""
    checked = with_facts(part, facts)
    if not checked.tainted:
        return facts
    # Dots and slashes between safe parts can still make a path or a host.
    sinks = reduce(and_, (taint.safe for taint in taints_of(checked)), SHELL | SQL | EVAL | OPTION)
    return combined_facts(facts, facts_about(frame.variables.get(whole, UNKNOWN), sinks))


def outcome_when_off(frame: Frame, test: ast.expr) -> bool | None:
    """Return the outcome of a test that means that the operator has turned a check off, if any."""
    if type(test) is ast.UnaryOp and type(test.op) is ast.Not:
        inner = outcome_when_off(frame, test.operand)
        return None if inner is None else not inner
    if type(test) is ast.Compare:
        is_none = _compares_with_none(test)
        if is_none is None:
            return _outcome_with_wildcard(frame, test)
        inner = outcome_when_off(frame, test.left)
        return None if inner is None else inner != is_none
    if type(test) is ast.Name:
        outcome = _value_when_off(test.id)
        return None if outcome is None or _is_supplied(frame, test.id) else outcome
    if type(test) is not ast.Attribute or _value_when_off(test.attr) is None:
        return None
    # Nor is a check credited that a constructor leaves off by default.
    owner = frame.variables.get(last_name(test.value))
    if type(owner) is Instance and _is_left_unset(owner, test.attr):
        return None
    return _value_when_off(test.attr)


def _is_left_unset(owner: Instance, field: str) -> bool:
    if field in owner.fields:
        return NONE in options_of(owner.fields[field])
    if owner.of.node.name.endswith(("Settings", "Config")):  # The operator fills those in.
        return False
    default = getattr(owner.of.member(field), "value", None)
    return type(default) is ast.Constant and default.value is None


def _is_supplied(frame: Frame, name: str) -> bool:
    """Return whether the model chooses a variable, which is then no setting, whatever its name."""
    kinds = {taint.source.kind for taint in taints_of(frame.variables.get(name, UNKNOWN))}
    # A helper's parameter could be either, but a working folder is mostly the tool's argument.
    is_passed_on = PLACEHOLDER in kinds and re.search(_WORKING_FOLDER, name) is not None
    return name in frame.supplied or ARGUMENT in kinds or is_passed_on


@lru_cache(maxsize=4096)
def _value_when_off(name: str) -> bool | None:
    if PERMITTING.search(name):
        return True
    return False if _RESTRICTING.search(name) else None


def _outcome_with_wildcard(frame: Frame, test: ast.Compare) -> bool | None:
    """Return the outcome of `"*" in allowed` for an allow-list that admits anything."""
    operator = type(test.ops[0])
    if getattr(test.left, "value", None) != "*" or operator not in (ast.In, ast.NotIn):
        return None
    listed = frame.interpreter.evaluate(frame, test.comparators[0])
    # A list that is written with a star is open until someone changes the code.
    is_open = type(listed) is Container and "*" in map(constant_of, contents(listed))
    return None if listed.tainted or is_open else operator is ast.In
