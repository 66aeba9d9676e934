"""`toolpen serve`."""

import argparse
import os
import signal
import sys
from pathlib import Path

from toolpen.cli.loading import add_loader_arguments
from toolpen_sdk.errors import MissingExtraError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="an image or a source folder")
    parser.add_argument(
        "--http",
        nargs="?",
        const="8000",
        type=_address,
        metavar="[HOST:]PORT",
        help="serve streamable HTTP at /mcp and not stdio (default: 127.0.0.1:8000; port 0 takes a free one)",
    )
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help="the bearer token to demand (or set TOOLPEN_SERVE_TOKEN)",
    )
    add_loader_arguments(parser)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isascii() or not port.isdigit() or int(port) > 65535:
        raise argparse.ArgumentTypeError("write PORT or HOST:PORT, such as 8000 or 0.0.0.0:8000")
    return host.strip("[]") or "127.0.0.1", int(port)


def run(arguments: argparse.Namespace) -> int:
    try:
        from toolpen_runtime.mcp.server import pack_server, serve_stdio
    except ModuleNotFoundError:
        raise MissingExtraError("`toolpen serve`", "mcp", "mcp") from None
    from toolpen.cli.loading import open_pack
    from toolpen_runtime.mcp.http import Listener

    file = arguments.token_file
    token = (
        file.read_text(encoding="utf-8-sig", errors="replace")
        if file
        else os.environ.get("TOOLPEN_SERVE_TOKEN")
    )
    listener = Listener(*arguments.http, token=token) if arguments.http else None
    # A service manager's SIGTERM should close the cells and their folders as the end of the input does.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with open_pack(arguments, arguments.ref) as pack:
        server = pack_server(pack, approved=arguments.approve, audit_log=arguments.audit_log)
        if listener:
            listener.serve(server)
        else:
            serve_stdio(server)
    return 0
