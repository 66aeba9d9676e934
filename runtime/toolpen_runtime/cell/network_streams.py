"""Carrying many sockets' bytes over one pipe, on one thread. The relay in a cell and the broker each run one end.

Each connection has its own window, so a slow one holds up no other, and neither end ever buffers more than a window.
"""

from __future__ import annotations

import selectors
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from toolpen_runtime.cell import network_wire as wire

_CHUNK = 128 * 1024
_SETTLE_PATIENCE = 10.0
_ABORT_ON_CLOSE = struct.pack("ii", 1, 0)


@dataclass(eq=False)
class _Stream:
    number: int
    connection: socket.socket | None = None
    events: int = 0
    credit: int = wire.WINDOW
    """How much more may be read from the socket and sent."""
    unwritten: bytearray = field(default_factory=bytearray)
    uncredited: int = 0
    """How much was written to the socket that the other end has not been told of."""
    read_ended: bool = False
    peer_ended: bool = False
    write_ended: bool = False
    write_failed: bool = False
    aborted: bool = False


class Streams:
    """One end of the connections. Any thread may call these methods, and only `settle` waits."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._lock = threading.RLock()
        self._streams: dict[int, _Stream] = {}
        self._changed: set[_Stream] = set()
        self._outbox: deque[bytes | threading.Event] = deque()
        self._chores: deque[Callable[[], object]] = deque()
        self._bell: socket.socket | None = None
        self._closed = False

    @property
    def backlog(self) -> int:
        """How many frames wait to be sent."""
        return len(self._outbox)

    def add(self, number: int) -> None:
        """Begin to take a connection's data, which waits until it has a socket."""
        with self._lock:
            self._streams[number] = _Stream(number)

    def attach(self, number: int, connection: socket.socket, *, tell: bool = False) -> None:
        """Give a connection its socket, which is closed when the connection ends, and perhaps tell the other end."""
        connection.setblocking(False)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._lock:
            if tell:  # In one step, or the other end could write and close before there is a socket to take that.
                self.post(wire.pack(wire.OPENED, number))
            stream = self._streams.get(number)
            if stream is None or stream.aborted or self._closed:
                _abort(connection)
            else:
                stream.connection = connection
                self._touch(stream)

    def drop(self, number: int, *, tell: bool = False) -> None:
        """Abort a connection, and perhaps tell the other end."""
        with self._lock:
            if stream := self._streams.get(number):
                stream.aborted = True
                self._touch(stream)
                if tell:
                    self.post(wire.pack(wire.RESET, number))

    def make_room(self, limit: int) -> bool:
        """Tell whether one more connection fits, if need be by ending the oldest that the other end has finished with.

        A socket that was closed looks like one that only stopped writing, and would wait for a silent server for ever.
        """
        with self._lock:
            if len(self._streams) < limit:
                return True
            finished = [
                stream
                for stream in self._streams.values()
                if stream.write_ended and not stream.aborted
            ]
            if finished:
                self.drop(finished[0].number, tell=True)
            return bool(finished)

    def post(self, frame: bytes) -> None:
        with self._lock:
            self._outbox.append(frame)
            self._ring()

    def watch(self, listener: socket.socket, on_readable: Callable[[], None]) -> None:
        """Have this thread serve a listening socket too."""
        listener.setblocking(False)
        self._later(
            lambda: self._selector.register(listener, selectors.EVENT_READ, lambda _: on_readable())
        )

    def unwatch(self, listener: socket.socket) -> None:
        self._later(lambda: self._selector.unregister(listener))
        self._later(listener.close)

    def receive(self, kind: int, number: int, payload: bytes) -> None:
        """Act on a frame about an open connection. Raise ValueError if the other end has broken the rules."""
        if kind not in (wire.DATA, wire.CREDIT, wire.END, wire.RESET):
            raise ValueError(f"a network frame had the unexpected kind {kind}")
        with self._lock:
            stream = self._streams.get(number)
            if stream is None:
                return  # It crossed with the news that the connection has ended.
            if kind == wire.DATA:
                if stream.peer_ended or len(stream.unwritten) + len(payload) > wire.WINDOW:
                    raise ValueError("more was sent on a connection than its window allows")
                if not stream.write_failed:
                    stream.unwritten += payload
            elif kind == wire.CREDIT:
                stream.credit += int.from_bytes(payload[:8])
                if stream.credit > wire.WINDOW:
                    raise ValueError("more was acknowledged on a connection than was sent")
            elif kind == wire.END:
                stream.peer_ended = True
            else:
                stream.aborted = True
            self._touch(stream)

    def settle(self) -> None:
        """Wait until what the sockets hold now has been sent on, as far as their windows allow."""
        sent = threading.Event()

        def gather() -> None:
            backlog = -1
            while backlog < self.backlog:
                backlog = self.backlog
                self._advance_changed()  # Only then does the selector know of a new socket, or of a spent window.
                for key, events in self._selector.select(0):
                    key.data(events)
            self._outbox.append(sent)

        if self._streams:
            self._later(gather)
            sent.wait(_SETTLE_PATIENCE)

    def close(self) -> None:
        with self._lock:
            if self._bell is not None:
                self._ring()
            self._closed = True

    def _later(self, chore: Callable[[], object]) -> None:
        with self._lock:
            self._chores.append(chore)
            self._ring()

    def _touch(self, stream: _Stream) -> None:
        self._changed.add(stream)
        self._ring()

    def _ring(self) -> None:
        """Wake the thread. It starts at first need, as most cells never connect."""
        if self._closed:
            return
        if self._bell is None:
            self._bell, clapper = socket.socketpair()
            self._bell.setblocking(False)
            threading.Thread(
                target=self._run, args=(self._bell, clapper), name="toolpen-network", daemon=True
            ).start()
        with suppress(BlockingIOError):
            self._bell.send(b".")

    def _run(self, bell: socket.socket, clapper: socket.socket) -> None:
        self._selector = selectors.DefaultSelector()
        self._selector.register(clapper, selectors.EVENT_READ, lambda _: clapper.recv(4096))
        try:
            while True:
                # Not under the lock: a listener's callback takes the relay's, whose holder may be waiting for this one.
                while self._chores:
                    self._chores.popleft()()
                with self._lock:
                    if self._closed:
                        return
                    self._advance_changed()
                while self._outbox:
                    item = self._outbox.popleft()
                    item.set() if isinstance(item, threading.Event) else self._send(item)
                for key, events in self._selector.select():
                    key.data(events)
        finally:
            with self._lock:
                self._closed = True
                for stream in self._streams.values():
                    if stream.connection is not None:
                        # As when a process exits: what was sent is delivered.
                        self._write(stream, stream.connection)
                        stream.connection.close()
                for resource in (self._selector, bell, clapper):
                    resource.close()

    def _on_ready(self, stream: _Stream, events: int) -> None:
        with self._lock:
            self._changed.add(stream)
            if not events & selectors.EVENT_READ or stream.connection is None or stream.aborted:
                return
            try:
                data = stream.connection.recv(min(stream.credit, _CHUNK))
            except BlockingIOError:
                return
            except OSError:
                self.drop(stream.number, tell=True)
                return
            stream.credit -= len(data)
            stream.read_ended = not data
            self._outbox.append(wire.pack(wire.DATA if data else wire.END, stream.number, data))

    def _advance_changed(self) -> None:
        with self._lock:
            while self._changed:
                self._advance(self._changed.pop())

    def _advance(self, stream: _Stream) -> None:
        """Write what can be written, then end the connection or say what it waits for."""
        connection = stream.connection
        if connection is not None:
            self._write(stream, connection)
        if stream.write_failed and stream.read_ended and not stream.aborted:
            # Not sooner: a server may answer and close while a request is still being sent.
            self.drop(stream.number, tell=True)
        if stream.aborted or (stream.read_ended and stream.write_ended):
            self._remove(stream)
        elif connection is not None:
            reading = selectors.EVENT_READ if stream.credit and not stream.read_ended else 0
            self._wait_for(
                stream, connection, reading | (selectors.EVENT_WRITE if stream.unwritten else 0)
            )

    def _write(self, stream: _Stream, connection: socket.socket) -> None:
        try:
            if stream.unwritten:
                count = connection.send(stream.unwritten)
                del stream.unwritten[:count]
                stream.uncredited += count
            if stream.peer_ended and not stream.unwritten and not stream.write_ended:
                stream.write_ended = True
                connection.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            stream.write_failed = True
            stream.unwritten.clear()
        if stream.uncredited >= wire.WINDOW // 4:
            self._outbox.append(
                wire.pack(wire.CREDIT, stream.number, stream.uncredited.to_bytes(4))
            )
            stream.uncredited = 0

    def _wait_for(self, stream: _Stream, connection: socket.socket, events: int) -> None:
        if events != stream.events:
            if stream.events:
                self._selector.unregister(connection)
            if events:
                self._selector.register(connection, events, partial(self._on_ready, stream))
            stream.events = events

    def _remove(self, stream: _Stream) -> None:
        self._streams.pop(stream.number, None)
        connection, stream.connection = stream.connection, None
        if connection is not None:
            self._wait_for(stream, connection, 0)
            if stream.read_ended and stream.write_ended:
                connection.close()
            else:
                _abort(connection)


def _abort(connection: socket.socket) -> None:
    """Close with a reset, so that a reply cut short is never taken for a whole one."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _ABORT_ON_CLOSE)
    connection.close()
