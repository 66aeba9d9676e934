"""The abstract values that stand for what a program computes. None is changed after it is made."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from toolpen_lint.flow.domain.taint import (
    ARGUMENT,
    ENVIRONMENT,
    EVERY_VARIABLE,
    PLACEHOLDER,
    Facts,
    Source,
    Taint,
)

if TYPE_CHECKING:
    from toolpen_lint.project.scopes import Class, Scope

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Part = str | Taint | None
HOLE = "\0"


class Value:
    """Any value.

    It is `tainted` if it holds a model's argument or a placeholder, and so differs from call to
    call. `weight` counts what it holds, so that endless nesting can be cut short.
    """

    __slots__ = ()
    tainted = False
    weight = 1

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        """Return a copy with `change` applied to each value directly inside.

        A container in which nothing changes is returned itself, which spares later merges.
        """
        return self

    def identity(self) -> object:
        """Return something hashable that is equal for values that behave alike."""
        return self


class Text(Value):
    """A string, a path or any plain datum, as known text, taints, and None for what is unknown.

    `resolved` is true of a normalised path, of which a test of the prefix means something.
    """

    __slots__ = ("parts", "resolved", "tainted")

    def __init__(self, parts: tuple[Part, ...], resolved: bool = False) -> None:
        self.parts = parts
        self.resolved = resolved
        self.tainted = False
        for part in parts:
            if type(part) is Taint and part.source.kind in (PLACEHOLDER, ARGUMENT):
                self.tainted = True
                break

    @property
    def constant(self) -> str | None:
        """The text, if all of it is known."""
        first = self.parts[0]
        return first if type(first) is str and len(self.parts) == 1 else None

    @property
    def prefix(self) -> str:
        """As much of the start as is known."""
        first = self.parts[0]
        return first if type(first) is str else ""

    @property
    def spelled(self) -> str:
        """The text, with a HOLE for each stretch that is not known."""
        return "".join(part if isinstance(part, str) else HOLE for part in self.parts)

    def identity(self) -> object:
        return self.parts, self.resolved


class Singleton(Value):
    """`None`, `True` or `False`."""

    __slots__ = ()


class Container(Value):
    """A list, tuple, set or dictionary: the entries at known keys, and what any other may be."""

    __slots__ = ("entries", "keys", "rest", "tainted", "weight")

    def __init__(
        self, entries: dict[str | int, Value], rest: Value | None = None, keys: Value | None = None
    ) -> None:
        self.entries = entries
        self.rest = rest
        self.keys = keys  # What the keys of the rest may be. Only a dictionary has them.
        self.tainted, self.weight = _measure((*entries.values(), rest or NONE, keys or NONE))

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        entries = {key: change(value) for key, value in self.entries.items()}
        rest, keys = self.rest and change(self.rest), self.keys and change(self.keys)
        if rest is self.rest and keys is self.keys and entries == self.entries:
            return self
        return Container(entries, rest, keys)

    def identity(self) -> object:
        return (
            Container,
            _identities(self.entries),
            self.rest and self.rest.identity(),
            self.keys and self.keys.identity(),
        )


class Union(Value):
    """One of several values, none of them an `Either`."""

    __slots__ = ("options", "tainted", "weight")

    def __init__(self, options: tuple[Value, ...]) -> None:
        self.options = options
        self.tainted, self.weight = _measure(options)

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        changed = tuple(map(change, self.options))
        if changed == self.options:
            return self
        return Union(tuple([inner for option in changed for inner in options_of(option)]))

    def identity(self) -> object:
        return Union, tuple(option.identity() for option in self.options)


class Condition(Value):
    """The outcome of a test, with the facts that each outcome establishes."""

    __slots__ = ("if_false", "if_true", "tainted")

    def __init__(self, if_true: Facts, if_false: Facts) -> None:
        self.if_true = if_true
        self.if_false = if_false
        self.tainted = True


class Library(Value):
    """Something from outside the project, named by its access path, as `httpx.Client().get`.

    `address` and `traits` are what a client or a connection was made with.
    """

    __slots__ = ("address", "name", "tainted", "traits", "weight")

    def __init__(
        self, name: str, address: Value | None = None, traits: frozenset[object] = frozenset()
    ) -> None:
        self.name = name
        self.address = address
        self.traits = traits
        self.tainted = address is not None and address.tainted
        self.weight = 1 if address is None else 1 + address.weight

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        return Library(self.name, self.address and change(self.address), self.traits)

    def identity(self) -> object:
        return self.name, self.address and self.address.identity(), self.traits


class Namespace(Value):
    """A module or a class of the project."""

    __slots__ = ("scope",)

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def identity(self) -> object:
        return self.scope


class Instance(Value):
    """An object of one of the project's classes."""

    __slots__ = ("fields", "of", "tainted", "weight")

    def __init__(self, of: Class, fields: dict[str, Value]) -> None:
        self.of = of
        self.fields = fields
        self.tainted, self.weight = _measure(fields.values())

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        fields = {name: change(value) for name, value in self.fields.items()}
        return self if fields == self.fields else Instance(self.of, fields)

    def identity(self) -> object:
        return self.of, _identities(self.fields)


