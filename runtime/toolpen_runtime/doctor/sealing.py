"""Proving a sealed secret: a real tool cell sends a made-up key to a server on loopback."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

from toolpen_runtime.doctor import key_probe
from toolpen_runtime.doctor.key_probe import HOST, SECRET, send_key
from toolpen_runtime.executors.choice import Executor
from toolpen_runtime.executors.protocol import Limits
from toolpen_runtime.image.build.code import code_image
from toolpen_runtime.network.authority import Authority
from toolpen_runtime.packs.granting import Provisions
from toolpen_runtime.packs.loading import Pack
from toolpen_runtime.packs.settings import PackSettings
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.manifest import Manifest, ToolEntry


def check_sealed_secret(executor: Executor) -> tuple[str, bool, str]:
    """Return the control's name, whether it holds, and what was observed."""
    key, authority = secrets.token_hex(20), Authority([HOST])
    with _echo_server(authority) as (address, requests):
        provisions = Provisions(
            secrets={SECRET: key}, hosts={HOST: address}, certificates=authority.certificate
        )
        try:
            seen = _call_probe(replace(executor, limits=Limits()), provisions)
        except ToolpenError as error:
            return "sealed secret", False, f"not proven: {error}"
    return "sealed secret", *judge(key, requests, seen)


def judge(key: str, requests: list[Message], seen: str) -> tuple[bool, str]:
    """Judge by the headers that the server got, and by all that the tool saw."""
    if key in seen:
        return False, "the tool saw the key"
    if [headers["Authorization"] for headers in requests] != [f"Bearer {key}"]:
        return False, "the server did not get the key"
    if key in requests[0].get("X-Stray", ""):
        return False, "the key went into another header too"
    return True, "the server got the key, and the tool never saw it, even echoed"


def _call_probe(executor: Executor, provisions: Provisions) -> str:
    # This image has toolpen and its libraries from this machine, so no index is asked.
    image = code_image(["toolpen"], executor.base, executor.platform)
    entry = ToolEntry(send_key.spec, f"{key_probe.__name__}:{send_key.name}")
    manifest = Manifest("doctor", "1", tools=(entry,))
    with Pack(manifest, [entry], PackSettings(image, executor, provisions)) as pack:
        return bytes(pack[send_key.name]())[::-1].decode(errors="replace")


@contextmanager
def _echo_server(authority: Authority) -> Iterator[tuple[str, list[Message]]]:
    """Serve HTTPS on loopback. Yield the address, and a list that gets each request's headers."""
    requests: list[Message] = []

    class Echo(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            requests.append(self.headers)
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{self.headers}".encode())

    with TCPServer(("127.0.0.1", 0), Echo) as server:
        server.socket = authority.server_context(HOST).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", requests
        finally:
            server.shutdown()
