"""The `toolpen` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int`."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from importlib import import_module

from toolpen_sdk import __version__
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.text import printable

COMMANDS = {
    "new": "Generate a pack or a tool",
    "lint": "Check tools without running them",
    "rule": "Explain a lint rule",
    "migrate": "Port smolagents code to toolpen",
    "lock": "Pin a pack's dependencies, with hashes",
    "check": "Run the gate: lint, ruff, tests and the lock",
    "build": "Run the gate, then write the pack's image",
    "inspect": "Show what an image holds, without running it",
    "diff": "Compare two releases of a pack",
    "publish": "Push an image to a registry",
    "call": "Call one tool of a pack",
    "run": "Give an agent a task",
    "serve": "Offer a pack's tools over MCP",
    "compare": "Run tasks under each kind of agent",
    "doctor": "Prove the walls of a cell from inside it",
    "completion": "Print a shell completion script",
}


def build_parser(commands: list[str]) -> argparse.ArgumentParser:
    """Build the parser, importing only the modules of `commands` so that start-up stays quick."""
    parser = argparse.ArgumentParser(
        prog="toolpen", description="Write, check, pack and run tools for LLM agents."
    )
    parser.add_argument("--version", action="version", version=f"toolpen {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in commands or COMMANDS:
        subparser = subparsers.add_parser(
            name, help=COMMANDS[name], description=f"{COMMANDS[name]}."
        )
        if commands:
            import_module(f"toolpen.cli.{name}").add_arguments(subparser)
    return parser


def main(argv: list[str] | None = None) -> int:
    """Run one command, and give its exit code: 0 fine, 1 findings or a failure, 2 bad usage or input."""
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    warnings.filterwarnings(
        "once", category=UserWarning, append=True
    )  # A command shows no line to tell them apart by.
    python_style, warnings.formatwarning = warnings.formatwarning, _format_warning
    try:
        arguments = build_parser([word for word in argv[:1] if word in COMMANDS]).parse_args(argv)
        code: int = import_module(f"toolpen.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except ToolpenError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    finally:
        warnings.formatwarning = python_style
    return code


def _format_warning(message: Warning | str, *place: object, **more: object) -> str:
    return f"warning: {printable(str(message))}\n"


def _fail(message: str, code: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return code
