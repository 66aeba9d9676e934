"""Facts: what the guards on the way to some point have established."""

from __future__ import annotations

from toolpen_lint.flow.domain.taint import (
    EQUIVALENT,
    HOST,
    OPTION,
    PATH,
    SCHEME,
    STORED,
    SYNTAX,
    URL,
    Facts,
    Taint,
    combined_facts,
    common_facts,
)
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    NOT_YET,
    TRUE,
    Condition,
    Container,
    Text,
    Union,
    Value,
    options_of,
    taints_of,
)

NO_FACTS: Facts = {}
UNDECIDED = Union((TRUE, FALSE))


def facts_about(value: Value, sinks: int, *, of_sources: bool = False) -> Facts:
    """Return the fact that a value is safe for some kinds of sink.

    A test of an argument clears all that is derived from it. A test of something derived, such as a
    file's extension, clears only that thing, unless `of_sources` says that it speaks for the whole,
    as a test of where a path leads does.
    """
    facts: Facts = {}
    if not sinks or not value.tainted:
        return facts
    is_alone = all(
        type(option) is not Text or len(option.parts) == 1 for option in options_of(value)
    )
    for taint in taints_of(value):
        if of_sources or (is_alone and (taint.form <= EQUIVALENT or taint.form == SYNTAX)):
            facts[taint.source] = sinks
        elif taint.form == HOST and sinks & URL:
            facts[taint.source] = URL
        elif taint.form == SCHEME:
            facts[taint.source] = PATH | OPTION
        elif taint.form <= STORED and taint.trace:
            facts[taint.source, taint.form, taint.trace] = sinks
    return facts


def with_facts(value: Value, facts: Facts) -> Value:
    """Return a value with its taints made as safe as the facts allow."""

    if not facts or not value.tainted:
        return value
    if type(value) is not Text:
        return value.rebuild(lambda inner: with_facts(inner, facts))
    parts = value.parts
    for index, taint in enumerate(value.parts):
        if type(taint) is Taint:
            source, safe, form, trace = taint
            sinks = facts.get(source, 0) | (
                facts.get((source, form, trace), 0) if form <= STORED else 0
            )
            if sinks & ~safe:
                parts = (
                    *parts[:index],
                    Taint(source, safe | sinks, form, trace),
                    *parts[index + 1 :],
                )
    return value if parts is value.parts else Text(parts, value.resolved)


def condition(if_true: Facts, if_false: Facts) -> Value:
    """Return the outcome of a test."""
    return Condition(if_true, if_false) if if_true or if_false else UNDECIDED


def outcomes(value: Value) -> tuple[Facts | None, Facts | None]:
    """Return the facts if a value is true, and if it is false. None is an impossible outcome."""
    if value is TRUE:
        return NO_FACTS, None
    if value is FALSE or value is NONE:
        return None, NO_FACTS
    if type(value) is Condition:
        return value.if_true, value.if_false
    if type(value) is Union and value.tainted:
        found = [option for option in value.options if type(option) is Condition]
        if found:
            if_true, if_false = found[0].if_true, found[0].if_false
            for other in found[1:]:
                if_true, if_false = (
                    common_facts(if_true, other.if_true),
                    common_facts(if_false, other.if_false),
                )
            return if_true, if_false
    return NO_FACTS, NO_FACTS


def negated(value: Value) -> Value:
    """Return `not value`."""
    if_true, if_false = outcomes(value)
    if if_true is None or if_false is None:
        return TRUE if if_true is None else FALSE
    return condition(if_false, if_true)


def condition_of_returns(returns: list[tuple[Value, Facts]]) -> Condition | None:
    """Return what a result implies, as that of `is_safe(path)` or `problem_with(path)` does."""
    sides: list[Facts | None] = [None, None]
    for value, facts in returns:
        found = outcomes(value)
        is_empty = type(value) is Container and not value.entries and value.rest is None
        if is_empty or value in NOT_YET.values():
            found = None, NO_FACTS
        elif type(value) is Text:
            found = (None, NO_FACTS) if value.constant == "" else (NO_FACTS, None)
        elif type(value) not in (Condition, Union) and found[0] is not None:
            found = NO_FACTS, None
        for index, extra in enumerate(found):
            if extra is not None:
                side = sides[index]
                holding = combined_facts(facts, extra)
                sides[index] = holding if side is None else common_facts(side, holding)
    return Condition(sides[0] or NO_FACTS, sides[1] or NO_FACTS) if sides[0] or sides[1] else None
