"""What running some code does to the world, as far as the rules care."""

from __future__ import annotations

import ast
from enum import StrEnum
from typing import NamedTuple

from toolpen_lint.flow.domain.taint import (
    DESERIALIZE,
    EVAL,
    OPTION,
    PATH,
    PROGRAM,
    SHELL,
    SQL,
    URL,
    URL_PATH,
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
    SETTING = "setting"  # The name of a variable that a library reads if it is set.
    CONNECT = "connect"  # The address.
    SIGNED_REQUEST = "signed request"  # The URL of a request that carries a credential.
    READ = "read"  # The path.
    WRITE = "write"  # The path.
    STAT = "stat"  # A path that is only tested for being there.
    SHELL = "shell"  # The command line, on any machine.
    LOCAL_SHELL = "local shell"  # A command line whose programs must be installed with the tool.
    PROGRAM = "program"  # The program, or a command line that no shell reads.
    COMMAND = "command"  # A program with its arguments, which may be sinks in turn.
    INPUT = "input"  # A pair: a command, and what is written to its standard input.
    OPTION = "option"  # An argument that a program may take for an option.
    SCRIPT = "script"  # The path of a file that is run.
    PACKAGE = "package"  # The name of a package that is installed or run.
    EVAL = "eval"  # The code.
    LOOKUP = "lookup"  # The name of a function, in a module where some are dangerous.
    SQL = "sql"  # The statement.
    READ_ONLY_SQL = "read-only sql"  # A statement on a connection that is held read-only.
    QUERY = "query"  # A query in another language, such as XPath.
    DESERIALIZE = "deserialize"  # The bytes, or the file that holds them.
    OUTPUT = "output"  # What is returned, raised, printed or logged.
    VARIABLE_USE = "variable use"  # A variable's value, used other than as a request's credential.
    RETURNED_PATH = "returned path"  # Nothing: the tool returns the path of a scratch file.
    WRAPPED_CALL = "wrapped call"  # The arguments that a decorator gives its function.
    NO_TIMEOUT = "no timeout"  # Nothing.
    UNFOLLOWED = "unfollowed"  # Nothing: `name` is the limit that was met.


# What an argument must be sanitized for, at each kind of effect that is a sink.
SINK_KINDS = {
    Kind.SHELL: SHELL | PROGRAM,
    Kind.PROGRAM: PROGRAM,
    Kind.OPTION: OPTION,
    Kind.SCRIPT: PATH,
    Kind.PACKAGE: PROGRAM,
    Kind.EVAL: EVAL,
    Kind.DYNAMIC_IMPORT: PROGRAM,
    Kind.LOOKUP: PROGRAM,
    Kind.SQL: SQL,
    Kind.READ_ONLY_SQL: SQL,
    Kind.QUERY: SQL,
    Kind.READ: PATH,
    Kind.WRITE: PATH,
    Kind.CONNECT: URL,
    Kind.SIGNED_REQUEST: URL_PATH,
    Kind.DESERIALIZE: DESERIALIZE,
}


class Credential(NamedTuple):
    """A key in a request."""

    place: str
    """Either "header" or "query"."""
    name: str
    variable: str = ""
    """The environment variable that it is made from, if there is one."""
    is_unchanged: bool = False
    """Whether it holds that variable's very value."""


class Request(NamedTuple):
    """What is known of an HTTP request besides its URL."""

    method: str
    """In capitals, or empty if it is not known."""
    credentials: frozenset[Credential] = frozenset()


class Effect(NamedTuple):
    """One thing that code does: where, by calling what, with which value, through which calls."""

    kind: Kind
    at: Step
    name: str
    value: Value = UNKNOWN
    calls: tuple[Step, ...] = ()
    request: Request | None = None


class Summary:
    """The result and the effects of one function, or of the making of one variable."""

    __slots__ = (
        "awaited",
        "changed",
        "cycle",
        "effects",
        "facts",
        "is_approximate",
        "is_partial",
        "parametric_effects",
        "result",
        "scope",
        "skipped",
        "uses",
    )

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        # Whether a call was skipped, and taken to pass on all that it was given.
        self.is_approximate = False
        # Whether it was cut short by a limit.
        self.is_partial = False
        # The functions that it calls in mutual recursion, whose results were not yet known.
        self.awaited: frozenset[ast.AST] = frozenset()
        # For the function that was entered first, the others of such a recursion.
        self.cycle: frozenset[object] = frozenset()
        # The functions that it calls and that were not followed, as they only compute.
        self.skipped: tuple[Scope, ...] = ()
        self.result: Value = UNKNOWN
        self.effects: dict[object, Effect] = {}
        # Those that hold placeholders. Each caller takes them over, with its own arguments.
        self.parametric_effects: dict[object, Effect] = {}
        # What this code calls or reads in turn, with the first place where it does.
        self.uses: dict[Summary, Step] = {}
        # The parameters whose object was changed in place, with what it became.
        self.changed: dict[str, Value] = {}
        # What holds of the arguments whenever the function returns, as when it raises for others.
        self.facts: Facts = {}

    def chains(self) -> dict[Summary, tuple[Step, ...]]:
        """Return this code and all that it uses, each with the shortest chain of calls to it."""
        chains: dict[Summary, tuple[Step, ...]] = {self: ()}
        pending = [self]
        for summary in pending:
            for used, step in summary.uses.items():
                if used not in chains:
                    chains[used] = (*chains[summary], step)
                    pending.append(used)
        return chains
