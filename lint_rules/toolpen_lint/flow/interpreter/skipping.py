"""Which calls need not be interpreted, and what is assumed of them instead."""

from __future__ import annotations

import re
from collections.abc import Iterable

from toolpen_lint.flow.domain.containers import contents
from toolpen_lint.flow.domain.effects import Summary
from toolpen_lint.flow.domain.operations import derived_from_all, union
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Closure,
    Condition,
    Container,
    Instance,
    Library,
    Namespace,
    Singleton,
    Text,
    Union,
    Value,
    options_of,
)
from toolpen_lint.flow.interpreter.purity import (
    code_of,
    may_have_effect,
    members_named,
    modules_named,
    pure_lines,
)
from toolpen_lint.flow.library import file_formats
from toolpen_lint.flow.library.queries import queries_in
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.flow.state.credentials import credentials_in
from toolpen_lint.flow.state.environment import holds_secret
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.variables import change
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, Scope

# With all that it calls. Sanitizers, and builders of paths and URLs, are mostly shorter.
MIN_SKIPPED_LINES = 25
_ANY_DOCUMENT = Library("docx.Document()")
_PAYLOADS = frozenset(expand("params payload body data json json_data json_body variables"))
_RETURNED = re.compile(r"return (lambda\b|\w+$)", re.MULTILINE)
# The start of an address or of a command, which decides what a caller's text can do after it.
_STARTS = re.compile(r"""://["']|(?:return|=) \[\s*["'][a-z][\w.-]*["'][,\]]""")


def can_be_skipped(function: Closure, arguments: Iterable[Value]) -> bool:
    """Return whether a call only computes, and is long enough for skipping it to matter."""
    scope = function.scope
    if scope.node is not function.node or not isinstance(scope, Function):
        return False
    if isinstance(scope.parent, Function):
        return False
    if pure_lines(scope) < MIN_SKIPPED_LINES or _prepares_for_taint(scope):
        return False
    return all(_is_data(value) and not holds_secret(value) for value in arguments)


def skip(function: Closure, call: Call) -> Value:
    """Return all that a function which only computes could make of its arguments."""
    frame, summary = call.frame, Summary(function.scope)
    summary.is_approximate, summary.skipped = True, (function.scope,)
    frame.use(summary, call.node, "calls", getattr(function.node, "name", ""))
    given = {place: _as_data(value) for place, value in call.arguments.items()}
    data = derived_from_all((*given.values(), *call.unplaced.values()))
    result = union([data, *_documents_from(function, call.arguments.values())])
    for place, value in call.arguments.items():
        written = call.written.get(place)
        if written is None or not result.tainted:
            continue
        # It may have put one argument into another, or one field into another.
        for option in options_of(value):
            if type(option) is Container:
                change(frame, written, Container({}, result, option.keys and result))
            elif type(option) is Instance:
                change(frame, written, result)
    return result


def _as_data(value: Value) -> Value:
    if type(value) is Instance:
        return derived_from_all(map(_as_data, value.fields.values()))
    return value.rebuild(_as_data) if value.tainted else value


def is_irrelevant(function: Closure, arguments: list[Value]) -> bool:
    """Return whether a long function or method only computes, and is given nothing of interest."""
    scope, node = function.scope, function.node
    if scope.node is not node or not isinstance(scope, Function) or function.captured:
        return False
    if (node.end_lineno or 0) - node.lineno < MIN_SKIPPED_LINES:
        return False
    is_tainted = any(value.tainted for value in arguments)
    if is_tainted or not pure_lines(scope) or _prepares_for_taint(scope):
        return False
    if scope.owner and arguments and not scope.is_decorated("staticmethod"):
        arguments = [*_parts_used(scope, arguments[0]), *arguments[1:]]
    return all(map(_is_plain, arguments))


def ignore(function: Closure, call: Call) -> Value:
    """Return the result of an irrelevant call."""
    call.frame.summary.skipped += (function.scope,)
    return union([UNKNOWN, *_documents_from(function, call.arguments.values())])


def only_passes_on(function: Closure, parameter: str, payload: Container) -> bool:
    """Return whether a parameter is a payload whose entries matter to no rule and no branch."""
    scope = function.scope
    if parameter not in _PAYLOADS or not isinstance(scope, Function) or _opens(scope, parameter):
        return False
    return not holds_secret(payload) and not queries_in(payload)


@memoized
def _opens(function: Function, parameter: str) -> bool:
    looking = rf"\b{parameter}(\[|\.\w)|(\bin |\*){parameter}\b"
    return bool(re.search(looking, code_of(function.module, function.node)))


def _documents_from(function: Closure, arguments: Iterable[Value]) -> list[Value]:
    """Return a stand-in for any document that a skipped call returns, as that may yet be saved."""
    may_have_one = _may_make_document(function.scope) or any(map(_holds_document, arguments))
    return [_ANY_DOCUMENT] if may_have_one else []


def _holds_document(value: Value) -> bool:
    if type(value) is Container:
        return any(map(_holds_document, contents(value)))
    if type(value) is Instance:
        return any(map(_holds_document, value.fields.values()))
    if type(value) is Union:
        return any(map(_holds_document, value.options))
    if type(value) is not Library or "()" not in value.name:
        return False
    return value.name.partition(".")[0] in file_formats.DOCUMENT_PACKAGES


@memoized
def _may_make_document(skipped: Scope) -> bool:
    packages = (each.imported_packages for each in modules_named(skipped))
    return not all(map(file_formats.DOCUMENT_PACKAGES.isdisjoint, packages))


@memoized
def _prepares_for_taint(function: Function) -> bool:
    """Return whether a function sets up or returns something that tainted data may go through."""
    if function.node.name == "__init__" or _STARTS.search(function.text):
        return True
    return any(
        name in ("self", "lambda") or isinstance(function.lookup(name), Function)
        for name in _RETURNED.findall(function.text)
    )


def _parts_used(method: Function, receiver: Value) -> list[Value]:
    """Return the fields that a method reads, or all of its object if it may use more of it."""
    if type(receiver) is not Instance or method.owner is None:
        return [receiver]
    used = []
    for name in members_named(method):
        member = receiver.of.member(name)
        if name in receiver.fields:
            used.append(receiver.fields[name])
        elif not isinstance(member, Function) or member is not method.owner.member(name):
            return [receiver]
    return used


def _is_plain(value: Value) -> bool:
    """Return whether a value is data. With no taint at stake, so is most that a library returns."""
    for option in options_of(value):
        if type(option) is Library:
            if may_have_effect(option.name.replace("()", ""), set()):
                return False
        elif not _is_data(option):
            return False
    return not holds_secret(value)


def _is_data(value: Value) -> bool:
    if type(value) is Container:
        if value.keys and credentials_in(value, "header"):
            return False
        return all(map(_is_data, (*value.entries.values(), value.rest or NONE)))
    if type(value) is Instance:
        return pure_lines(value.of) > 0 and all(map(_is_data, value.fields.values()))
    if type(value) is Union:
        return all(map(_is_data, value.options))
    if type(value) is Library:
        return _holds_document(value)
    if type(value) is Namespace:
        return isinstance(value.scope, Class) and pure_lines(value.scope) > 0
    return type(value) in (Text, Singleton, Condition)
