"""The gateway and the relay joined in this process, and the gateway against forged frames."""

import errno
import hashlib
import random
import socket
import struct
import threading
import time
from contextlib import ExitStack, closing
from queue import SimpleQueue

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cells import eventually
from toolpen_runtime.cell import network_dns
from toolpen_runtime.cell import network_wire as wire
from toolpen_runtime.cell.network import Relay
from toolpen_runtime.cell.network_streams import Streams
from toolpen_runtime.network import gateway as gateways
from toolpen_runtime.network.routes import Routes
from toolpen_sdk.access.grants import Grants, HostRule
from toolpen_sdk.errors import ToolpenError


def no_resolver(name):
    raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")


def rules(*network, hosts=None, resolve=no_resolver):
    return Grants(network=network), Routes(network, hosts=hosts, resolve=resolve)


class Harness:
    """A relay and a gateway, where `db.test:5432` leads to `self.listener`."""

    def __init__(self, stack):
        self.stack, self.reports = stack, []
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(30)
        self.gateway = gateways.Gateway(
            *rules(
                "db.test:5432",
                "unknown.test",
                hosts={"db.test": f"127.0.0.1:{self.listener.getsockname()[1]}"},
            ),
            isolated=False,
            send=lambda frame: self.relay(frame),
            report=lambda *report: self.reports.append(report),
        )
        window = self.gateway.settings["window"]
        self.relay = Relay([HostRule.parse("db.test:5432")], self.gateway.receive, window)
        stack.callback(self.relay._streams.close)
        stack.callback(self.gateway.close)

    def ask(self, host="db.test", port=5432):
        answers = SimpleQueue()
        number = self.relay.open(host, port, answers)
        return number, answers.get(timeout=30)

    def connect(self):
        """Return the tool's socket and the server's."""
        number, error = self.ask()
        assert error is None
        with socket.create_server(("127.0.0.1", 0)) as door:
            tool, relayed = socket.create_connection(door.getsockname()), door.accept()[0]
        self.relay.attach(number, relayed)
        ends = self.stack.enter_context(tool), self.stack.enter_context(self.listener.accept()[0])
        for end in ends:
            end.settimeout(30)
        return ends


@pytest.fixture
def harness():
    with ExitStack() as stack:
        yield Harness(stack)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def test_bytes_cross_whole_and_a_half_closed_connection_still_answers(harness):
    tool, server = harness.connect()
    request = random.Random(1).randbytes(5_000_000)

    def serve():
        with server:
            server.sendall(hashlib.sha256(read_all(server)).digest() * 50_000)

    thread = threading.Thread(target=serve)
    thread.start()
    tool.sendall(request)
    tool.shutdown(socket.SHUT_WR)
    assert read_all(tool) == hashlib.sha256(request).digest() * 50_000
    thread.join()
    assert harness.reports == [("db.test", 5432, None)]


def test_a_tool_that_does_not_read_holds_back_its_server_and_no_other(harness):
    _, flooder = harness.connect()
    flooder.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(64):
            flooder.sendall(bytes(1 << 20))
    tool, server = harness.connect()
    server.sendall(b"still here")
    assert tool.recv(100) == b"still here"


@pytest.mark.parametrize("lag", [0, 0.2])
def test_what_a_tool_wrote_last_arrives_although_its_cell_is_closed_at_once(
    harness, monkeypatch, lag
):
    attach = harness.gateway._streams.attach

    def late(*arguments, **options):
        time.sleep(lag)  # As when the thread that connects has to wait for a CPU.
        attach(*arguments, **options)

    monkeypatch.setattr(harness.gateway._streams, "attach", late)
    tool, server = harness.connect()
    tool.sendall(b"last words")
    harness.relay.settle()
    harness.gateway.close()
    assert read_all(server) == b"last words"


@pytest.mark.parametrize("size", [10, 200_000])
def test_settling_takes_all_from_a_socket_that_the_relay_has_not_looked_at_yet(size):
    sent, held, go_on = [], threading.Event(), threading.Event()
    tool, relayed = socket.socketpair()
    with tool, closing(Streams(lambda frame: time.sleep(0.05) or sent.append(frame))) as streams:
        # As when its thread has to wait for a CPU.
        streams._later(lambda: held.set() or go_on.wait(30))
        assert held.wait(30)
        streams.add(1)
        streams.attach(1, relayed)
        tool.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        tool.sendall(bytes(size))
        threading.Thread(target=lambda: eventually(lambda: streams._tasks) and go_on.set()).start()

        streams.settle()

        assert sum(len(wire.unpack(frame)[2]) for frame in sent) == size


