"""Reading `value.name`."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import item, list_of, mapping
from toolpen_lint.flow.domain.operations import derived, union, unsettled
from toolpen_lint.flow.domain.sanitizers import safe_without
from toolpen_lint.flow.domain.taint import ALL_SINKS, HOST, LEAK, SCHEME
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Bound,
    Closure,
    Instance,
    Library,
    Namespace,
    Text,
    Union,
    Value,
    data_options,
    literal,
)
from toolpen_lint.flow.state.fields import field_set_elsewhere
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.flow.state.guards import PARENTS, address_property
from toolpen_lint.flow.state.names import (
    CONTEXT,
    is_opaque,
    library_value,
    value_of,
    with_stored_objects,
)
from toolpen_lint.project.scopes import Class, Function, Symbol, last_name

MAX_NAME_LENGTH = 160
_PROPERTIES = frozenset({"property", "cached_property", "computed_field"})
# What the parts of a path or an address are safe for.
_SAFE_PARTS = dict.fromkeys(("name", "stem", "suffix", "suffixes"), safe_without("/"))
_SAFE_PARTS["port"] = ALL_SINKS
RECORD = "record"  # A library's object whose attributes are the entries of a dictionary.


def attribute(frame: Frame, value: Value, name: str, node: ast.AST) -> Value:
    """Return an attribute of a value."""
    if type(value) is Library:
        if value.name == "builtins":
            return Library(name)
        if value.name == RECORD and value.address:
            return item(value.address, name)
        if value.name in ("os", "os.path"):
            return library_value(f"{value.name}.{name}")
        if value.name == CONTEXT:
            return value.address if value.address and name in ("deps", "context") else UNKNOWN
        return Library(f"{value.name}.{name}"[:MAX_NAME_LENGTH], value.address, value.traits)
    if type(value) is Text:
        return _of_text(value, name)
    if type(value) is Instance:
        return _of_instance(frame, value, name, node)
    if type(value) is Namespace:
        symbol = value.scope.member(name)
        return UNKNOWN if symbol is None else bind(frame, symbol, value, node, name)
    if type(value) is Union:
        return union([attribute(frame, option, name, node) for option in data_options(value)])
    if type(value) is Closure and name in ("fn", "func", "__wrapped__"):
        return value
    return derived(value)


def _of_text(text: Text, name: str) -> Value:
    if text is UNKNOWN:
        return text
    if name == "parent":
        return literal(text.constant.rpartition("/")[0] or ".") if text.constant else text
    if name == "parents":
        return Library(PARENTS, text) if text.tainted else list_of(derived(text))
    if name in ("hostname", "netloc", "host", "raw_host"):
        return derived(text, LEAK, HOST)
    if name == "scheme":
        return derived(text, LEAK, SCHEME)
    if name == "value" and text.constant is not None:  # A member of an enum stands for its value.
        return text
    return address_property(text, name) or derived(text, _SAFE_PARTS.get(name, 0))


def _of_instance(frame: Frame, instance: Instance, name: str, node: ast.AST) -> Value:
    value = instance.fields.get(name)
    if value is None:
        if name == "__dict__":
            return mapping(dict(instance.fields.items()))
        symbol = instance.of.member(name)
        if name == "__class__":
            return Namespace(instance.of)
        value = inherited(instance, name)
        if symbol is not None:
            value = bind(frame, symbol, instance, node, name)
        if isinstance(symbol, Function):
            return value
    if is_opaque(value) or (type(value) is Library and name not in instance.fields):
        elsewhere = field_set_elsewhere(frame, instance.of, name)
        if elsewhere is not None:
            value = union((NONE, elsewhere)) if value is NONE else elsewhere
    value = with_stored_objects(frame, value, instance.of, f"self.{name}")
    return unsettled(value)  # Code that was not followed may set the field.


def inherited(instance: Instance, name: str) -> Value:
    """Return what an object inherits from a library's client, as `get` from `requests.Session`."""
    for base in instance.of.lineage:
        if not isinstance(base, Class) and base.qualified.endswith(("Session", "Client")):
            return Library(f"{base.qualified}().{name}", instance.fields.get("base_url", UNKNOWN))
    return UNKNOWN


def bind(
    frame: Frame, symbol: Symbol, owner: Instance | Namespace, node: ast.AST, name: str
) -> Value:
    """Return a member of a class or module as seen through `owner`, which binds a method."""
    value = value_of(frame, symbol, node, name)
    if not isinstance(symbol, Function) or symbol.owner is None:
        return value
    decorators = [last_name(decorator) for decorator in symbol.node.decorator_list]
    if "classmethod" in decorators:
        return Bound(value, {0: Namespace(owner.of) if isinstance(owner, Instance) else owner})
    if "staticmethod" in decorators or isinstance(owner, Namespace):
        return value
    if "setter" in decorators:  # The last definition of a property is often its setter.
        getter = symbol.owner.children.get(symbol.owner.bindings[symbol.node.name][0].node, symbol)
        value, decorators = value_of(frame, getter, node, name), ["property"]
    if _PROPERTIES.isdisjoint(decorators):
        return Bound(value, {0: owner})
    return frame.interpreter.call(value, Call(frame, node, {0: owner}))
