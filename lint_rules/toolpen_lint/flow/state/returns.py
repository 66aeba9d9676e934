"""Summing up a function from the ways in which it returned."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import list_of, sequence
from toolpen_lint.flow.domain.effects import Kind, Summary
from toolpen_lint.flow.domain.facts import condition_of_returns
from toolpen_lint.flow.domain.operations import union
from toolpen_lint.flow.domain.taint import Facts, common_facts
from toolpen_lint.flow.domain.values import (
    FALSE,
    NEVER,
    NONE,
    TRUE,
    Condition,
    Container,
    Instance,
    Library,
    Union,
    Value,
    constant_of,
    options_of,
)
from toolpen_lint.flow.state.environment import is_opt_out
from toolpen_lint.flow.state.frame import Frame
from toolpen_lint.project.scopes import last_name


def summarize(frame: Frame, node: ast.AST, passed: dict[str, Value]) -> None:
    """Fill in a function's summary from the ways in which it returned."""
    summary, returns = frame.summary, frame.returns
    if frame.yields:
        is_manager = any(
            last_name(d).endswith("contextmanager") for d in getattr(node, "decorator_list", ())
        )
        summary.result = union(frame.yields) if is_manager else list_of(union(frame.yields))
    elif returns:
        summary.result = _result([(value, state.facts) for value, state in returns])
        if not passed and _is_opt_out(summary):
            summary.result = FALSE
    elif not frame.receiver and not summary.is_partial:
        # A method that only raises is there to be overridden, but a function never returns.
        summary.result = NEVER
    if returns:
        summary.facts = returns[0][1].facts
        for _, state in returns[1:]:
            summary.facts = common_facts(summary.facts, state.facts)
    for name in sorted(frame.changed - frame.rebound):
        if any(
            type(option) in (Instance, Container, Library)
            for option in options_of(passed.get(name, NONE))
        ):
            summary.changed[name] = union(
                [state.variables.get(name, passed[name]) for _, state in returns]
            )


def _result(returns: list[tuple[Value, Facts]]) -> Value:
    if len(returns) == 1:
        return returns[0][0]
    if not any(facts or type(value) in (Condition, Union, Container) for value, facts in returns):
        return union([value for value, _ in returns])
    rows = [
        (value, facts)
        for value, facts in returns
        if type(value) is Container and not value.keys and not value.rest
    ]
    if len(rows) == len(returns) and len({tuple(row.entries) for row, _ in rows}) == 1:
        # As in `return ok, message`.
        return sequence(
            [
                _result([(row.entries[key], facts) for row, facts in rows])
                for key in rows[0][0].entries
            ]
        )
    options = [
        option
        for value, _ in returns
        for option in options_of(value)
        if type(option) is not Condition
    ]
    found = condition_of_returns(returns)
    return union([*options, found] if found else options)


def _is_opt_out(summary: Summary) -> bool:
    """Return whether a function only says if an operator has turned a check off."""
    read = (effect.value for effect in summary.effects.values() if effect.kind == Kind.ENVIRONMENT)
    return set(options_of(summary.result)) == {TRUE, FALSE} and any(
        is_opt_out(constant_of(name) or "") for name in read
    )
