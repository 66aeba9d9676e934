"""Making objects of the project's classes, and calling methods."""

from __future__ import annotations

import ast
from functools import reduce

from toolpen_lint.flow.domain.containers import mapping
from toolpen_lint.flow.domain.facts import with_facts
from toolpen_lint.flow.domain.operations import sanitized, union, widened
from toolpen_lint.flow.domain.taint import combined_facts
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Bound,
    Closure,
    Condition,
    Container,
    Instance,
    Library,
    Namespace,
    Text,
    Union,
    Value,
    data_options,
    options_of,
)
from toolpen_lint.flow.interpreter.receivers import implementations, is_abstract, possible_classes
from toolpen_lint.flow.interpreter.validators import AFTER_INIT, run_field_validators, safe_by_field
from toolpen_lint.flow.library.databases import connection_method
from toolpen_lint.flow.library.methods import container_method, text_method
from toolpen_lint.flow.library.network import client_method
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.flow.state.attributes import attribute, bind
from toolpen_lint.flow.state.environment import settings_of
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.flow.state.variables import change
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, last_name
from toolpen_lint.tools.parameters import Parameter, model_fields

_VALIDATORS = frozenset({"model_validator", "field_validator", "validator", "root_validator"})
# A library calls the methods of a subclass of one of these, as `HTMLParser` calls `handle_data`.
_CALLING_BASES = (
    *expand("Parser Visitor Transformer Handler Thread Adapter Auth{,Base} Transport {En,De}coder"),
    *expand("Converter Renderer Formatter Filter Listener"),
)
# Python itself calls these, wherever the object goes.
_PROTOCOLS = frozenset(
    expand("__{iter,aiter,next,anext,getitem,getattr,missing,contains,len,str}__")
)
_FRAMEWORK_CALLS = frozenset({"invoke", "ainvoke", "run", "arun", "forward", "fn", "func"})
_PARSERS = frozenset(expand("model_validate{,_json} parse_{obj,raw}"))  # Those of pydantic.
_NO_FREE_TEXT = frozenset({"int", "float", "bool", "literal", "enum", "none"})
_SCRATCH = "<object>"


def call_method(receiver: Value, name: str, call: Call, written: ast.expr | None) -> Value:
    """Return the result of `receiver.name(...)`.

    `written` is the receiver's expression, for a method that changes it.
    """
    frame = call.frame
    if _is_unknown_object(receiver) and any(value.tainted for value in call.arguments.values()):
        guessed = [Instance(cls, {}) for cls in possible_classes(name, call)]
        if guessed:
            return union([call_method(instance, name, call, None) for instance in guessed])
    if type(receiver) is Instance and is_abstract(receiver.of, name):
        concrete = [Instance(cls, receiver.fields) for cls in implementations(receiver.of, name)]
        if concrete:
            return union([call_method(instance, name, call, None) for instance in concrete])
    if type(receiver) is Text:
        return text_method(receiver, name, call, written)
    if type(receiver) is Container:
        return container_method(receiver, name, call, written)
    if type(receiver) is Union:
        options = data_options(receiver)
        if any(type(option) is not Text for option in options):
            options = [option for option in options if option is not UNKNOWN]
        results = [call_method(option, name, call, written) for option in options]
        return _any_result(results)
    if type(receiver) is Library:
        connection_method(receiver, name, call, written)
        client_method(receiver, name, call, written)
    if type(receiver) is Closure and name in _FRAMEWORK_CALLS:
        # One tool calls another through its framework.
        given = call.first
        is_packed = type(given) is Container and given.keys and len(call.arguments) == 1
        if is_packed and type(given) is Container:
            return call.invoke(receiver, given.entries)
        return call.invoke(receiver, call.arguments)
    method = attribute(frame, receiver, name, call.node)
    if type(receiver) is Instance:
        if type(method) is Bound and method.arguments.get(0) is receiver:
            return frame.interpreter.call(
                method.callee, call.preceded_by(method.arguments, written)
            )
        if method is UNKNOWN and name in ("model_dump", "dict", "_asdict"):
            return mapping(dict(receiver.fields.items()))
        if method is UNKNOWN and name == "_verify_json_format_args":  # Qwen-Agent's JSON parser.
            return call.first
    elif type(receiver) is Namespace and method is UNKNOWN and name in _PARSERS:
        given = call.first
        if any(type(option) is Instance for option in options_of(given)):
            return given
        fields = given.entries if type(given) is Container else {}
        return call.invoke(receiver, fields, {"**": given})
    return frame.interpreter.call(method, call)


def _any_result(results: list[Value]) -> Value:
    """Join the results of one call on each thing that an object may be."""
    tests = [result for result in results if type(result) is Condition]
    if len(tests) < 2:
        return union(results)
    # Whichever it was, that one was tested.
    if_true = reduce(combined_facts, (test.if_true for test in tests))
    return Condition(if_true, reduce(combined_facts, (test.if_false for test in tests)))


