"""Storing values: in variables, in the fields of objects and in containers."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import element_of, item, list_of, mapping, with_item
from toolpen_lint.flow.domain.operations import derived, map_taints, union, widened
from toolpen_lint.flow.domain.taint import DERIVED, STORED, Taint, extend_trace
from toolpen_lint.flow.domain.values import (
    Container,
    Instance,
    Library,
    Text,
    Value,
    constant_of,
    options_of,
)
from toolpen_lint.flow.state.clients import configured
from toolpen_lint.flow.state.frame import Frame


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    """Carry out `target = value`."""
    if type(target) is ast.Name:
        if value.tainted:
            value = _with_trace_step(frame, target, target.id, value)
        frame.variables[target.id] = value
        frame.rebound.add(target.id)
    elif isinstance(target, ast.Tuple | ast.List):
        is_placed = not any(type(element) is ast.Starred for element in target.elts)
        for index, element in enumerate(target.elts):
            if type(element) is ast.Starred:
                assign(frame, element.value, list_of(element_of(value)))
            else:
                assign(frame, element, item(value, index) if is_placed else element_of(value))
    elif type(target) is ast.Attribute:
        change(frame, target, _with_trace_step(frame, target, target.attr, value))
    else:
        change(frame, target, value)


def change(frame: Frame, place: ast.expr, value: Value) -> None:
    """Put a changed object back where it was read from. Its aliases do not see the change."""
    if type(place) is ast.Name:
        frame.variables[place.id] = value
        frame.changed.add(place.id)
    elif type(place) is ast.Attribute:
        owner = frame.interpreter.evaluate(frame, place.value)
        if any(type(option) is Instance for option in options_of(owner)):
            change(
                frame,
                place.value,
                union(with_field(option, place.attr, value) for option in options_of(owner)),
            )
        else:
            _configure(frame, place, value)
    elif type(place) is ast.Subscript:
        owner, key = (
            frame.interpreter.evaluate(frame, node) for node in (place.value, place.slice)
        )
        if any(type(option) is Container for option in options_of(owner)):
            options = options_of(owner)
            change(
                frame,
                place.value,
                union(with_item(o, key, value) if type(o) is Container else o for o in options),
            )
        elif type(owner) is Library and type(place.value) is ast.Attribute:
            _configure(frame, place.value, mapping({constant_of(key) or "": value}))
        elif type(owner) is Text and owner.tainted and getattr(place.slice, "value", None) == 0:
            change(frame, place.value, Container({0: value}, derived(owner)))
        elif type(owner) is Text and value.tainted and constant_of(owner) is None:
            change(
                frame,
                place.value,
                with_item(Container({}, derived(owner), derived(owner)), key, value),
            )


def _configure(frame: Frame, setting: ast.Attribute, value: Value) -> None:
    """Carry out `client.setting = value` on a library's client."""
    for client in options_of(frame.interpreter.evaluate(frame, setting.value)):
        if type(client) is Library and client.name.endswith("()"):
            changed = configured(frame, setting, client, setting.attr, value)
            if changed is not client:
                change(frame, setting.value, changed)


def with_field(owner: Value, name: str, value: Value) -> Value:
    """Return an object with one field set."""
    if type(owner) is not Instance:
        return owner
    return widened(Instance(owner.of, {**owner.fields, name: value}))


def _with_trace_step(frame: Frame, node: ast.AST, name: str, value: Value) -> Value:
    """Add an assignment to the trace of each taint in a text."""
    if not value.tainted or value.weight > 5 or (type(value) is Container and value.entries):
        return value
    step = (frame.step(node, "assigned to", name),)

    def note(taint: Taint) -> Taint:
        if taint.form == STORED and type(value) is Text and len(value.parts) == 1:
            return taint  # Another name for one thing, so that a test of it holds under both.
        return Taint(
            taint.source,
            taint.safe,
            STORED if taint.form == DERIVED else taint.form,
            extend_trace(taint.trace, step),
        )

    return map_taints(value, note)
