"""What using a function or a class reaches besides its body: its decorators and its bases."""

from __future__ import annotations

import ast
from functools import partial

from toolpen_lint.flow.domain.values import UNKNOWN
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.project.scopes import Class, External, Function
from toolpen_lint.tools.hosts import registrar_of


def run_decorators(frame: Frame, decorators: list[ast.expr]) -> None:
    """Reach what decorators do. Arguments are taken to pass through them unchanged."""
    interpreter = frame.interpreter
    for decorator in decorators:
        symbol = frame.scope.resolve(getattr(decorator, "func", decorator))
        if symbol is None:
            continue
        # A decorator that only registers a function is no part of a call to it.
        if not isinstance(symbol, Function) and registrar_of(decorator, frame.scope):
            continue
        value = interpreter.evaluate(frame, decorator)
        if not isinstance(symbol, External):
            wrapper = interpreter.call(value, Call(frame, decorator, {0: UNKNOWN}))
            interpreter.call(wrapper, Call(frame, decorator, {}, {"*": UNKNOWN, "**": UNKNOWN}))


def use_class(frame: Frame, cls: Class, node: ast.AST) -> None:
    """Record that code reaches the bases, the metaclass and the decorators of a class."""
    summary, is_new = frame.interpreter.summary_for(cls, use_class)
    if is_new:
        own = Frame(frame.interpreter, cls.parent, cls.parent, summary, {})
        frame.interpreter.guarded(own, cls.node, partial(_run_head, own, cls.node))
    frame.use(summary, node, "uses", cls.node.name)


def _run_head(frame: Frame, node: ast.ClassDef) -> None:
    for part in (*node.bases, *(keyword.value for keyword in node.keywords)):
        # smolagents' base only makes a tool.
        if frame.scope.qualify(part) not in ("smolagents.Tool", "smolagents.tools.Tool"):
            frame.interpreter.evaluate(
                frame, part.value if isinstance(part, ast.Subscript) else part
            )
    run_decorators(frame, node.decorator_list)
