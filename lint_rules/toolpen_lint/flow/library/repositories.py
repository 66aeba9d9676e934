"""GitPython, which builds command lines for git."""

from __future__ import annotations

from toolpen_lint.flow.domain.containers import element_of, sequence
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.facts import facts_about
from toolpen_lint.flow.domain.operations import sanitized
from toolpen_lint.flow.domain.taint import OPTION, PATH
from toolpen_lint.flow.domain.values import NONE, UNKNOWN, Container, Library, Value, literal
from toolpen_lint.flow.library.command_lines import as_arguments, ends_options
from toolpen_lint.flow.library.files import access
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.frame import Call

REPOSITORY = "git.Repo()"
_READING_COMMANDS = frozenset(
    expand(
        "status diff log show blame branch grep shortlog describe ls_{files,tree} rev_{list,parse}"
    )
)
GIT_COMMANDS = (f"{REPOSITORY}.git.", "git.Git().", "git.cmd.Git().")


def git_command(call: Call, subcommand: str) -> Value:
    """Model `repo.git.diff(...)`. Its keywords become options with values, which are safe."""
    if subcommand not in _READING_COMMANDS:
        _change(call)
    words: list[Value] = [literal("git"), literal(subcommand)]
    rest = call.unplaced.get("*")
    for value in call.positional:
        if type(value) is Container and not value.rest:
            words += value.entries.values()
        elif value is not NONE:
            words.append(element_of(value) if type(value) is Container else value)
    if rest is not None and any(map(ends_options, words)):
        rest = sanitized(rest, OPTION)
    command = sequence(as_arguments([], words), rest)
    if command.tainted:
        call.emit(Kind.COMMAND, command)
    return UNKNOWN


def _open(kind: Kind) -> FunctionModel:
    def model(call: Call) -> Value:
        if not call.arguments:
            return Library(REPOSITORY)
        path = call.get(0, "path")
        access(call, kind, path)
        return Library(REPOSITORY, sanitized(path, PATH))  # Only opening it is a finding.

    return model


def _change(call: Call) -> Value:
    if call.receiver.address is not None:
        call.emit(Kind.WRITE, call.receiver.address)
    return UNKNOWN


def _clone(call: Call) -> Value:
    call.emit(Kind.CONNECT, call.get(0, "url"))
    access(call, Kind.WRITE, call.get(1, "to_path"))
    return Library(REPOSITORY)


def _look_up_revision(call: Call) -> Value:
    call.frame.assume(facts_about(call.first, OPTION))  # It raises for what is no revision.
    return UNKNOWN


def _add_to_index(call: Call) -> Value:
    # Unlike `git add`, this takes a relative path that leaves the working tree.
    if call.first.tainted:
        call.emit(Kind.READ, element_of(call.first))
    return _change(call)


def _list_commits(call: Call) -> Value:
    revision = call.find(0, "rev")
    if revision is not None and revision.tainted:
        call.emit(Kind.COMMAND, sequence([literal("git"), literal("rev-list"), revision]))
    return UNKNOWN


MODELS: dict[str, FunctionModel] = table(
    ("git.{,repo.,repo.base.}Repo", _open(Kind.READ)),
    ("git.{,repo.,repo.base.}Repo.init", _open(Kind.WRITE)),
    ("git.{,repo.,repo.base.}Repo.clone_from", _clone),
    (REPOSITORY + ".{rev_parse,commit}", _look_up_revision),
    (REPOSITORY + ".index.add", _add_to_index),
    (
        REPOSITORY + ".{index.commit,index.reset,index.remove,create_head,create_tag,delete_head}",
        _change,
    ),
    (REPOSITORY + ".iter_commits", _list_commits),
)
