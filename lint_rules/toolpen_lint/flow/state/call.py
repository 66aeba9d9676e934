"""One call, as the models of library functions see it."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.values import UNKNOWN, Library, Value
from toolpen_lint.project.scopes import last_name

if TYPE_CHECKING:
    from toolpen_lint.flow.state.frame import Frame

Arguments = dict[str | int, Value]
_NO_LIBRARY = Library("")


class Call:
    """A call's arguments, by position or keyword. `unplaced` is what a `*` or `**` of unknown shape may add."""

    __slots__ = ("arguments", "frame", "name", "node", "receiver", "unplaced", "written")

    def __init__(
        self, frame: Frame, node: ast.AST, arguments: Arguments, unplaced: Arguments | None = None
    ) -> None:
        self.frame = frame
        self.node = node
        self.arguments = arguments
        self.unplaced = unplaced or {}
        self.written: dict[
            str | int, ast.expr
        ] = {}  # The expression behind each argument, so that it can be changed.
        self.name = ""  # Of the library's function, once that is known.
        self.receiver = (
            _NO_LIBRARY  # That function, with the settings of the object that it belongs to.
        )

    @property
    def positional(self) -> list[Value]:
        return [value for key, value in self.arguments.items() if type(key) is int]

    @property
    def keywords(self) -> Arguments:
        return {key: value for key, value in self.arguments.items() if type(key) is str}

    @property
    def first(self) -> Value:
        """The first argument, however it is passed."""
        return next(iter(self.arguments.values()), None) or self.unplaced.get("*", UNKNOWN)

    def find(self, *keys: str | int) -> Value | None:
        """Return the argument at the first of these positions or keywords that has one."""
        for key in keys:
            if key in self.arguments:
                return self.arguments[key]
        return None

    def get(self, *keys: str | int) -> Value:
        """Return an argument that the function requires, which a `*` or `**` may have supplied."""
        return self.find(*keys) or self.unplaced.get("*") or self.unplaced.get("**", UNKNOWN)

    @property
    def owner_name(self) -> str:
        """The last word of what a method is called on, such as "cursor" in `self.cursor.execute(...)`."""
        return last_name(getattr(getattr(self.node, "func", None), "value", self.node)).lower()

    def emit(self, kind: Kind, value: Value = UNKNOWN) -> None:
        self.frame.emit(kind, self.node, self.name, value)

    def preceded_by(self, given: Arguments, written: ast.expr | None = None) -> Call:
        """Return this call with other arguments before its own, as a bound method or a partial passes them."""
        shift = sum(type(key) is int for key in given)
        moved = {
            key + shift if isinstance(key, int) else key: value
            for key, value in self.arguments.items()
        }
        call = Call(self.frame, self.node, given | moved, self.unplaced)
        call.written = {
            key + shift if isinstance(key, int) else key: node for key, node in self.written.items()
        }
        if written is not None:
            call.written[0] = written
        return call

    def invoke(
        self, callee: Value, arguments: Arguments, unplaced: Arguments | None = None
    ) -> Value:
        """Call something that was handed to the library, as the library would."""
        return self.frame.interpreter.call(callee, Call(self.frame, self.node, arguments, unplaced))


FunctionModel = Callable[[Call], Value]


def table(*rows: tuple[str, FunctionModel]) -> dict[str, FunctionModel]:
    """Make a table from rows of names, separated by spaces, and the model that they share."""
    return {name: model for names, model in rows for name in expand(names)}


def expand(names: str) -> list[str]:
    """Spell out names that are separated by spaces, in which `a.{b,c}` stands for `a.b a.c`."""
    found = []
    for name in names.split():
        start, brace, rest = name.partition("{")
        choices, _, end = rest.partition("}")
        found += (
            [full for choice in choices.split(",") for full in expand(start + choice + end)]
            if brace
            else [name]
        )
    return found
