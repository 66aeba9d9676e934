"""Carrying many sockets' bytes over one pipe. The relay in a cell and the host each run one end.

Each connection has its own window, so a slow one holds up no other, and neither end ever buffers
more than a window.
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

MAX_DATA_BYTES = 256 * 1024

_SETTLE_SECONDS = 10.0
_ABORT_ON_CLOSE = struct.pack("ii", 1, 0)


@dataclass(eq=False)
class _Stream:
    number: int
    screen: Callable[[memoryview], bool] | None = None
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
    """One end of the connections. Any thread may call these methods, and only `settle` waits.

    `window` is the most that this end buffers of a connection, and `max_credit` the other end's.
    """

    def __init__(
        self,
        send: Callable[[bytes], None],
        *,
        window: int = wire.WINDOW,
        max_credit: int = wire.WINDOW,
    ) -> None:
        self._send = send
        self._window, self._max_credit = window, max_credit
        self._lock = threading.RLock()
        self._streams: dict[int, _Stream] = {}
        self._changed: set[_Stream] = set()
        self._outbox: deque[bytes | threading.Event] = deque()
        self._tasks: deque[Callable[[], object]] = deque()
        self._waker: socket.socket | None = None
        self._closed = False

    @property
    def backlog(self) -> int:
        """How many frames wait to be sent."""
        return len(self._outbox)

    def add(self, number: int, screen: Callable[[memoryview], bool] | None = None) -> None:
        """Begin to take a connection's data, which waits until it has a socket.

        `screen` sees the data first, and aborts the connection by returning False.
        """
        with self._lock:
            self._streams[number] = _Stream(number, screen)

    def widen(self, number: int) -> None:
        """Let the other end use all of this end's window for a new connection."""
        if self._window > wire.WINDOW:
            self.post(wire.pack(wire.CREDIT, number, (self._window - wire.WINDOW).to_bytes(4)))

    def is_open(self, number: int) -> bool:
        stream = self._streams.get(number)
        return stream is not None and not stream.aborted and not self._closed

    def attach(self, number: int, connection: socket.socket, *, tell: bool = False) -> None:
        """Hand a connection its socket, which is closed with it. Perhaps tell the other end."""
        connection.setblocking(False)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._lock:
            # In one step, or the other end could write and close before there is a socket.
            if tell:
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
            stream = self._streams.get(number)
            if stream:
                stream.aborted = True
                self._touch(stream)
                if tell:
                    self.post(wire.pack(wire.RESET, number))

    def make_room(self, limit: int) -> bool:
        """Tell whether one more connection fits, if need be by ending one that is half closed.

        A closed socket looks like one that only stopped writing, and would wait for a silent server
        for ever.
        """
        with self._lock:
            if len(self._streams) < limit:
                return True
            for stream in self._streams.values():
                if stream.write_ended and not stream.aborted:
                    self.drop(stream.number, tell=True)
                    return True
            return False

    def post(self, frame: bytes) -> None:
        with self._lock:
            self._outbox.append(frame)
            self._wake()

    def watch(self, listener: socket.socket, on_readable: Callable[[], None]) -> None:
        """Have this thread serve a listening socket too."""
        listener.setblocking(False)
        self._later(
            lambda: self._selector.register(listener, selectors.EVENT_READ, lambda _: on_readable())
        )

    def unwatch(self, listener: socket.socket) -> None:
        self._later(lambda: self._selector.unregister(listener))
        self._later(listener.close)

    def receive(self, kind: int, number: int, payload: memoryview) -> None:
        """Act on a frame about an open connection. Raise ValueError if it breaks the rules."""
        if kind not in (wire.DATA, wire.CREDIT, wire.END, wire.RESET):
            raise ValueError(f"a network frame had the unexpected kind {kind}")
        with self._lock:
            stream = self._streams.get(number)
            if stream is None:
                return  # It crossed with the news that the connection has ended.
            if kind == wire.DATA:
                self._take_data(stream, payload)
                return
            if kind == wire.CREDIT:
                stream.credit += int.from_bytes(payload[:8])
                if stream.credit > self._max_credit:
                    raise ValueError("more was acknowledged on a connection than was sent")
            elif kind == wire.END:
                stream.peer_ended = True
            else:
                stream.aborted = True
            self._touch(stream)

    def settle(self) -> None:
        """Wait until what the sockets hold now is sent on, as far as their windows allow."""
        sent = threading.Event()

        def gather() -> None:
            backlog = -1
            while backlog < self.backlog:
                backlog = self.backlog
                # Only then does the selector know of a new socket, or of a spent window.
                self._advance_changed()
                for key, events in self._selector.select(0):
                    key.data(events)
            self._outbox.append(sent)

        if self._streams:
            self._later(gather)
            sent.wait(_SETTLE_SECONDS)

    def close(self) -> None:
        with self._lock:
            if self._waker is not None:
                self._wake()
            self._closed = True

    def _take_data(self, stream: _Stream, data: memoryview) -> None:
        if stream.peer_ended or len(stream.unwritten) + len(data) > self._window:
            raise ValueError("more was sent on a connection than its window allows")
        if stream.aborted or stream.write_failed:
            return
        if stream.screen and not stream.screen(data):
            self.drop(stream.number, tell=True)
            return
        if stream.connection and not stream.unwritten:
            # Most data goes straight out, with no copy and no other thread woken.
            with suppress(OSError):
                count = stream.connection.send(data)
                stream.uncredited += count
                data = data[count:]
        stream.unwritten += data
        if data or stream.uncredited >= self._window // 2:
            self._touch(stream)

    def _later(self, task: Callable[[], object]) -> None:
        with self._lock:
            self._tasks.append(task)
            self._wake()

    def _touch(self, stream: _Stream) -> None:
        self._changed.add(stream)
        self._wake()

    def _wake(self) -> None:
        """Wake the thread. It starts at first need, as most cells never connect."""
        if self._closed:
            return
        if self._waker is None:
            self._waker, wakeups = socket.socketpair()
            self._waker.setblocking(False)
            threading.Thread(
                target=self._run, args=(self._waker, wakeups), name="toolpen-network", daemon=True
            ).start()
        with suppress(BlockingIOError):
            self._waker.send(b".")

    def _run(self, waker: socket.socket, wakeups: socket.socket) -> None:
        self._selector = selectors.DefaultSelector()
        self._selector.register(wakeups, selectors.EVENT_READ, lambda _: wakeups.recv(4096))
        try:
            while True:
                # Not under the lock: a listener's callback takes the relay's, whose holder may be
                # waiting for this one.
                while self._tasks:
                    self._tasks.popleft()()
                with self._lock:
                    if self._closed:
                        return
                    self._advance_changed()
                while self._outbox:
                    item = self._outbox.popleft()
                    if isinstance(item, threading.Event):
                        item.set()
                    else:
                        self._send(item)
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
                for resource in (self._selector, waker, wakeups):
                    resource.close()

    def _on_ready(self, stream: _Stream, events: int) -> None:
        with self._lock:
            self._changed.add(stream)
            if not events & selectors.EVENT_READ or stream.connection is None or stream.aborted:
                return
            try:
                data = stream.connection.recv(min(stream.credit, MAX_DATA_BYTES))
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
            writing = selectors.EVENT_WRITE if stream.unwritten else 0
            self._wait_for(stream, connection, reading | writing)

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
        if stream.uncredited >= self._window // 2:
            credit = stream.uncredited.to_bytes(4)
            self._outbox.append(wire.pack(wire.CREDIT, stream.number, credit))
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
