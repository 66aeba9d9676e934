"""Reading the HTTP on one connection: TLS ends here, and begins again towards the real server."""

from __future__ import annotations

import selectors
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

import h11

from toolpen_runtime.network.keys import Headers, Scrubber
from toolpen_runtime.network.names import TLS_HANDSHAKE
from toolpen_runtime.network.peers import MAX_HEAD_BYTES, Peer
from toolpen_runtime.network.policy import Policy, describe
from toolpen_runtime.network.replies import PlainBody, UnreadableBody, open_body
from toolpen_runtime.network.routes import Refusal, refusal_of

_HANDSHAKE_SECONDS = 30.0
_DRAIN_SECONDS = 2.0
_POLL_SECONDS = 1.0


class _Finished(Exception):
    """The connection is over, and there is nothing to report."""


class _BadGateway(Exception):
    """The server failed. The message holds no byte of its reply, which could be a key."""


@dataclass
class Inspection:
    """Carries a tool's requests to a server and the replies back, one at a time, on one thread."""

    policy: Policy
    tls_for_tool: Callable[[str], ssl.SSLContext]
    tls_for_server: Callable[[], ssl.SSLContext]
    report: Callable[..., None]
    """Takes a refusal or None, then perhaps a method and a path. If it raises, nothing is sent."""
    is_open: Callable[[], bool]
    """Tells whether the cell still has the connection."""

    def run(self, tool: socket.socket, server: socket.socket) -> None:
        """Serve the connection to its end, and close both sockets."""
        self._tool, self._server = Peer(tool, h11.SERVER), Peer(server, h11.CLIENT)
        self._scrubber = Scrubber(self.policy.keys)
        self._body: PlainBody | None = None
        self._request: h11.Request | None = None
        self._is_server_ready = self._is_server_deaf = self._may_distrust = False
        try:
            # h11's own errors quote headers, and so must reach no log.
            with suppress(_Finished, OSError, h11.ProtocolError):
                self._serve()
            self._end_tls()
            if self._may_distrust:
                self._report_distrust()
        finally:
            self._tool.socket.close()
            self._server.socket.close()

    def _serve(self) -> None:
        try:
            self._accept_tls()
            while True:
                self._pass_request()
                self._pass_reply()
                if not self._start_next_exchange():
                    self._wait_for_either()
        except Refusal as refusal:
            self._fail(HTTPStatus.FORBIDDEN, str(refusal))
        except (_BadGateway, UnreadableBody) as error:
            problem = f"The request to {self.policy.host} failed: {error}."
            self._fail(HTTPStatus.BAD_GATEWAY, problem)

    def _accept_tls(self) -> None:
        tool = self._tool
        tool.socket.settimeout(None)
        if tool.socket.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
            self._may_distrust = True
            context = self.tls_for_tool(self.policy.host)
            tool.socket = context.wrap_socket(tool.socket, server_side=True)
        tool.socket.setblocking(False)

    def _report_distrust(self) -> None:
        reason = (
            f"{self.policy.why_inspected}, and the client ended TLS without sending one. "
            "It may pin a certificate, ignore SSL_CERT_FILE, or speak only HTTP/2"
        )
        self.report(str(refusal_of(self.policy.host, self.policy.port, reason)))

    def _pass_request(self) -> None:
        """Queue for the server all that the tool has sent of its request."""
        while True:
            try:
                event = self._tool.http.next_event()
            except h11.RemoteProtocolError:
                if self._tool.has_ended:
                    raise _Finished from None
                reason = (
                    f"{self.policy.why_inspected}, and this is not well-formed HTTP/1.1 "
                    f"with headers of at most {MAX_HEAD_BYTES // 1024} KiB"
                )
                raise refusal_of(self.policy.host, self.policy.port, reason) from None
            if isinstance(event, h11.Request):
                self._server.queue(self._admit(event))
            elif isinstance(event, h11.Data):
                self._server.queue(event)
            elif isinstance(event, h11.EndOfMessage):
                self._server.queue(h11.EndOfMessage())  # Trailers would be headers unchecked.
            else:
                break
        self._write_to_server()
        if self._tool.has_ended:
            self._on_tool_ended()

    def _admit(self, request: h11.Request) -> h11.Request:
        self._request, self._may_distrust = request, False
        admitted = self.policy.admit(request, is_tls=self._tool.is_tls, scrubber=self._scrubber)
        if not self._is_server_ready:
            self._open_server()
        self.report(None, *describe(request))
        return admitted

    def _open_server(self) -> None:
        server = self._server
        server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tool.is_tls:
            server.socket.settimeout(_HANDSHAKE_SECONDS)
            try:
                context = self.tls_for_server()
                server.socket = context.wrap_socket(server.socket, server_hostname=self.policy.host)
            except ssl.SSLCertVerificationError as error:
                raise _BadGateway(
                    f"its certificate is not trusted ({error.verify_message}). "
                    "A private authority is given with `ca_file` or --ca-file"
                ) from None
            except OSError as error:
                raise _BadGateway(f"the TLS handshake failed ({error})") from None
        server.socket.setblocking(False)
        self._is_server_ready = True

    def _write_to_server(self) -> None:
        try:
            if not self._is_server_deaf:
                self._server.write()
        except OSError:
            self._is_server_deaf = True  # It may have answered early, and that is still to be read.
        if self._is_server_deaf:
            self._server.unsent.clear()

    def _on_tool_ended(self) -> None:
        # Without TLS, a client may close its sending half and still wait for the reply.
        is_waiting = not self._tool.is_tls and self._request is not None
        if not is_waiting and not self._server.unsent:
            raise _Finished

    def _pass_reply(self) -> None:
        """Send the tool all that the server has sent of its reply."""
        if self._request is None:
            if self._server.has_ended or self._server.http.trailing_data[0]:
                raise _Finished  # An idle connection ends as the server's did.
            return
        while self._server.http.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            try:
                event = self._server.http.next_event()
            except h11.RemoteProtocolError:
                if self._server.has_ended:
                    raise _Finished from None
                raise _BadGateway("its reply is not well-formed HTTP/1.1") from None
            if isinstance(event, h11.InformationalResponse | h11.Response):
                self._pass_head(event)
            elif isinstance(event, h11.Data):
                self._pass_data(bytes(event.data))
            elif isinstance(event, h11.EndOfMessage):
                self._pass_end(event)
            else:
                break
        self._write_to_tool()

    def _pass_head(self, head: h11.InformationalResponse | h11.Response) -> None:
        headers = self._scrubbed(list(head.headers.raw_items()))
        if isinstance(head, h11.Response):
            self._body = open_body(list(head.headers), self._scrubber) if self.policy.keys else None
            if self._body and not self._body.keeps_length:
                headers = [pair for pair in headers if pair[0].lower() != b"content-length"]
            if head.http_version < b"1.1" or self._server.http.our_state is h11.MUST_CLOSE:
                headers.append((b"Connection", b"close"))
        reason = self._scrubber.scrub(head.reason)
        self._tool.queue(type(head)(status_code=head.status_code, headers=headers, reason=reason))

    def _pass_data(self, data: bytes) -> None:
        pieces = self._body.feed(data) if self._body else [data]
        for piece in filter(None, pieces):
            self._tool.queue(h11.Data(piece))
            self._write_to_tool()

    def _pass_end(self, end: h11.EndOfMessage) -> None:
        rest = self._body.finish() if self._body else b""
        if rest:
            self._tool.queue(h11.Data(rest))
        takes_trailers = self._tool.http.their_http_version == b"1.1"
        trailers = self._scrubbed(list(end.headers.raw_items())) if takes_trailers else []
        self._tool.queue(h11.EndOfMessage(headers=trailers))

    def _scrubbed(self, headers: Headers) -> Headers:
        scrub = self._scrubber.scrub
        return [(scrub(name), scrub(value)) for name, value in headers]

    def _start_next_exchange(self) -> bool:
        """Tell whether a reply has ended, and if so get ready for the next request."""
        if self._tool.http.our_state in (h11.IDLE, h11.SEND_RESPONSE, h11.SEND_BODY):
            return False
        states = [*self._tool.http.states.values(), *self._server.http.states.values()]
        if any(state is not h11.DONE for state in states) or self._server.unsent:
            self._drain_tool()
            raise _Finished
        self._tool.http.start_next_cycle()
        self._server.http.start_next_cycle()
        self._request = None
        self._scrubber.forget_added()
        return True

    def _wait_for_either(self) -> None:
        tool, server = self._tool, self._server
        wanted = {}
        # Nothing more is read of a request until the server has taken it, or of a next one at all.
        is_ahead = tool.http.their_state is not h11.SEND_BODY and tool.http.trailing_data[0]
        if not (server.unsent or tool.has_ended or (self._request and is_ahead)):
            wanted[tool] = selectors.EVENT_READ
        if self._is_server_ready:
            wanted[server] = selectors.EVENT_READ | (selectors.EVENT_WRITE if server.unsent else 0)
        for peer in self._wait(wanted):
            peer.read()

    def _write_to_tool(self) -> None:
        self._tool.write()
        while self._tool.unsent:
            self._wait({self._tool: selectors.EVENT_WRITE})
            self._tool.write()

    def _wait(self, wanted: dict[Peer, int]) -> list[Peer]:
        """Wait a while for any of these events, and return the peers that have one."""
        with _Selector() as selector:
            for peer, events in wanted.items():
                selector.register(peer.socket, events, peer)
            ready = [key.data for key, _ in selector.select(_POLL_SECONDS)]
        if not ready and not self.is_open():
            raise _Finished
        return ready

    def _fail(self, status: HTTPStatus, problem: str) -> None:
        """Report a problem, and answer with it unless a reply has begun."""
        self._may_distrust = False
        self.report(problem, *(describe(self._request) if self._request else ()))
        if self._tool.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        body = problem.encode()
        headers = [
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
        ]
        self._tool.queue(h11.Response(status_code=status, headers=headers, reason=status.phrase))
        if not self._request or self._request.method != b"HEAD":
            self._tool.queue(h11.Data(body))
        self._write_to_tool()
        self._drain_tool()

    def _drain_tool(self) -> None:
        """Let an upload run out for a while. A reset could keep the tool from reading the reply."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        with suppress(h11.RemoteProtocolError):
            while self._tool.http.their_state is h11.SEND_BODY and time.monotonic() < deadline:
                if self._tool.http.next_event() is h11.NEED_DATA:
                    self._wait({self._tool: selectors.EVENT_READ})
                    self._tool.read()

    def _end_tls(self) -> None:
        """Send TLS's closing alert, unless a reply was cut short."""
        tool = self._tool.socket
        if isinstance(tool, ssl.SSLSocket) and self._tool.http.our_state is not h11.SEND_BODY:
            with suppress(OSError, ValueError):
                tool.setblocking(False)
                tool.unwrap()


# Unlike epoll, poll needs no descriptor of its own, and unlike select it takes any descriptor.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
