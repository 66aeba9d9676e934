"""`toolpen completion`."""

import argparse

from toolpen.cli import COMMANDS, build_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "tcsh"], help="the shell to write the script for")


def run(arguments: argparse.Namespace) -> int:
    import shtab

    print(shtab.complete(build_parser(list(COMMANDS)), shell=arguments.shell))
    return 0
