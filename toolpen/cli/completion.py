"""`toolpen completion`."""

import argparse
from collections.abc import Iterator

from toolpen.cli import COMMANDS, build_parser

# The arguments that may be a file or a folder, by what the help calls them.
_PATHS = {"DIR", "FILE", "KEY", "NEW", "OLD", "PATH", "REF", "SOURCE", "SPEC", "tasks", "template"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shell", choices=["bash", "zsh", "tcsh"], help="the shell to write the script for"
    )


def run(arguments: argparse.Namespace) -> int:
    import shtab

    parser = build_parser(list(COMMANDS))
    for action in _actions(parser):
        if (action.metavar or action.dest) in _PATHS:
            vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, shell=arguments.shell))
    return 0


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            yield from (
                inner for subparser in action.choices.values() for inner in _actions(subparser)
            )
