"""Where a piece of data came from, and which kinds of harm it has been made safe against."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module

# Kinds of harm, as bits. Plain integers, since `enum.Flag` is many times slower and these are combined constantly.
SHELL = 1
EVAL = 2
SQL = 4
CLIMBING = 8  # A path that leaves its folder with `..`.
ROOTED = 16  # A path that leaves its folder by being absolute.
URL = 32
DESERIALIZE = 64
PROGRAM = 128  # Choosing which program runs, with no shell between.
LEAK = 256
PATH = CLIMBING | ROOTED
EVERYTHING = SHELL | EVAL | SQL | PATH | URL | DESERIALIZE | PROGRAM
# A harm shifted this far is a note that no text before the mark rules it out, as none does in `os.path.join`.
JOINED = 9
ANY_HARM = (1 << JOINED) - 1

# How marked data relates to its source, which decides what a test of it proves.
WHOLE = 0  # The source itself.
ALIKE = 1  # The source in other case, or each of its items in turn.
KEPT = 2  # Something made from it and kept in a variable, which its trail tells from all else.
PART = 3  # Anything else made from it.
SCHEME = 4  # The scheme of the address that the source is.
HOST = 5  # The host of that address.
SYNTAX = 6  # Each node of the source's syntax tree in turn.
NAMED = 7  # The environment variable that the source names.

# Kinds of source.
ARGUMENT = "argument"  # Supplied by the model.
VARIABLE = "variable"  # Read from the environment.
OWN_FILES = "own files"  # A path inside the project or the scratch folder, which needs no grant.
SLOT = "slot"  # Whatever a caller passes, so that one reading of a function serves all its callers.

EVERY_VARIABLE = "*"
LONGEST_TRAIL = 12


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


class Mark(NamedTuple):
    """A stretch of unknown text whose source is known."""

    source: Source
    safe: int = 0
    form: int = WHOLE
    trail: tuple[Step, ...] = ()


# What tests have proved on the way to some point: harms ruled out for a whole source, or for one thing made from it.
Proofs = dict[Source | tuple[Source, int, tuple[Step, ...]], int]


def extend_trail(trail: tuple[Step, ...], more: tuple[Step, ...]) -> tuple[Step, ...]:
    """Add steps to a trail. One that grows too long loses its middle."""
    joined = trail + more
    return (
        joined
        if len(joined) <= LONGEST_TRAIL
        else joined[: LONGEST_TRAIL // 2] + joined[-LONGEST_TRAIL // 2 :]
    )


def both(first: Proofs, second: Proofs) -> Proofs:
    """Give what is proved when both hold."""
    if not first or not second:
        return first or second
    return {key: first.get(key, 0) | second.get(key, 0) for key in first | second}


def common(first: Proofs, second: Proofs) -> Proofs:
    """Give what is proved when only one of the two is known to hold."""
    if first is second:
        return first
    return {key: shared for key, harms in first.items() if (shared := harms & second.get(key, 0))}
