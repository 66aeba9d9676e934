"""Summing up a function from the ways in which it returned."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import reduce
from typing import Any

from toolpen_lint.flow.domain.containers import item, list_of
from toolpen_lint.flow.domain.effects import Kind, Summary
from toolpen_lint.flow.domain.facts import condition_of_returns, with_facts
from toolpen_lint.flow.domain.operations import union, widened
from toolpen_lint.flow.domain.taint import Facts, combined_facts, common_facts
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
from toolpen_lint.flow.state.frame import Frame, State
from toolpen_lint.flow.state.names import or_declared
from toolpen_lint.project.scopes import last_name


def summarize(frame: Frame, node: ast.AST, passed: dict[str, Value]) -> None:
    """Fill in a function's summary from the ways in which it returned."""
    summary, returns = frame.summary, _with_checks_on(frame)
    if frame.yields:
        is_manager = any(
            last_name(d).endswith("contextmanager") for d in getattr(node, "decorator_list", ())
        )
        summary.result = union(frame.yields) if is_manager else list_of(union(frame.yields))
    elif returns:
        summary.result = _result([(value, state.facts) for value, state in returns])
        summary.result = or_declared(summary.result, getattr(node, "returns", None), frame.outer)
        if not passed and _is_opt_out(summary):
            summary.result = FALSE
    elif not frame.receiver and not summary.is_partial and not summary.awaited:
        # A method that only raises is there to be overridden, but a function never returns.
        summary.result = NEVER
    if returns:
        summary.facts = returns[0][1].facts
        for _, state in returns[1:]:
            summary.facts = common_facts(summary.facts, state.facts)
    for name in sorted(frame.changed - frame.rebound):
        options = options_of(passed.get(name, NONE))
        if any(type(option) in (Instance, Container, Library) for option in options):
            summary.changed[name] = union(
                [state.variables.get(name, passed[name]) for _, state in returns]
            )


def _with_checks_on(frame: Frame) -> list[tuple[Value, State]]:
    """Return a function's returns as if no operator had turned its check off."""
    unchecked = frame.unchecked_returns
    checked = [each for index, each in enumerate(frame.returns) if index not in unchecked]
    if not unchecked or not checked:
        return frame.returns
    facts = reduce(common_facts, (state.facts for _, state in checked))
    implied = condition_of_returns([(value, state.facts) for value, state in checked])
    for index in sorted(unchecked):
        value, state = frame.returns[index]
        holding = combined_facts(state.facts, facts)
        if implied is not None:
            verdict = value.entries.get(0, value) if type(value) is Container else value
            side = implied.if_false if verdict in (NONE, FALSE) else implied.if_true
            holding = combined_facts(holding, side)
        if type(value) is Container and value.entries.get(0) is TRUE:  # As in `return True, ""`.
            passing = (each.facts for row, each in checked if item(row, 0) is TRUE)
            holding = combined_facts(holding, next(passing, {}))
        checked.append((with_facts(value, holding), State(state.variables, holding)))
    return checked


def _result(returns: list[tuple[Value, Facts]]) -> Value:
    if len(returns) == 1:
        return returns[0][0]
    values = [value for value, _ in returns]
    if not any(facts or type(value) in (Condition, Union, Container) for value, facts in returns):
        return union(values)
    joined = _joined_rows(returns)
    if joined is not None:
        return joined
    options = [
        each for value in values for each in options_of(value) if type(each) is not Condition
    ]
    found = condition_of_returns(returns)
    return union([*options, found] if found else options)


def _joined_rows(returns: list[tuple[Value, Facts]]) -> Value | None:
    """Join results of one shape place by place, as those of `return ok, reason`."""
    first = returns[0][0]
    rows: list[Mapping[Any, Value]] = []
    for value, _ in returns:
        if type(value) is Container and type(first) is Container and not value.rest:
            if bool(value.keys) != bool(first.keys):
                return None
            rows.append(value.entries)
        elif type(value) is Instance and type(first) is Instance and value.of is first.of:
            rows.append(value.fields)
        else:
            return None
    columns = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        cells = zip(rows, returns, strict=True)
        columns[key] = _result([(row[key], facts) for row, (_, facts) in cells if key in row])
    if type(first) is Instance:
        return widened(Instance(first.of, columns))
    return widened(Container(columns, None, getattr(first, "keys", None)))


def _is_opt_out(summary: Summary) -> bool:
    """Return whether a function only says if an operator has turned a check off."""
    read = (effect.value for effect in summary.effects.values() if effect.kind == Kind.ENVIRONMENT)
    names = (constant_of(name) or "" for name in read)
    is_flag = set(options_of(summary.result)) == {TRUE, FALSE}
    return is_flag and any("UNSAFE" in name or "INSECURE" in name for name in names)
