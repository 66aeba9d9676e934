"""Passing what a model supplies through the pydantic validators that stand before the tool."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.values import Namespace, Value
from toolpen_lint.flow.state.attributes import attribute
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.project.scopes import Class, Function, last_name
from toolpen_lint.tools.parameters import Parameter


def validated(frame: Frame, value: Value, parameter: Parameter, model: Class | None) -> Value:
    """Return a parameter, or a field of `model`, as its validators leave it."""
    for node, scope in parameter.type.metadata:
        is_validator = last_name(node) in ("AfterValidator", "BeforeValidator")
        if is_validator and isinstance(node, ast.Call) and node.args:
            outside = Frame(frame.interpreter, scope, scope, frame.summary, {})
            outside.is_tool = True
            check = frame.interpreter.evaluate(outside, node.args[0])
            value = frame.interpreter.call(check, Call(outside, node, {0: value}))
    methods = _field_validators(model, parameter.name) if model else []
    for method in methods:
        outside = Frame(frame.interpreter, method.parent, method.module, frame.summary, {})
        outside.is_tool = True
        owner = Namespace(method.parent)
        given = [value] if method.is_decorated("classmethod", "staticmethod") else [owner, value]
        check = attribute(outside, owner, method.node.name, method.node)
        value = frame.interpreter.call(check, Call(outside, method.node, dict(enumerate(given))))
    return value


def _field_validators(model: Class, field: str) -> list[Function]:
    return [
        method
        for base in reversed(model.lineage)
        if isinstance(base, Class)
        for method in base.children.values()
        for decorator in method.node.decorator_list
        if isinstance(method, Function) and isinstance(decorator, ast.Call)
        if last_name(decorator) in ("field_validator", "validator")
        if any(getattr(name, "value", None) in (field, "*") for name in decorator.args)
    ]
