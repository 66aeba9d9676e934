"""What running some code does to the world, as far as the rules care."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from toolpen_lint.flow.domain.taint import (
    DESERIALIZE,
    EVAL,
    PATH,
    PROGRAM,
    SHELL,
    SQL,
    URL,
    Facts,
    Step,
)
from toolpen_lint.flow.domain.values import UNKNOWN, Value
from toolpen_lint.project.scopes import Scope


class Kind(StrEnum):
    """A kind of effect. Each comment says what the effect's value is."""

    IMPORT = "import"  # Nothing: `name` is the module.
    DYNAMIC_IMPORT = "dynamic import"  # The module's name.
    ENVIRONMENT = "variable"  # The name of the environment variable.
    CONNECT = "connect"  # The address.
    READ = "read"  # The path.
    WRITE = "write"  # The path.
    STAT = "look"  # A path that is only tested for being there.
    SHELL = "shell"  # The command line.
    LOCAL_SHELL = "local shell"  # A command line whose programs must be installed with the tool.
    PROGRAM = "program"  # The program, or a command line that no shell reads.
    EVAL = "eval"  # The code.
    LOOKUP = "lookup"  # The name of a function, looked up where some can do harm.
    SQL = "sql"  # The statement.
    READ_ONLY_SQL = "query"  # A statement on a connection that the database holds read-only.
    DESERIALIZE = "deserialize"  # The bytes, or the file that holds them.
    OUTPUT = "output"  # What is returned, raised, printed or logged.
    RETURNED_PATH = "returned path"  # Nothing: the tool returns the path of a scratch file.
    NO_TIMEOUT = "no timeout"  # Nothing.
    UNFOLLOWED = "unfollowed"  # Nothing: `name` is the limit that was met.


# What an argument can do at each kind of effect.
SINK_KINDS = {
    Kind.SHELL: SHELL | PROGRAM,
    Kind.PROGRAM: PROGRAM,
    Kind.EVAL: EVAL,
    Kind.DYNAMIC_IMPORT: PROGRAM,
    Kind.LOOKUP: PROGRAM,
    Kind.SQL: SQL,
    Kind.READ_ONLY_SQL: SQL,
    Kind.READ: PATH,
    Kind.WRITE: PATH,
    Kind.CONNECT: URL,
    Kind.DESERIALIZE: DESERIALIZE,
}


class Effect(NamedTuple):
    """One thing that code does: where, by calling what, with which value, and through which calls."""

    kind: Kind
    at: Step
    name: str
    value: Value = UNKNOWN
    calls: tuple[Step, ...] = ()


class Summary:
    """All that one run of a function, or the making of one variable, gives and does."""

    __slots__ = (
        "changed",
        "effects",
        "facts",
        "is_approximate",
        "is_partial",
        "parametric_effects",
        "result",
        "scope",
        "uses",
    )

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.is_approximate = (
            False  # Whether a call was skipped, and taken to pass on all that it was given.
        )
        self.is_partial = False  # Whether it was cut short by what happened to be running, as in mutual recursion.
        self.result: Value = UNKNOWN
        self.effects: dict[object, Effect] = {}
        # Those that depend on what a caller passes. Each caller takes them over, filled in.
        self.parametric_effects: dict[object, Effect] = {}
        # What this code calls or reads in turn, with the first place where it does.
        self.uses: dict[Summary, Step] = {}
        # Parameters whose object was changed in place, with what it became.
        self.changed: dict[str, Value] = {}
        # What holds of the arguments whenever the function returns, as when it raises for a bad one.
        self.facts: Facts = {}

    def chains(self) -> dict[Summary, tuple[Step, ...]]:
        """Return this code and all that it uses, each with the shortest chain of calls that leads to it."""
        chains: dict[Summary, tuple[Step, ...]] = {self: ()}
        pending = [self]
        for summary in pending:
            for used, step in summary.uses.items():
                if used not in chains:
                    chains[used] = (*chains[summary], step)
                    pending.append(used)
        return chains
