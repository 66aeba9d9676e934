"""This machine's own proxy, from `HTTPS_PROXY` and `NO_PROXY`."""

from __future__ import annotations

import base64
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import unquote, urlsplit

from toolpen_runtime.network.addresses import parse_address
from toolpen_sdk.access.grants import HostRule


@dataclass(frozen=True)
class HttpProxy:
    url: str = field(repr=False)  # It may hold a password, so no message shows it.
    exceptions: str = ""

    @classmethod
    def from_environment(cls) -> HttpProxy | None:
        from urllib.request import getproxies_environment

        proxies = getproxies_environment()
        url = proxies.get("https", "").strip()
        if not url:
            return None
        return cls(url if "://" in url else f"http://{url}", proxies.get("no", ""))

    def serves(self, host: str, port: int) -> bool:
        """Tell whether `NO_PROXY` leaves a host to the proxy."""
        address = parse_address(host)
        for entry in self.exceptions.lower().replace(",", " ").split():
            suffix = "." + entry.lstrip("*.").removesuffix(f":{port}").strip("[]")
            if entry == "*" or f".{host}".endswith(suffix):
                return False
            with suppress(ValueError):
                if address and address in ip_network(entry, strict=False):
                    return False
        return True

    def open_tunnel(self, host: str, port: int, timeout: float) -> socket.socket:
        """Return a connection to a host through the proxy, or raise OSError."""
        try:
            url = urlsplit(self.url)
            address = (url.hostname or "", url.port or 80)
            is_usable = url.scheme == "http" and bool(url.hostname)
        except ValueError:
            is_usable = False
        if not is_usable:
            raise OSError("HTTPS_PROXY must be written as http://HOST:PORT")
        target = HostRule(host, port).address
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if url.username is not None:
            credentials = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(credentials).decode()}")
        try:
            connection = socket.create_connection(address, timeout)
        except OSError as error:
            raise OSError(f"the proxy in HTTPS_PROXY does not answer ({error})") from None
        try:
            connection.sendall("\r\n".join([*lines, "", ""]).encode())
            _check_answer(connection, is_by_address=bool(parse_address(host)))
        except BaseException:
            connection.close()
            raise
        return connection


def _check_answer(connection: socket.socket, *, is_by_address: bool) -> None:
    import http.client

    with http.client.HTTPResponse(connection, method="CONNECT") as answer:
        # Unbuffered, as the server's own first words may follow at once.
        answer.fp.close()
        answer.fp = connection.makefile("rb", buffering=0)  # type: ignore[assignment]
        try:
            answer.begin()
        except http.client.HTTPException:
            raise OSError("the proxy in HTTPS_PROXY did not answer in HTTP") from None
    if answer.status // 100 != 2:
        advice = "To go round the proxy, list the host in NO_PROXY"
        if is_by_address:
            advice += ". To ask the proxy for it by name, list it after --allow-network"
        raise OSError(f"the proxy in HTTPS_PROXY answered {answer.status}. {advice}")
