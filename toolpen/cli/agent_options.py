"""The flags that `run` and `compare` share, and the models and agents made from them."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolpen.cli.loading import add_loader_arguments, executor_options, terminal_approver
from toolpen_sdk.errors import ToolpenError

if TYPE_CHECKING:
    from toolpen_runtime.models.base import Model

DEFAULT_STEPS = 20


def add_agent_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--pack",
        action="append",
        default=[],
        metavar="REF",
        help="a pack whose tools to use (repeatable)",
    )
    add(
        "--model",
        metavar="PROVIDER/NAME",
        help="the provider is openai, anthropic, huggingface or litellm",
    )
    add("--api-base", metavar="URL", help="the model's server, such as http://localhost:11434/v1")
    add(
        "--model-option",
        action="append",
        default=[],
        type=_option,
        metavar="NAME=VALUE",
        help="an argument for the model, such as temperature=0 (repeatable)",
    )
    add(
        "--max-steps",
        type=whole_number,
        metavar="N",
        help=f"the most steps for a task (default: {DEFAULT_STEPS})",
    )
    add(
        "--step-timeout",
        type=seconds,
        metavar="SECONDS",
        help="the time for one step's code (default: 60)",
    )
    add("--instructions", metavar="TEXT", help="added to the system prompt")
    add(
        "--allow-import",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that the model's code may import (repeatable)",
    )
    add_flow_argument(parser)
    add_loader_arguments(parser)


def add_flow_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-check-flows",
        dest="check_flows",
        action="store_false",
        help="ask for no approval of calls that follow outside text, such as a web page's",
    )


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    name = name.replace("-", "_")
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, such as temperature=0, not {text!r}")
    if name in ("api_key", "token"):
        raise argparse.ArgumentTypeError(
            "others can read a command line: set the provider's environment variable"
        )
    if name in ("model_id", "api_base", "base_url"):
        raise argparse.ArgumentTypeError(f"use {'--model' if name == 'model_id' else '--api-base'}")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number of 1 or more, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"give a positive number of seconds, not {text!r}")
    return float(text)


def make_model(arguments: argparse.Namespace) -> Model:
    from toolpen_runtime.models.choice import choose_model

    if not arguments.model:
        raise ToolpenError("Name a model with --model provider/name, such as --model openai/gpt-5.")
    return choose_model(
        arguments.model, api_base=arguments.api_base, **dict(arguments.model_option)
    )


def agent_options(arguments: argparse.Namespace, **more: Any) -> dict[str, Any]:
    """Return the keywords for `make_agent` that the flags stand for."""
    limit = {"timeout": arguments.step_timeout} if arguments.step_timeout else {}
    return {
        **more,
        "max_steps": arguments.max_steps or DEFAULT_STEPS,
        "instructions": arguments.instructions,
        "approve": terminal_approver(arguments),
        "check_flows": arguments.check_flows,
        "audit_log": arguments.audit_log,
        "for_code": {
            "additional_authorized_imports": arguments.allow_import,
            "executor_type": arguments.executor,
            "executor_kwargs": executor_options(arguments) | limit,
        },
    }


@contextmanager
def ending_on_sigterm(exit_code: int = 128 + signal.SIGTERM) -> Iterator[None]:
    """Have SIGTERM unwind the stack, so that results are saved and packs are closed."""

    def end(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut that short.
        sys.exit(exit_code)

    before = signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def check_writable(flag: str, path: Path | None) -> None:
    """Refuse a place for results now, rather than after the model has been paid for."""
    if path is None:
        return
    if path.is_dir():
        raise ToolpenError(f"{flag} {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise ToolpenError(
            f"{flag} {path}: the folder {path.parent} does not exist. Make it first."
        )
    is_device = path.exists() and not path.is_file()
    if not os.access(path if is_device else path.parent, os.W_OK):
        raise ToolpenError(f"{flag} {path}: you may not write there. Choose another place.")
