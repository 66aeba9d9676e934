"""The host's end of one tool cell's connections. Every byte that it receives may be forged."""

from __future__ import annotations

import errno
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from toolpen_runtime.cell import network_wire as wire
from toolpen_runtime.cell.network_streams import Streams
from toolpen_runtime.network.addresses import parse_address
from toolpen_runtime.network.routes import Refusal, Route, Routes, refusal_of
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.access.network_rules import plain_host
from toolpen_sdk.errors import ToolpenError

if TYPE_CHECKING:
    from toolpen_runtime.network.interception import Interception
    from toolpen_runtime.network.names import NameCheck

MAX_CONNECTIONS = 128
MAX_UNREAD_ANSWERS = 10_000

_ERROR_CODES = {
    Refusal: errno.EACCES,
    socket.gaierror: errno.EHOSTUNREACH,
    TimeoutError: errno.ETIMEDOUT,
}


class Gateway:
    """Decides on each connection that a cell asks for, makes it, and carries its bytes.

    Args:
        grants: All that the cell's tools declared.
        routes: The address rules for those grants.
        interception: Needed if a host has a sealed key, or is granted by method and path.
        isolated: Whether the cell has a network of its own.
        send: Sends a frame to the cell.
        report: Is told `(host, port, refusal)` for each connection, before the cell is, and
            `(host, port, refusal, method, path)` for each request that is read. The port is 0
            for a bare lookup. If it raises, nothing is sent.
        running: Returns the grants of the calls that are running, which judge each request.
    """

    def __init__(
        self,
        grants: Grants,
        routes: Routes,
        interception: Interception | None = None,
        *,
        isolated: bool,
        send: Callable[[bytes], None],
        report: Callable[..., None],
        running: Callable[[], Iterable[Grants]] = tuple,
    ) -> None:
        self.settings = {
            "rules": sorted({rule.address for rule in grants.rules}),
            "isolated": isolated,
            "window": wire.MAX_DOWNLOAD_WINDOW,
        }
        self._grants, self._routes, self._interception = grants, routes, interception
        self._report, self._running = report, running
        self._streams = Streams(send, max_credit=wire.MAX_DOWNLOAD_WINDOW)
        # A lookup cannot be cancelled, so threads are counted apart from streams, which a cell can
        # drop. An inspected connection keeps its thread, and may outlive its stream a moment.
        self._threads = threading.Semaphore(2 * MAX_CONNECTIONS)
        self._last_number = 0

    def receive(self, frame: bytes) -> None:
        """Act on one frame without blocking. Raise ValueError for one that no relay would send."""
        kind, number, payload = wire.unpack(frame)
        if kind == wire.OPEN:
            port, host = wire.unpack_text(payload)
            self._open(number, host, port)
        elif kind == wire.REFUSED:
            # The relay has refused a tool by itself. Its word is not taken, but checked again.
            port, host = wire.unpack_text(payload)
            self._refuse_ungranted(host, port)
        else:
            self._streams.receive(kind, number, payload)

    def close(self) -> None:
        self._streams.close()

    def _refuse_ungranted(self, host: str, port: int) -> str | None:
        try:
            self._routes.check_grant(host, port)
        except Refusal as refusal:
            self._report(host[:253], port, str(refusal))
            return str(refusal)
        return None

    def _open(self, number: int, host: str, port: int) -> None:
        from toolpen_runtime.network.names import NameCheck

        if number <= self._last_number:
            raise ValueError("a connection's number was used twice")
        if self._streams.backlog > MAX_UNREAD_ANSWERS:
            raise ValueError("connections were asked for and the answers never read")
        self._last_number = number
        refusal = self._refuse_ungranted(host, port)
        host = plain_host(host)
        if refusal:
            self._fail(number, errno.EACCES, refusal)
        elif self._streams.make_room(MAX_CONNECTIONS) and self._threads.acquire(blocking=False):
            check = NameCheck(host, port, partial(self._accepts_name, host, port))
            self._streams.add(number, partial(self._screen, check))
            threading.Thread(
                target=self._serve, args=(number, check), name="toolpen-dial", daemon=True
            ).start()
        else:
            reason = f"at most {MAX_CONNECTIONS} connections may be open. Close some first"
            refusal = str(refusal_of(host, port, reason))
            self._report(host, port, refusal)
            self._fail(number, errno.EMFILE, refusal)

    def _accepts_name(self, host: str, port: int, name: str) -> bool:
        """A connection to a bare address may also ask for a name that is granted outright."""
        if name == host or not parse_address(host):
            return name == host
        return self._grants.allows_host(name, port) and not self._is_inspected(name, port)

    def _screen(self, check: NameCheck, data: memoryview) -> bool:
        """Tell whether bytes from the cell may go on."""
        try:
            check.feed(data)
        except Refusal as refusal:
            self._report(check.host, check.port, str(refusal))
            return False
        return True

    def _is_inspected(self, host: str, port: int) -> bool:
        return bool(self._grants.seals_for(host, port)) or self._grants.limits_requests(host, port)

    def _serve(self, number: int, check: NameCheck) -> None:
        host, port = check.host, check.port
        there = wire.join_host_port(host, port)
        try:
            route = self._route(host, port)
            server = route.connect()
        except Refusal as refusal:
            self._fail(number, errno.EACCES, str(refusal))
        except OSError as error:
            code = _ERROR_CODES.get(type(error)) or error.errno or errno.EIO
            self._fail(number, code, f"Could not connect to {there}: {error.strerror or error}")
        except Exception as error:  # Such as an audit log that cannot be written.
            self._fail(number, errno.EIO, f"No connection was made to {there}: {error}")
        else:
            if self._is_inspected(host, port):
                self._inspect(number, check, route, server)
            else:
                self._streams.attach(number, server, tell=True)
        finally:
            self._threads.release()

    def _route(self, host: str, port: int) -> Route:
        refusal = None
        try:
            return self._routes.route(host, port)
        except Refusal as error:
            refusal = str(error)
            raise
        finally:
            self._report(host, port, refusal)

    def _inspect(self, number: int, check: NameCheck, route: Route, server: socket.socket) -> None:
        from toolpen_runtime.network.inspection import Inspection
        from toolpen_runtime.network.policy import Policy

        assert self._interception, "these grants need an interception"
        grants, host, port = self._grants, check.host, check.port

        def report(*details: str | None) -> None:
            if not check.has_refused:  # That was reported, and is why the connection ended.
                self._report(host, port, *details)

        policy = Policy(
            host,
            port,
            keys=self._interception.keys_for(grants, host, port),
            running=self._running if grants.limits_requests(host, port) else None,
            allows_plain_keys=route.is_users_own,
        )
        inspection = Inspection(
            policy,
            tls_for_tool=self._interception.authority_for(grants).server_context,
            tls_for_server=self._interception.client_context,
            report=report,
            is_open=partial(self._streams.is_open, number),
        )
        cells_end, our_end = socket.socketpair()
        our_end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, wire.MAX_DOWNLOAD_WINDOW)
        self._streams.attach(number, cells_end, tell=True)
        with suppress(
            ToolpenError
        ):  # The audit log cannot be written, so the request was not sent.
            inspection.run(our_end, server)

    def _fail(self, number: int, code: int, problem: str) -> None:
        self._streams.drop(number)
        # By name, since the host and the cell may number their errors differently.
        name = errno.errorcode.get(code, "EIO")
        self._streams.post(wire.pack_text(wire.FAILED, number, 0, f"{name} {problem}"))