def test_a_reset_by_the_server_is_a_reset_for_the_tool(harness):
    tool, server = harness.connect()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    server.close()
    with pytest.raises(ConnectionResetError):
        tool.recv(1)


def test_a_relay_that_asks_for_more_than_was_granted_is_refused_and_logged(harness):
    _, error = harness.ask("db.test", 22)
    assert isinstance(error, PermissionError)
    assert harness.reports == [("db.test", 22, error.strerror)]


def test_a_failure_to_connect_keeps_its_kind(harness):
    assert harness.ask("unknown.test", 443)[1].errno == errno.EHOSTUNREACH
    harness.listener.shutdown(socket.SHUT_RDWR)
    assert isinstance(harness.ask()[1], ConnectionRefusedError)


def test_a_connection_that_cannot_be_logged_is_not_made(harness):
    def report(*_):
        raise ToolpenError("The audit log cannot be written")

    harness.gateway._report = report
    assert "audit log" in str(harness.ask()[1])
    harness.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        harness.listener.accept()


def test_connections_are_bounded_and_one_that_the_tool_closed_makes_room(harness, monkeypatch):
    monkeypatch.setattr(gateways, "MAX_CONNECTIONS", 2)
    (tool, silent_server), _ = harness.connect(), harness.connect()
    assert "Close some first" in str(harness.ask()[1])
    tool.close()
    assert silent_server.recv(1) == b""
    assert harness.ask()[1] is None


def test_closing_ends_the_thread(harness):
    before = set(threading.enumerate())
    harness.connect()
    harness.stack.close()
    deadline = time.monotonic() + 30
    while set(threading.enumerate()) - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert set(threading.enumerate()) <= before


OPEN = wire.pack_text(wire.OPEN, 1, 443, "slow.test")


@pytest.mark.parametrize(
    "frames",
    [
        [b""],
        [wire.pack(99, 1)],
        [wire.pack(wire.OPENED, 1)],
        [wire.pack(wire.OPEN, 1, b"\x01")],
        [wire.pack(wire.OPEN, 1, b"\x01\xbb\xff")],
        [wire.pack(wire.OPEN, 1, b"\x01\xbb" + b"a" * 5000)],
        [OPEN, OPEN],
        [OPEN, wire.pack(wire.DATA, 1, bytes(wire.WINDOW)), wire.pack(wire.DATA, 1, b"x")],
        [OPEN, wire.pack(wire.END, 1), wire.pack(wire.DATA, 1, b"x")],
        [OPEN, wire.pack(wire.CREDIT, 1, wire.MAX_DOWNLOAD_WINDOW.to_bytes(4))],
    ],
    ids=range(10),
)
def test_a_forged_frame_is_an_error(frames):
    over = threading.Event()
    gateway = gateways.Gateway(
        *rules("slow.test", resolve=lambda name: over.wait(30) and []),
        isolated=True,
        send=len,
        report=lambda *_: None,
    )
    try:
        for frame in frames[:-1]:
            gateway.receive(frame)
        with pytest.raises(ValueError):
            gateway.receive(frames[-1])
    finally:
        gateway.close()
        over.set()


def test_a_cell_that_never_reads_its_answers_cannot_fill_the_host():
    over = threading.Event()
    gateway = gateways.Gateway(
        *rules(), isolated=True, send=lambda _: over.wait(30), report=lambda *_: None
    )
    with pytest.raises(ValueError, match="never read"):
        for number in range(1, 20_000):
            gateway.receive(wire.pack_text(wire.OPEN, number, 443, "a.test"))
    gateway.close()
    over.set()


@given(
    st.lists(
        st.binary() | st.builds(wire.pack, st.integers(0, 9), st.integers(0, 3), st.binary()),
        max_size=8,
    )
)
def test_no_frames_get_past_a_gateway_with_no_grant(frames):
    reports = []
    gateway = gateways.Gateway(
        *rules(),
        isolated=True,
        send=len,
        report=lambda *report: reports.append(report),
    )
    for frame in frames:
        try:
            gateway.receive(frame)
        except ValueError:
            break
    gateway.close()
    assert all(refusal and refusal.isprintable() for _, _, refusal in reports)


@given(st.binary() | st.binary(max_size=20).map(lambda name: bytes(12) + name + b"\0\0\1\0\1"))
def test_the_name_server_answers_any_bytes_with_a_reply_or_silence(query):
    reply = network_dns.answer(query, lambda name: "127.64.0.1")
    assert reply is None or reply[:2] == query[:2]
