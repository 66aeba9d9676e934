"""The options of the commands that import a pack's source: `check`, `build` and `diff`."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from toolpen.cli.lint import add_plugin_argument
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen.gate.isolation import Isolation
    from toolpen_sdk.packs.pack_config import PackConfig


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--executor",
        default="auto",
        metavar="NAME",
        help="where the pack's code runs (default: auto); local is no sandbox",
    )
    parser.add_argument(
        "--env",
        action="append",
        default=[],
        type=_variable,
        metavar="NAME[=VALUE]",
        help="hand the pack's code this variable; it gets no others",
    )


def add_gate_options(parser: argparse.ArgumentParser) -> None:
    add_source_options(parser)
    add_plugin_argument(parser)
    parser.add_argument(
        "--timeout",
        default=600.0,
        type=_seconds,
        metavar="SECONDS",
        help="how long the tests may take (default: 600)",
    )


def add_accept_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept", action="append", default=[], metavar="NAME", help="accept a change by its name"
    )


def isolation_for(config: PackConfig, arguments: argparse.Namespace) -> Isolation:
    from toolpen.gate.isolation import choose_isolation

    env = dict(arguments.env)
    return choose_isolation(config, arguments.executor, env, arguments.timeout, notify)


def notify(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _variable(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not name.isidentifier():
        raise argparse.ArgumentTypeError("write NAME or NAME=VALUE")
    if not has_value and name not in os.environ:
        raise argparse.ArgumentTypeError(f"{name} is not set")
    return name, value if has_value else os.environ[name]


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < 1e6:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("write a number of seconds, from 0 to a million")
