"""The state that an MCP server's `lifespan` function makes, and hands to each of its tools."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from toolpen_lint.flow.domain.containers import element_of
from toolpen_lint.flow.domain.operations import union, unsettled
from toolpen_lint.flow.domain.values import Closure, Value
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.project.scopes import Function, Module

_MAX_MODULES = 3


def lifespan_state(frame: Frame) -> Value:
    """Return what `ctx.request_context.lifespan_context` may be."""
    return union([_state(frame, function) for function in _lifespans(frame.module)])


def _lifespans(module: Module) -> Iterator[Function]:
    """Yield the lifespans of a module's own servers, or else of its project's few."""
    paths = [path for path in module.view.find("lifespan=") if not module.view.is_test(path)]
    if module.path in paths:
        paths = [module.path]
    for home in map(module.view.load, paths if len(paths) <= _MAX_MODULES else ()):
        for node, scope in home.nodes_on(home.lines_holding("lifespan=")):
            if isinstance(node, ast.keyword) and node.arg == "lifespan":
                function = scope.resolve(node.value)
                if isinstance(function, Function):
                    yield function


def _state(frame: Frame, function: Function) -> Value:
    # What the server does as it starts is no tool's doing, so the summary is not used.
    summary, is_new = frame.interpreter.summary_for(function, "lifespan")
    if is_new:
        aside = Frame(frame.interpreter, function.module, function.module, summary, {})
        start = Closure(function.node, function, {})
        run = partial(frame.interpreter.call, start, Call(aside, function.node, {}))
        summary.result = frame.interpreter.guarded(aside, function.node, run) or summary.result
    is_manager = function.is_decorated("asynccontextmanager")
    state = summary.result if is_manager else element_of(summary.result)
    return state.rebuild(unsettled)
