"""`toolpen rule`."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "name", nargs="?", metavar="RULE", help="a rule's name or code (default: list the rules)"
    )
    choice.add_argument("--all", action="store_true", help="print the whole reference, as Markdown")


def run(arguments: argparse.Namespace) -> int:
    from toolpen_lint.files.settings import rules_named
    from toolpen_lint.reports import reference
    from toolpen_lint.rules import all_rules

    if arguments.name:
        names = rules_named(arguments.name)
        print(
            "\n".join(reference.page(rule) for name, rule in all_rules().items() if name in names),
            end="",
        )
    else:
        print(reference.manual() if arguments.all else reference.listing(), end="")
    return 0
