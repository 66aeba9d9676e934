"""Changing the settings of a library's client after it is made."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import contents, item
from toolpen_lint.flow.domain.effects import Summary
from toolpen_lint.flow.domain.taint import PLACEHOLDER, URL, Source, Taint
from toolpen_lint.flow.domain.values import (
    Bound,
    Closure,
    Container,
    Instance,
    Library,
    Text,
    Value,
    options_of,
)
from toolpen_lint.flow.state.attributes import attribute
from toolpen_lint.flow.state.credentials import credentials_of_option
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.project.scopes import Function

CHECKS_HOSTS = "checks hosts"
# The methods through which a transport, an adapter or a resolver sees each request.
_INTERCEPTORS = ("handle_request", "handle_async_request", "send", "resolve")
_PROBE = Source(PLACEHOLDER, "request")


def configured(frame: Frame, node: ast.AST, client: Library, name: str, value: Value) -> Library:
    """Return a client with one of its options set, by keyword or as an attribute."""
    if name == "base_url":
        return Library(client.name, value, client.traits)
    traits: set[object] = set(credentials_of_option(name, value))
    if name in ("event_hooks", "transport", "mounts", "connector", "adapter"):
        hooks = _hooks(frame, node, item(value, "request") if name == "event_hooks" else value)
        if any(_checks_host(frame, node, hook) for hook in hooks):
            traits.add(CHECKS_HOSTS)
    return Library(client.name, client.address, client.traits | traits) if traits else client


def _hooks(frame: Frame, node: ast.AST, value: Value) -> list[Value]:
    found = []
    for option in options_of(value):
        if type(option) is Container:
            for entry in contents(option):
                found += _hooks(frame, node, entry)
        elif type(option) is Instance:
            names = (name for name in (*_INTERCEPTORS, "__call__") if option.of.member(name))
            found += [attribute(frame, option, name, node) for name in names]
        elif type(option) in (Closure, Bound):
            found.append(option)
    return found


def _checks_host(frame: Frame, node: ast.AST, hook: Value) -> bool:
    """Return whether a hook, given any request, returns only if the host is a safe one."""
    aside = Frame(frame.interpreter, frame.scope, frame.outer, Summary(frame.scope), {})
    request = Text((Taint(_PROBE),))
    frame.interpreter.call(hook, Call(aside, node, {0: request}))
    for used, step in aside.summary.uses.items():
        frame.use(used, node, step.action, step.name)
    if aside.facts.get(_PROBE, 0) & URL:
        return True
    # The host is often lost in a resolver. A hook has no other use for these words.
    code = "".join(
        used.scope.text for used in aside.summary.chains() if type(used.scope) is Function
    )
    return "raise" in code and ("is_global" in code or "is_private" in code)