def _is_unknown_object(value: Value) -> bool:
    if type(value) is Library:
        # A framework only keeps such an object for the project.
        return "lifespan_context" in value.name or ".state." in value.name
    return value is UNKNOWN


def call_super(name: str, call: Call) -> Value:
    """Return the result of `super().name(...)`."""
    frame = call.frame
    receiver, defining = frame.variables.get(frame.receiver), getattr(frame.scope, "owner", None)
    if not isinstance(receiver, Instance) or defining not in receiver.of.lineage:
        return UNKNOWN
    written = ast.Name(frame.receiver)
    for base in receiver.of.lineage[receiver.of.lineage.index(defining) + 1 :]:
        if isinstance(base, Class) and (symbol := base.own(name)):
            method = bind(frame, symbol, receiver, call.node, name)
            if type(method) is Bound:
                return frame.interpreter.call(
                    method.callee, call.preceded_by(method.arguments, written)
                )
            return frame.interpreter.call(method, call)
    if name == "__init__":  # A library's base, such as pydantic's, keeps its keywords as fields.
        fields = {key: value for key, value in call.arguments.items() if isinstance(key, str)}
        change(frame, written, widened(Instance(receiver.of, receiver.fields | fields)))
    return UNKNOWN


def construct(cls: Class, call: Call, then: tuple[str, ...] = ()) -> Value:
    """Make an object as calling its class would, then run those methods of `then` that it has."""
    frame, written = call.frame, ast.Name(_SCRATCH)
    bases = [base.qualified for base in cls.lineage if not isinstance(base, Class)]
    if any(base.endswith("Enum") for base in bases):
        return UNKNOWN  # Only one of the members can come of it.
    outer = frame.variables.get(_SCRATCH)
    if isinstance(cls.member("__init__"), Function):
        frame.variables[_SCRATCH] = Instance(cls, {})
        call_method(frame.variables[_SCRATCH], "__init__", call, written)
    else:
        if any(base.endswith(".BaseSettings") for base in bases):
            call = call.preceded_by(settings_of(cls, call))
        frame.variables[_SCRATCH] = _from_fields(cls, call)
    for name in (*AFTER_INIT, *_hooks(cls), *then):
        if isinstance(cls.member(name), Function):
            call_method(frame.variables[_SCRATCH], name, Call(frame, call.node, {}), written)
    made = frame.variables.pop(_SCRATCH)
    if outer is not None:
        frame.variables[_SCRATCH] = outer
    return with_facts(made, frame.facts)


def _from_fields(cls: Class, call: Call) -> Value:
    """Make an object of a dataclass, a pydantic model or their like."""
    if not call.arguments and not call.unplaced:
        return Instance(cls, {})
    declared = {field.name: field for field in model_fields(cls)}
    fields = dict(zip(declared, call.positional, strict=False))
    fields.update((key, value) for key, value in call.arguments.items() if isinstance(key, str))
    others = call.unplaced.get("**", UNKNOWN)
    if others.tainted:
        fields = dict.fromkeys(declared, others) | fields
    if any(base.qualified.endswith("BaseModel") for base in cls.lineage):
        for name, field in declared.items():
            if name in fields:
                fields[name] = _parsed(call.frame, fields[name], field, cls)
    return widened(Instance(cls, fields))


def _parsed(frame: Frame, value: Value, field: Parameter, model: Class) -> Value:
    """Return what pydantic makes of the value for a field."""
    if all(member.kind in _NO_FREE_TEXT for member in field.type.members):
        return UNKNOWN
    if not value.tainted:
        return value
    given = sanitized(value, safe_by_field(field))
    result = run_field_validators(frame, given, field, model)
    return given if result is UNKNOWN else result  # A validator that could not be followed.


@memoized
def _hooks(cls: Class) -> list[str]:
    """Return the methods that others call: validators, a parser's handlers, or `__iter__`."""
    libraries = (base for base in cls.lineage if not isinstance(base, Class))
    is_called = any(base.qualified.endswith(_CALLING_BASES) for base in libraries)
    return [
        node.name
        for base in cls.project_lineage
        for node in base.node.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name != "__init__"
        if is_called
        or node.name in _PROTOCOLS
        or not _VALIDATORS.isdisjoint(map(last_name, node.decorator_list))
    ]


def enter(frame: Frame, manager: Value, node: ast.expr) -> Value:
    """Return what `with manager as name` binds."""
    if type(manager) is not Instance:
        return manager
    result: Value = manager
    for name in ("__enter__", "__aenter__", "__exit__", "__aexit__"):
        if isinstance(manager.of.member(name), Function):
            value = call_method(manager, name, Call(frame, node, {}), None)
            result = value if name.endswith("enter__") else result
    return result
