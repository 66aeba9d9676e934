"""`toolpen rule`."""

from __future__ import annotations

import argparse

from toolpen.cli.lint import add_plugin_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "name", nargs="?", metavar="RULE", help="a rule's name or code (default: list the rules)"
    )
    choice.add_argument("--all", action="store_true", help="print the built-in rules, as Markdown")
    add_plugin_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    from toolpen_lint.engine.plugins import load_plugins
    from toolpen_lint.reports import reference

    catalog = load_plugins(arguments.plugin).catalog
    if arguments.name:
        names = catalog.named(arguments.name)
        pages = (reference.page(rule) for name, rule in catalog.rules.items() if name in names)
        print("\n".join(pages), end="")
    else:
        print(reference.manual() if arguments.all else reference.listing(catalog.rules), end="")
    return 0
