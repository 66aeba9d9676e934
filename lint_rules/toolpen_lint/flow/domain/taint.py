"""Where a piece of data came from, and which kinds of sink it has been made safe for."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module

# Kinds of harm, as bits. Plain integers, since `enum.Flag` is many times slower and these are combined constantly.
SHELL = 1
EVAL = 2
SQL = 4
PATH_TRAVERSAL = 8  # A path that leaves its folder with `..`.
ABSOLUTE_PATH = 16  # A path that leaves its folder by being absolute.
URL = 32
DESERIALIZE = 64
PROGRAM = 128  # Choosing which program runs, with no shell between.
LEAK = 256
PATH = PATH_TRAVERSAL | ABSOLUTE_PATH
ALL_SINKS = SHELL | EVAL | SQL | PATH | URL | DESERIALIZE | PROGRAM
# A harm shifted this far is a note that no text before the taint rules it out, as none does in `os.path.join`.
JOINED = 9
SINK_MASK = (1 << JOINED) - 1

# How tainted data relates to its source, which decides what a test of it proves.
WHOLE = 0  # The source itself.
EQUIVALENT = 1  # The source in other case, or each of its items in turn.
STORED = 2  # Something made from it and kept in a variable, which its trail tells from all else.
DERIVED = 3  # Anything else made from it.
SCHEME = 4  # The scheme of the address that the source is.
HOST = 5  # The host of that address.
SYNTAX = 6  # Each node of the source's syntax tree in turn.
NAMED = 7  # The environment variable that the source names.

# Kinds of source.
ARGUMENT = "argument"  # Supplied by the model.
ENVIRONMENT = "variable"  # Read from the environment.
OWN_FILES = "own files"  # A path inside the project or the scratch folder, which needs no grant.
PLACEHOLDER = (
    "slot"  # Whatever a caller passes, so that one reading of a function serves all its callers.
)

EVERY_VARIABLE = "*"
MAX_TRACE_LENGTH = 12


class Source(NamedTuple):
    """Where data came from: a kind, and the argument's or variable's name, or the slot's number."""

    kind: str
    name: str


class Step(NamedTuple):
    """A place in the code, and what happens there."""

    module: Module
    node: ast.AST
    action: str = ""
    name: str = ""


class Taint(NamedTuple):
    """A stretch of unknown text whose source is known."""

    source: Source
    safe: int = 0
    form: int = WHOLE
    trace: tuple[Step, ...] = ()


# What tests have proved on the way to some point: sinks ruled out for a whole source, or for one thing made from it.
Facts = dict[Source | tuple[Source, int, tuple[Step, ...]], int]


def extend_trace(trace: tuple[Step, ...], more: tuple[Step, ...]) -> tuple[Step, ...]:
    """Add steps to a trace. One that grows too long loses its middle."""
    joined = trace + more
    return (
        joined
        if len(joined) <= MAX_TRACE_LENGTH
        else joined[: MAX_TRACE_LENGTH // 2] + joined[-MAX_TRACE_LENGTH // 2 :]
    )


def combined_facts(first: Facts, second: Facts) -> Facts:
    """Return what is proved when both hold."""
    if not first or not second:
        return first or second
    return {key: first.get(key, 0) | second.get(key, 0) for key in first | second}


def common_facts(first: Facts, second: Facts) -> Facts:
    """Return what is proved when only one of the two is known to hold."""
    if first is second:
        return first
    return {key: shared for key, sinks in first.items() if (shared := sinks & second.get(key, 0))}
