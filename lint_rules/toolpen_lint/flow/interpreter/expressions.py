"""The value of each kind of expression, other than a call."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from toolpen_lint.flow.domain.containers import (
    as_container,
    element_of,
    extended,
    item,
    list_of,
    mapping,
    sequence,
    with_item,
)
from toolpen_lint.flow.domain.facts import (
    NO_FACTS,
    facts_about,
    outcomes,
    with_facts,
)
from toolpen_lint.flow.domain.operations import (
    concatenate,
    derived,
    derived_from_all,
    sanitized,
    union,
    union_optional,
)
from toolpen_lint.flow.domain.taint import ALL_SINKS, LEAK, UNQUOTED, combined_facts
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    TRUE,
    UNKNOWN,
    Closure,
    Condition,
    Container,
    Instance,
    Library,
    Value,
    constant_of,
    literal,
)
from toolpen_lint.flow.interpreter.conditions import (
    evaluate_test,
    facts_about_whole,
    split_variable,
)
from toolpen_lint.flow.interpreter.objects import call_method, call_super
from toolpen_lint.flow.interpreter.operators import (
    evaluate_binary,
    evaluate_boolean,
    evaluate_comparison,
    evaluate_unary,
    number,
    operate,
)
from toolpen_lint.flow.library.code import look_up
from toolpen_lint.flow.library.command_lines import as_arguments
from toolpen_lint.flow.state.attributes import attribute
from toolpen_lint.flow.state.environment import is_environment, read_variable
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.flow.state.lifespan import lifespan_state
from toolpen_lint.flow.state.names import capture, is_opaque, load_name
from toolpen_lint.flow.state.variables import assign
from toolpen_lint.project.scopes import last_name


def evaluate(frame: Frame, node: ast.expr) -> Value:
    """Return what an expression may be, and record what working it out does."""
    return _EVALUATORS.get(type(node), _parts)(frame, node)


def _name(frame: Frame, node: ast.Name) -> Value:
    value = frame.variables.get(node.id)
    if value is None:
        return load_name(frame, node)
    if value is UNKNOWN:
        return value
    if type(value) is Closure and value.node in frame.nested:
        return capture(frame, value)
    return with_facts(value, frame.facts) if frame.facts and value.tainted else value


def _constant(frame: Frame, node: ast.Constant) -> Value:
    value = node.value
    if type(value) is str:
        return literal(value)
    if type(value) is int and 20 < value < 65536:
        return number(value)  # It may be a port.
    if type(value) is bool:
        return TRUE if value else FALSE
    return NONE if value is None else UNKNOWN


def _formatted(frame: Frame, node: ast.JoinedStr) -> Value:
    return concatenate([evaluate(frame, part) for part in node.values])


def _field(frame: Frame, node: ast.FormattedValue) -> Value:
    value = evaluate(frame, node.value)
    if isinstance(node.format_spec, ast.JoinedStr) and node.format_spec.values:
        last = node.format_spec.values[-1]
        if isinstance(last, ast.Constant) and str(last.value).endswith(tuple("bdefgx%")):
            return UNKNOWN  # Only a number can be written that way.
    if type(value) is Instance and value.of.member("__str__"):
        return call_method(value, "__str__", Call(frame, node, {}), None)
    return sanitized(value, UNQUOTED) if node.conversion == ord("r") else value


def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    owner = evaluate(frame, node.value)
    if node.attr == "lifespan_context":
        state = lifespan_state(frame)
        if not is_opaque(state):
            return state
    return owner if owner is UNKNOWN else attribute(frame, owner, node.attr, node)


def _subscript(frame: Frame, node: ast.Subscript) -> Value:
    value, index = evaluate(frame, node.value), node.slice
    if type(index) is ast.Slice:
        for bound in (index.lower, index.upper):
            if bound is not None:
                evaluate(frame, bound)
        return list_of(element_of(value)) if type(value) is Container else derived(value, LEAK)
    key = evaluate(frame, index)
    if is_environment(value):
        return read_variable(frame, node, key)
    if type(value) is Instance and value.of.member("__getitem__"):
        return call_method(value, "__getitem__", Call(frame, node, {0: key}), None)
    if type(value) is Library and value.name.endswith((".__dict__", "globals()", "sys.modules")):
        return look_up(Call(frame, node, {}), value.name.removesuffix(".__dict__"), key)
    if key.tainted and type(value) is Container and value.keys is NONE and value.entries:
        frame.assume(facts_about(key, ALL_SINKS))  # Any key but the table's own would have raised.
    place: str | int | None = constant_of(key)
    if type(index) is ast.Constant and type(index.value) is int:
        place = index.value
    return item(value, place)


def _conditional(frame: Frame, node: ast.IfExp) -> Value:
    before, results = frame.facts, []
    if_true, if_false = evaluate_test(frame, node.test)
    for facts, branch in ((if_true, node.body), (if_false, node.orelse)):
        if facts is not None:
            frame.facts = combined_facts(before, facts)
            results.append(evaluate(frame, branch))
    frame.facts = before
    return union(results)


def _sequence(frame: Frame, node: ast.List | ast.Tuple | ast.Set) -> Value:
    if not any(type(element) is ast.Starred for element in node.elts):
        items = [evaluate(frame, element) for element in node.elts]
        if items:
            frame.last_word = items[-1]
        return sequence(as_arguments([], items) if len(items) > 1 else items)
    result: Value = Container({})
    for element in node.elts:
        value = evaluate(frame, element)
        result = operate(
            result, ast.Add(), value if type(element) is ast.Starred else sequence([value])
        )
    return result


def _dictionary(frame: Frame, node: ast.Dict) -> Value:
    entries: Arguments = {}
    others: list[tuple[Value | None, Value]] = []
    for key, written in zip(node.keys, node.values, strict=True):
        if type(key) is ast.Constant and type(key.value) is str:
            entries[key.value] = evaluate(frame, written)
        else:
            others.append((evaluate(frame, key) if key else None, evaluate(frame, written)))
    result = mapping(entries)
    for name, value in others:
        if type(result) is Container:
            result = extended(result, value) if name is None else with_item(result, name, value)
    return result


def _comprehension(
    frame: Frame, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
) -> Value:
    outside = frame.snapshot()
    if_none_pass = NO_FACTS
    for generator in node.generators:
        iterate(frame, generator.target, generator.iter)
        for test in generator.ifs:
            if_true, if_false = evaluate_test(frame, test)
            frame.assume(if_true or NO_FACTS)
            if_none_pass = if_false or NO_FACTS if len(generator.ifs) == 1 else NO_FACTS
    if not isinstance(node, ast.DictComp):
        result = list_of(_element(frame, node.elt, node.generators[-1]))
    elif node.value:
        result = mapping({}, evaluate(frame, node.value), evaluate(frame, node.key))
    else:  # As in `{**part for part in parts}`.
        result = evaluate(frame, node.key)
    frame.variables, frame.facts = outside
    # As in `if [name for name in names if name not in ALLOWED]: raise`.
    if any(not sinks & LEAK for sinks in if_none_pass.values()):
        return union([result, Condition(NO_FACTS, if_none_pass)])
    return result


def _element(frame: Frame, node: ast.expr, loop: ast.comprehension) -> Value:
    element, whole = evaluate(frame, node), split_variable(loop.iter)
    if_true, if_false = outcomes(element)
    if not whole or loop.ifs or not (if_true or if_false):
        return element
    part = frame.variables.get(last_name(loop.target), UNKNOWN)
    return Condition(
        facts_about_whole(frame, part, whole, if_true or NO_FACTS),
        facts_about_whole(frame, part, whole, if_false or NO_FACTS),
    )


def iterate(frame: Frame, target: ast.expr, iterable: ast.expr) -> None:
    """Bind a loop's variable to any of the items."""
    items = evaluate(frame, iterable)
    assign(frame, target, element_of(items))
    if type(target) is ast.Name:
        frame.iterated[target.id] = items


