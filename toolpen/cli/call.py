"""`toolpen call REF TOOL JSON`: call one tool of a pack in its cell, and print the result as JSON."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from toolpen.cli.loading import add_loader_arguments, open_pack
from toolpen_sdk.errors import ToolArgumentError
from toolpen_sdk.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ref",
        metavar="REF",
        help="an image file, a Docker or registry reference, or a pack's folder",
    )
    parser.add_argument("name", metavar="TOOL", help="the tool's name")
    # With `nargs="?"`, argparse would take it as left out whenever a flag comes before it.
    about = (
        "the arguments as an object, or - to read them from stdin; leave it out if there are none"
    )
    parser.add_argument("json", metavar="JSON", default="{}", help=about).required = False
    parser.add_argument(
        "--raw", action="store_true", help="write a text or bytes result as it is, not as JSON"
    )
    parser.add_argument(
        "--timeout", type=float, default=60, metavar="SECONDS", help="for a tool that sets no limit"
    )
    add_loader_arguments(parser, for_a_model=False)


def run(arguments: argparse.Namespace) -> int:
    from toolpen_runtime.broker.calls import Broker

    call = _read_arguments(sys.stdin.buffer.read() if arguments.json == "-" else arguments.json)
    arguments.only_tools = [arguments.name]
    with open_pack(
        arguments, arguments.ref, timeout=arguments.timeout, on_output=_show_output
    ) as pack:
        pack.tools[0].warm(wait=True)
        # Whoever types the command has approved the call by doing so.
        broker = Broker(pack.tools, approve=lambda *_: True, audit_log=arguments.audit_log)
        _print_result(broker.call(arguments.name, call), raw=arguments.raw)
    return 0


def _read_arguments(text: str | bytes) -> dict[str, Any]:
    import json

    example = """as in '{"city": "Oslo"}'"""
    try:
        call = json.loads(text)
    except RecursionError:
        raise ToolArgumentError("The arguments are nested too deeply.") from None
    except ValueError as error:
        raise ToolArgumentError(
            f"The arguments are not JSON: {error}. Write an object, {example}."
        ) from None
    if not isinstance(call, dict):
        raise ToolArgumentError(f"The arguments must be a JSON object, {example}.")
    return call


def _show_output(text: str) -> None:
    print(printable(text), end="" if text.endswith("\n") else "\n", file=sys.stderr)


def _print_result(result: object, *, raw: bool) -> None:
    import json

    from toolpen_sdk.schemas import to_json

    if raw and isinstance(result, bytes) and not sys.stdout.isatty():
        sys.stdout.buffer.write(result)
    elif raw and isinstance(result, str):
        print(printable(result) if sys.stdout.isatty() else result)
    else:
        data = json.loads(
            json.dumps(to_json(result)), parse_constant=str
        )  # JSON has no NaN or Infinity.
        text = json.dumps(data, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None)
        # JSON's own escapes keep the output valid where a character could drive a terminal or cannot be encoded.
        is_plain = text.replace("\n", "").isprintable() and (
            text.isascii() or "utf" in sys.stdout.encoding.lower()
        )
        print(text if is_plain else json.dumps(data))
