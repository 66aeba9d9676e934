"""The `toolpen` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int`.
"""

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
    "lsp": "Run the language server, for editors",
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
    "cache": "Show, trim or empty what toolpen keeps",
    "doctor": "Test this machine's sandbox from the inside",
    "completion": "Print a shell completion script",
}


def build_parser(commands: list[str]) -> argparse.ArgumentParser:
    """Return the parser. Only the modules of `commands` are imported, for a quick start."""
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
    """Run a command, and return 0 if all is well, 1 for findings or a failure, 2 for bad input."""
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # A command shows no line by which to tell repeats apart.
    warnings.filterwarnings("once", category=UserWarning, append=True)
    python_style, warnings.formatwarning = warnings.formatwarning, _format_warning
    try:
        arguments = build_parser([word for word in argv[:1] if word in COMMANDS]).parse_args(argv)
        code: int = import_module(f"toolpen.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except ToolpenError as error:
        return _fail(str(error), error.exit_code)
    except ModuleNotFoundError as error:
        if str(error.name).startswith("toolpen"):
            raise
        # An install for production lacks what only authors need, such as the linter's libraries.
        return _fail(
            f"this command needs `{error.name}`. Install toolpen with its dependencies.", 2
        )
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would complain again at exit.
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