def _named(frame: Frame, node: ast.NamedExpr) -> Value:
    assign(frame, node.target, evaluate(frame, node.value))
    return frame.variables[node.target.id]


def _lambda(frame: Frame, node: ast.Lambda) -> Value:
    return capture(frame, Closure(node, frame.scope, {}))


def _yield(frame: Frame, node: ast.Yield | ast.YieldFrom) -> Value:
    value = evaluate(frame, node.value) if node.value else NONE
    frame.yields.append(value if type(node) is ast.Yield else element_of(value))
    frame.interpreter.note_output(frame, node, value)
    return UNKNOWN


def _inner(frame: Frame, node: ast.Await | ast.Starred) -> Value:
    return evaluate(frame, node.value)


def _call(frame: Frame, node: ast.Call) -> Value:
    function = node.func
    if type(function) is not ast.Attribute:
        return frame.interpreter.call(evaluate(frame, function), _arguments(frame, node))
    owner = function.value
    if type(owner) is ast.Call and type(owner.func) is ast.Name and owner.func.id == "super":
        return call_super(function.attr, _arguments(frame, node))
    return call_method(evaluate(frame, owner), function.attr, _arguments(frame, node), owner)


def _arguments(frame: Frame, node: ast.Call) -> Call:
    call = Call(frame, node, {})
    arguments, unplaced = call.arguments, call.unplaced
    for written in node.args:
        value = evaluate(frame, written)
        if type(written) is not ast.Starred and not unplaced:
            call.written[len(arguments)] = written
            arguments[len(arguments)] = value
            continue
        spread = value if type(written) is ast.Starred else sequence([value])
        if type(spread) is Container and not spread.keys and not unplaced:
            arguments.update(enumerate(spread.entries.values(), len(arguments)))
            spread = Container({}, spread.rest)
        if type(spread) is not Container or spread.entries or spread.rest:
            unplaced["*"] = union_optional(unplaced.get("*"), element_of(spread)) or UNKNOWN
    for keyword in node.keywords:
        value = evaluate(frame, keyword.value)
        if keyword.arg:
            arguments[keyword.arg], call.written[keyword.arg] = value, keyword.value
        elif container := as_container(value):
            arguments.update(
                (key, entry) for key, entry in container.entries.items() if type(key) is str
            )
            if container.rest or container is not value:
                unplaced["**"] = container.rest or UNKNOWN
        else:
            unplaced["**"] = derived(value)
    return call


def _parts(frame: Frame, node: ast.expr) -> Value:
    """Syntax that says nothing here, or is newer than the table, has only its parts looked at."""
    children = ast.iter_child_nodes(node)
    return derived_from_all(
        [evaluate(frame, child) for child in children if isinstance(child, ast.expr)]
    )


_EVALUATORS: dict[type, Callable[[Frame, Any], Value]] = {
    ast.Name: _name,
    ast.Constant: _constant,
    ast.JoinedStr: _formatted,
    ast.FormattedValue: _field,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.BinOp: evaluate_binary,
    ast.BoolOp: evaluate_boolean,
    ast.UnaryOp: evaluate_unary,
    ast.Compare: evaluate_comparison,
    ast.IfExp: _conditional,
    ast.Dict: _dictionary,
    ast.NamedExpr: _named,
    ast.Lambda: _lambda,
    ast.Call: _call,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), _sequence),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), _comprehension),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _yield),
    **dict.fromkeys((ast.Await, ast.Starred), _inner),
}
