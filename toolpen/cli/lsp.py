"""`toolpen lsp`."""

from __future__ import annotations

import argparse

from toolpen.cli.lint import add_plugin_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_plugin_argument(parser)
    parser.add_argument(
        "--stdio", action="store_true", help="accepted, as some clients add it; it is the only way"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen_lint.lsp.server import serve

    serve(arguments.plugin)
    return 0
