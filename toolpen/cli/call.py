"""`toolpen call REF TOOL JSON`: call one tool of a pack, and print the result as JSON."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolpen.cli.loading import add_loader_arguments, is_terminal, open_pack
from toolpen_sdk.errors import ToolArgumentError, ToolpenError
from toolpen_sdk.text import escape_commands, printable

if TYPE_CHECKING:
    from toolpen_runtime.packs.settings import Debugging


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
    parser.add_argument(
        "--pdb", action="store_true", help="open the debugger where a source folder's tool fails"
    )
    add_loader_arguments(parser, for_a_model=False)


def run(arguments: argparse.Namespace) -> int:
    call = _read_arguments(sys.stdin.buffer.read() if arguments.json == "-" else arguments.json)
    arguments.only_tools = [arguments.name]
    with open_pack(
        arguments,
        arguments.ref,
        approve=lambda name, call: True,  # Whoever types the command has approved the call.
        timeout=arguments.timeout,
        on_output=_show_output,
        debugging=_debugging(arguments),
    ) as pack:
        try:
            pack.tools[0].warm(wait=True)
            result = pack.tools[0].invoke(call)
        except ToolpenError as error:
            traceback = getattr(error.__cause__ or error, "traceback", None)
            if traceback and not arguments.pdb:  # The debugger has shown it.
                _show_output(traceback)
            raise
    _print_result(result, raw=arguments.raw)
    return 0


def _debugging(arguments: argparse.Namespace) -> Debugging | None:
    from toolpen_runtime.packs.settings import Debugging

    folder = Path(arguments.ref).expanduser()
    if arguments.pdb and (not folder.is_dir() or arguments.json == "-"):
        raise ToolpenError("`--pdb` needs a pack's source folder, and stdin free for the debugger.")
    if not folder.is_dir():
        return None
    prompt = _prompt if arguments.pdb or is_terminal() else None
    return Debugging(folder.resolve(), prompt, post_mortem=arguments.pdb)


def _prompt(output: str) -> str:
    print(printable(output), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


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

    from toolpen_sdk.signature.shapes import to_json

    on_terminal = sys.stdout.isatty()
    if raw and isinstance(result, bytes) and not on_terminal:
        sys.stdout.buffer.write(result)
    elif raw and isinstance(result, str):
        print(printable(result) if on_terminal else escape_commands(result))
    else:
        data = json.loads(json.dumps(to_json(result)), parse_constant=str)  # JSON has no NaN.
        text = json.dumps(data, ensure_ascii=False, indent=2 if on_terminal else None)
        can_be_encoded = text.isascii() or "utf" in sys.stdout.encoding.lower()
        if not (can_be_encoded and text.replace("\n", "").isprintable()):
            text = json.dumps(data)  # JSON's own escapes cannot drive a terminal.
        print(escape_commands(text, is_json=True))
