"""The value of a field that is set out of sight, in a method that the tool does not call."""

from __future__ import annotations

import ast
import re
from functools import partial

from toolpen_lint.flow.domain.operations import union
from toolpen_lint.flow.domain.values import Instance, Value
from toolpen_lint.flow.state.frame import Frame
from toolpen_lint.flow.state.names import declared, is_opaque, or_declared
from toolpen_lint.project.bindings import statements
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, Variable, last_name

_ASSIGNED_FIELD = re.compile(r"self\.(\w+) *(?::[^=\n]*)?=(?!=)")
_MAX_ASSIGNMENTS = 4


def field_set_elsewhere(frame: Frame, cls: Class, name: str) -> Value | None:
    """Return what any method of a class assigns to a field, or what its annotation names."""
    symbol = cls.member(name)
    annotated = declared(symbol.annotation, symbol.scope) if type(symbol) is Variable else None
    methods = _methods_assigning(cls).get(name)
    if not methods:
        return annotated
    summary, is_new = frame.interpreter.summary_for(cls, ("field", name))
    if is_new:
        values: list[Value] = []
        for method in methods[:_MAX_ASSIGNMENTS]:
            # What such a method does is the tool's doing only if the tool calls it.
            aside = Frame(frame.interpreter, method, method, summary, {})
            aside.variables["self"] = Instance(cls, {})
            frame.interpreter.guarded(aside, method.node, partial(_assigned, aside, name, values))
        summary.result = union(values)
    return annotated if is_opaque(summary.result) else summary.result


@memoized
def _methods_assigning(cls: Class) -> dict[str, list[Function]]:
    found: dict[str, list[Function]] = {}
    for base in cls.project_lineage:
        for method in base.functions():
            for name in _fields_assigned(method):
                found.setdefault(name, []).append(method)
    return found


@memoized
def _fields_assigned(method: Function) -> set[str]:
    return set(_ASSIGNED_FIELD.findall(method.text))


def _assigned(frame: Frame, name: str, values: list[Value]) -> None:
    for node in statements(frame.scope.node.body):
        if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
            continue
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        is_field = isinstance(target, ast.Attribute) and last_name(target.value) == "self"
        if is_field and last_name(target) == name:
            value = frame.interpreter.evaluate(frame, node.value)
            values.append(or_declared(value, getattr(node, "annotation", None), frame.scope))
