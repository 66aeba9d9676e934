"""Passing values through the validators of pydantic, which may check or change them."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.facts import with_facts
from toolpen_lint.flow.domain.sanitizers import safe_if_matching
from toolpen_lint.flow.domain.values import Instance, Namespace, Value
from toolpen_lint.flow.state.attributes import attribute
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.project.constants import constant
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, Scope, last_name
from toolpen_lint.tools.parameters import Parameter

AFTER_INIT = ("__post_init__", "model_post_init")


def safe_by_pattern(pattern: object) -> int:
    """Return the kinds of sink that a schema's pattern makes safe, as far as it is anchored."""
    if isinstance(pattern, str) and pattern.startswith("^") and pattern.endswith("$"):
        return safe_if_matching(pattern)
    return 0


def safe_by_field(parameter: Parameter) -> int:
    """Return the kinds of sink that the pattern of a parameter's `Field` makes safe."""
    pattern = parameter.field_option("pattern")
    return safe_by_pattern(constant(*pattern)) if pattern else 0


def run_field_validators(
    frame: Frame, value: Value, parameter: Parameter, model: Class | None
) -> Value:
    """Return a parameter, or a field of `model`, as its validators leave it."""
    for node, scope in parameter.type.metadata:
        is_validator = last_name(node) in ("AfterValidator", "BeforeValidator")
        if is_validator and isinstance(node, ast.Call) and node.args:
            outside = _beside(frame, scope, scope)
            check = frame.interpreter.evaluate(outside, node.args[0])
            value = frame.interpreter.call(check, Call(outside, node, {0: value}))
    methods = _field_validators(model, parameter.name) if model else []
    for method in methods:
        outside = _beside(frame, method.parent, method.module)
        owner = Namespace(method.parent)
        given = [value] if method.is_decorated("classmethod", "staticmethod") else [owner, value]
        check = attribute(outside, owner, method.node.name, method.node)
        value = frame.interpreter.call(check, Call(outside, method.node, dict(enumerate(given))))
    return value


def run_model_validators(frame: Frame, made: Instance) -> Value:
    """Return an object as safe as the validators that see all of it make it."""
    outside = _beside(frame, made.of, made.of.module)
    for method in _methods(made.of):
        name = method.node.name
        if name in AFTER_INIT or method.is_decorated("model_validator"):
            check = attribute(outside, made, name, method.node)
            frame.interpreter.call(check, Call(outside, method.node, {}))
    return with_facts(made, outside.facts)


def _beside(frame: Frame, scope: Scope, outer: Scope) -> Frame:
    """Return a frame for code that a library runs on behalf of this one."""
    outside = Frame(frame.interpreter, scope, outer, frame.summary, {})
    outside.is_tool = frame.is_tool
    return outside


@memoized
def _methods(model: Class) -> list[Function]:
    return [method for base in reversed(model.project_lineage) for method in base.functions()]


@memoized
def _field_validators(model: Class, field: str) -> list[Function]:
    return [
        method
        for method in _methods(model)
        for decorator in method.node.decorator_list
        if isinstance(decorator, ast.Call)
        if last_name(decorator) in ("field_validator", "validator")
        if any(getattr(name, "value", None) in (field, "*") for name in decorator.args)
    ]
