"""`toolpen serve`."""

import argparse
import os
import secrets
import sys
from pathlib import Path

from toolpen.cli.agent_options import add_flow_argument, ending_on_sigterm, seconds, whole_number
from toolpen.cli.loading import add_loader_arguments
from toolpen_sdk.errors import MissingExtraError, ToolpenError

TOKEN_VARIABLE = "TOOLPEN_SERVE_TOKEN"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="an image or a source folder")
    add_flow_argument(parser)
    http = parser.add_argument_group("HTTP")
    http.add_argument(
        "--http",
        nargs="?",
        const="8000",
        type=_address,
        metavar="[HOST:]PORT",
        help="serve at /mcp and not on stdio (default: 127.0.0.1:8000; port 0 takes a free one)",
    )
    http.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help=f"a bearer token on each line, one for each caller (default: {TOKEN_VARIABLE}, or "
        "else a new token, which is printed)",
    )
    http.add_argument(
        "--max-callers",
        type=whole_number,
        default=16,
        metavar="N",
        help="how many callers may have tools running at once (default: 16)",
    )
    http.add_argument(
        "--idle-timeout",
        type=seconds,
        default=1800,
        metavar="SECONDS",
        help="close a caller's tools after this long without a call (default: 1800)",
    )
    http.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="take requests with this Origin header, besides those of localhost (repeatable)",
    )
    add_loader_arguments(parser)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isascii() or not port.isdigit() or int(port) > 65535:
        raise argparse.ArgumentTypeError("write PORT or HOST:PORT, such as 8000 or 0.0.0.0:8000")
    return host.strip("[]") or "127.0.0.1", int(port)


def run(arguments: argparse.Namespace) -> int:
    try:
        from toolpen_runtime.mcp.server import PackServer
    except ImportError:
        raise MissingExtraError("`toolpen serve`", "mcp", '"mcp>=2.4"') from None
    from toolpen.cli.loading import open_pack
    from toolpen_runtime.mcp.callers import Callers
    from toolpen_runtime.mcp.http import Listener
    from toolpen_runtime.mcp.stdio import serve_stdio

    if arguments.http:
        tokens = _tokens(arguments.token_file)
        serve = Listener(*arguments.http, tokens=tokens, origins=arguments.allow_origin).serve
    elif arguments.token_file:
        raise ToolpenError("--token-file has no effect without --http. Add that, or leave it out.")
    else:
        serve = serve_stdio
    with (
        ending_on_sigterm(exit_code=0),
        open_pack(arguments, arguments.ref) as pack,
        Callers(
            pack,
            audit_log=arguments.audit_log,
            check_flows=arguments.check_flows,
            max_callers=arguments.max_callers,
            idle_seconds=arguments.idle_timeout if arguments.http else None,
        ) as callers,
    ):
        serve(PackServer(callers, approved=arguments.approve))
    return 0


def _tokens(file: Path | None) -> list[str]:
    from toolpen_runtime.mcp.http import read_tokens

    if file:
        return read_tokens(file.read_text(encoding="utf-8-sig", errors="replace"), str(file))
    if TOKEN_VARIABLE in os.environ:
        return read_tokens(os.environ[TOKEN_VARIABLE], TOKEN_VARIABLE)
    token = secrets.token_hex(24)
    print(f"Clients must send the header Authorization: Bearer {token}", file=sys.stderr)
    return [token]
