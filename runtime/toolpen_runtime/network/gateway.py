"""The broker's end of one tool cell's connections. Every byte that it receives may be forged."""

from __future__ import annotations

import errno
import socket
import threading
from collections.abc import Callable, Iterable, Mapping

from toolpen_runtime.cell import network_wire as wire
from toolpen_runtime.cell.network_streams import Streams
from toolpen_runtime.network.routes import (
    Refusal,
    Resolver,
    Routes,
    connect,
    parse_hosts,
    system_resolver,
)

MAX_CONNECTIONS = 128
_MAX_UNREAD_ANSWERS = 10_000


def check_hosts(hosts: Mapping[str, str] | None) -> None:
    """Raise GrantError if a loader's `hosts=` is malformed."""
    parse_hosts(hosts)


class Gateway:
    """Decides on each connection that a cell asks for, makes it, and carries its bytes.

    `report(host, port, refusal)` is told of each decision before the cell is. The port is 0 for a bare lookup.
    """

    def __init__(
        self,
        rules: Iterable[str],
        *,
        allowed: Iterable[str] = (),
        hosts: Mapping[str, str] | None = None,
        isolated: bool,
        send: Callable[[bytes], None],
        report: Callable[[str, int, str | None], None],
        resolve: Resolver = system_resolver,
    ) -> None:
        rules = list(rules)
        self.settings = {"rules": rules, "isolated": isolated}
        self._routes = Routes(rules, allowed=allowed, hosts=hosts, resolve=resolve)
        self._report = report
        self._streams = Streams(send)
        # A lookup cannot be cancelled, so attempts are counted apart from streams, which the cell can drop.
        self._attempts = threading.Semaphore(MAX_CONNECTIONS)
        self._last_number = 0

    def receive(self, frame: bytes) -> None:
        """Act on one frame without blocking. Raise ValueError for one that toolpen's relay would never send."""
        kind, number, payload = wire.unpack(frame)
        if kind == wire.OPEN:
            port, host = wire.unpack_text(payload)
            self._open(number, host, port)
        elif kind == wire.REFUSED:
            # The relay has refused a tool by itself. Its words are not repeated: the verdict is reached again here.
            port, host = wire.unpack_text(payload)
            self._refusal(host, port)
        else:
            self._streams.receive(kind, number, payload)

    def close(self) -> None:
        self._streams.close()

    def _refusal(self, host: str, port: int) -> str | None:
        try:
            self._routes.check_grant(host, port)
        except Refusal as refusal:
            self._report(host[:253], port, str(refusal))
            return str(refusal)
        return None

    def _open(self, number: int, host: str, port: int) -> None:
        if number <= self._last_number:
            raise ValueError("a connection's number was used twice")
        if self._streams.backlog > _MAX_UNREAD_ANSWERS:
            raise ValueError("connections were asked for and the answers never read")
        self._last_number = number
        if refusal := self._refusal(host, port):
            self._fail(number, errno.EACCES, refusal)
        elif self._streams.make_room(MAX_CONNECTIONS) and self._attempts.acquire(blocking=False):
            self._streams.add(number)
            threading.Thread(
                target=self._dial, args=(number, host, port), name="toolpen-dial", daemon=True
            ).start()
        else:
            refusal = (
                f"Network access to {wire.spell(host, port)} was refused: a cell may have {MAX_CONNECTIONS} "
                "connections open at once. Close some first."
            )
            self._report(host, port, refusal)
            self._fail(number, errno.EMFILE, refusal)

    def _dial(self, number: int, host: str, port: int) -> None:
        refusal = None
        try:
            try:
                endpoints = self._routes.route(host, port)
            except Refusal as error:
                refusal = str(error)
                raise
            finally:
                self._report(host, port, refusal)
            connection = connect(endpoints)
        except OSError as error:
            problem = (
                refusal
                or f"Could not connect to {wire.spell(host, port)}: {error.strerror or error}"
            )
            self._fail(number, _error_code(error), problem)
        except Exception as error:  # Such as an audit log that cannot be written.
            self._fail(
                number,
                errno.EIO,
                f"The broker did not connect to {wire.spell(host, port)}: {error}",
            )
        else:
            self._streams.attach(number, connection, tell=True)
        finally:
            self._attempts.release()

    def _fail(self, number: int, code: int, problem: str) -> None:
        self._streams.drop(number)
        # By name, since the host and the cell may number their errors differently.
        self._streams.post(
            wire.pack_text(wire.FAILED, number, 0, f"{errno.errorcode.get(code, 'EIO')} {problem}")
        )


def _error_code(error: OSError) -> int:
    codes = {
        Refusal: errno.EACCES,
        socket.gaierror: errno.EHOSTUNREACH,
        TimeoutError: errno.ETIMEDOUT,
    }
    return codes.get(type(error)) or error.errno or errno.EIO
