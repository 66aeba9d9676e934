"""Taint: where a piece of data came from, and the kinds of sink that it is sanitized for."""

from __future__ import annotations

import ast
from typing import NamedTuple

from toolpen_lint.project.scopes import Module

# Kinds of sink, as bits. They are combined constantly, and `enum.Flag` is many times slower.
SHELL = 1
EVAL = 2
CLOSING_QUOTE = 4  # Text that ends a quoted string in a query.
PATH_TRAVERSAL = 8  # A path that leaves its folder with `..`.
ABSOLUTE_PATH = 16
URL = 32  # The host of a URL.
DESERIALIZE = 64
PROGRAM = 128  # The name of the program to run, with no shell between.
OPTION = 256  # An argument of a program that starts with `-`.
URL_PATH = 512  # The path of a URL, which `../` leaves.
LEAK = 1024  # Output, for a secret.
UNQUOTED = 2048  # Text in a query that stands in no quoted string.
LISTED = 4096  # No sink: it marks the fact that some word of a command is on an allow-list.
SQL = CLOSING_QUOTE | UNQUOTED  # And any other query language.
PATH = PATH_TRAVERSAL | ABSOLUTE_PATH
ALL_SINKS = SHELL | EVAL | SQL | PATH | URL | DESERIALIZE | PROGRAM | OPTION | URL_PATH
# A bit shifted this far says that the text before a taint gives no safety, as in `os.path.join`.
JOINED = 13
SINK_MASK = (1 << JOINED) - 1

# How tainted data relates to its source, which decides what a test of it implies.
WHOLE = 0  # The source itself.
EQUIVALENT = 1  # The source in another case, or each of its items in turn.
STORED = 2  # Something derived from it and kept in a variable. Its trace identifies it.
DERIVED = 3  # Anything else derived from it.
SCHEME = 4  # The scheme of the URL that the source is.
HOST = 5  # The host of that URL.
SYNTAX = 6  # Each node of the source's syntax tree in turn.
NAMED = 7  # The environment variable that the source names.

# Kinds of source.
ARGUMENT = "argument"  # Supplied by the model.
ENVIRONMENT = "variable"
OWN_FILES = "own files"  # A path inside the project or the scratch folder, which needs no grant.
PLACEHOLDER = "placeholder"  # Whatever a caller passes, in a function's summary.

EVERY_VARIABLE = "*"
MAX_TRACE_LENGTH = 12


class Source(NamedTuple):
    """Where data came from: a kind, and the name of the argument, variable or placeholder."""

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
    """The kinds of sink that it is sanitized for."""
    form: int = WHOLE
    trace: tuple[Step, ...] = ()


# What the guards on the way to some point have established: the kinds of sink that a whole source,
# or one thing derived from it, is safe for.
Facts = dict[Source | tuple[Source, int, tuple[Step, ...]], int]


def extend_trace(trace: tuple[Step, ...], more: tuple[Step, ...]) -> tuple[Step, ...]:
    """Add steps to a trace. One that grows too long loses its middle."""
    joined = trace + more
    if len(joined) <= MAX_TRACE_LENGTH:
        return joined
    half = MAX_TRACE_LENGTH // 2
    return joined[:half] + joined[-half:]


def combined_facts(first: Facts, second: Facts) -> Facts:
    """Return what is known when both hold."""
    if not first or not second:
        return first or second
    combined = first.copy()
    for key, sinks in second.items():
        combined[key] = combined.get(key, 0) | sinks
    return combined


def common_facts(first: Facts, second: Facts) -> Facts:
    """Return what is known when either holds."""
    if first is second:
        return first
    shared = {key: sinks & second[key] for key, sinks in first.items() if key in second}
    return {key: sinks for key, sinks in shared.items() if sinks}