class Closure(Value):
    """A function of the project, with its free variables. A lambda has the scope around it."""

    __slots__ = ("captured", "node", "scope", "tainted", "weight")

    def __init__(self, node: FunctionNode, scope: Scope, captured: dict[str, Value]) -> None:
        self.node = node
        self.scope = scope
        self.captured = captured
        self.tainted, self.weight = _measure(captured.values())

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        return Closure(
            self.node, self.scope, {name: change(value) for name, value in self.captured.items()}
        )

    def identity(self) -> object:
        return self.node, _identities(self.captured)


class Bound(Value):
    """A callable with its first arguments given: a bound method, or a `functools.partial`."""

    __slots__ = ("arguments", "callee", "tainted", "weight")

    def __init__(self, callee: Value, arguments: dict[str | int, Value]) -> None:
        self.callee = callee
        self.arguments = arguments
        self.tainted, self.weight = _measure((callee, *arguments.values()))

    def rebuild(self, change: Callable[[Value], Value]) -> Value:
        return Bound(
            change(self.callee), {key: change(value) for key, value in self.arguments.items()}
        )

    def identity(self) -> object:
        return Bound, self.callee.identity(), _identities(self.arguments)


UNKNOWN = Text((None,))
NONE, TRUE, FALSE = Singleton(), Singleton(), Singleton()
NEVER = Singleton()  # The result of a call that does not return.


@lru_cache(maxsize=8192)
def literal(text: str) -> Text:
    """Return the value of known text."""
    return Text((text,))


def options_of(value: Value) -> tuple[Value, ...]:
    """Return each thing that a value may be."""
    return value.options if type(value) is Union else (value,)


def data_options(value: Value) -> list[Value]:
    """Return each thing that a value may be where it is used, and so is not `None`."""
    return [each for each in options_of(value) if each is not NONE and type(each) is not Condition]


def constant_of(value: Value | None) -> str | None:
    """Return the one text that a value is known to be."""
    return value.constant if type(value) is Text else None


def texts_of(value: Value) -> list[Text]:
    """Return each text that a value may be. Any object is unknown text, and `None` is nothing."""
    kept = (option for option in options_of(value) if type(option) not in (Singleton, Condition))
    return [option if type(option) is Text else UNKNOWN for option in kept]


def taints_of(value: Value) -> Iterator[Taint]:
    """Return the taints of a text, or of all the texts that a container holds."""
    if type(value) is Text:
        for part in value.parts:
            if type(part) is Taint:
                yield part
    elif type(value) is Union:
        for option in value.options:
            yield from taints_of(option)
    elif type(value) is Container:
        for item in (*value.entries.values(), value.rest or NONE, value.keys or NONE):
            yield from taints_of(item)
    elif type(value) is Library and value.name == "os.environ":
        yield Taint(Source(ENVIRONMENT, EVERY_VARIABLE))


def _measure(values: Iterable[Value]) -> tuple[bool, int]:
    tainted, weight = False, 1
    for value in values:
        tainted = tainted or value.tainted
        weight += value.weight
    return tainted, weight


def _identities(values: dict[str | int, Value] | dict[str, Value]) -> object:
    return tuple([(key, value.identity()) for key, value in values.items()])


# What a flag is at the top of a loop. It rules out no branch, as a later turn may have set it.
NOT_YET: dict[Value, Value] = {NONE: Union((NONE, UNKNOWN)), FALSE: Union((FALSE, UNKNOWN))}
