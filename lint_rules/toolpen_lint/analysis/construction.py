"""The arguments that a tool's object is made with."""

from __future__ import annotations

from toolpen_lint.flow.domain.effects import Summary
from toolpen_lint.flow.domain.operations import union_optional
from toolpen_lint.flow.domain.values import UNKNOWN, Singleton, Text, Value, literal, options_of
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.project.scopes import Class, Function
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import signature

_MAX_MODULES = 5


def construction(frame: Frame, tool: ToolDefinition, cls: Class) -> Call:
    """Return the call that makes a tool's object: with a pack's own arguments, or with any."""
    pack = tool.module.view.pack
    if pack is None or not tool.is_class:
        return Call(frame, tool.definition.node, _objects_given(frame, cls), {"**": UNKNOWN})
    given = pack.arguments.get(tool.name) or pack.arguments.get(cls.node.name, {})
    arguments: Arguments = {
        name: literal(value) if isinstance(value, str) else UNKNOWN for name, value in given.items()
    }
    return Call(frame, tool.definition.node, arguments)


def _objects_given(frame: Frame, cls: Class) -> Arguments:
    """Return the objects that the project hands to a class's constructor, by parameter."""
    initialiser = cls.member("__init__")
    if not isinstance(initialiser, Function):
        return {}
    parameters = [each for each in signature(initialiser) if not each.is_variadic]
    if all(each.type.kind in ("str", "int", "float", "bool") for each in parameters):
        return {}
    view, name = cls.module.view, cls.node.name
    paths = [path for path in view.find("import", importing=[name]) if not view.is_test(path)]
    found: Arguments = {}
    for module in dict.fromkeys([cls.module, *map(view.load, paths[:_MAX_MODULES])]):
        for call, scope in module.calls(name):
            if scope.resolve(call.func) is not cls:
                continue
            written = dict(zip((each.name for each in parameters), call.args, strict=False))
            written |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
            aside = Frame(frame.interpreter, scope, scope, Summary(scope), {})
            for key, node in written.items():
                value = frame.interpreter.evaluate(aside, node)
                if _is_object(value):
                    found[key] = union_optional(found.get(key), value) or value
    return found


def _is_object(value: Value) -> bool:
    # A plain setting is left open, as another caller may choose another.
    return any(type(option) not in (Text, Singleton) for option in options_of(value))
