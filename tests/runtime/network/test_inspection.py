"""Sealed keys, and methods and paths, through a relay and a gateway joined in this process."""

import base64
import gzip
import http.client
import socket
import ssl
import struct
import threading
import zlib
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cells import eventually
from tests.support.websites import website
from toolpen_runtime.cell.network_relay import Relay
from toolpen_runtime.network.authority import Authority
from toolpen_runtime.network.gateway import Gateway
from toolpen_runtime.network.interception import Interception
from toolpen_runtime.network.routes import Route, Routes
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import ToolpenError

KEY = "made-up/key+7Hq2Lm9Xw4=="
SEALED = Grants(network=["api.test"], secrets={"KEY": {"host": "api.test"}})
TICKETS = Grants(network=["GET api.test/tickets/*"])
PLAIN = Grants(network=["api.test", "other.test", "api.test:5432"])


def echo(handler):
    handler.answer({}, f"{handler.path}\n{handler.headers}")


@pytest.fixture(scope="module")
def servers():
    authority = trustme.CA()
    with website() as plain, website(authority=authority, names=["api.test"]) as secure:
        yield plain, secure, authority.cert_pem.bytes().decode()


@pytest.fixture(scope="module")
def interception(servers):
    return Interception({"KEY": KEY}, servers[2])


class Cell:
    """Stands for a cell with these grants, whose hosts all lead to the test's two servers."""

    def __init__(self, stack, servers, interception, grants):
        self.stack, self.reports, self.running = stack, [], [grants]
        self.plain, self.site, public = servers
        self.placeholder = interception.placeholders["KEY"]
        self.trusted = public
        if grants is not PLAIN:
            self.trusted = interception.authority_for(grants).certificate
        for site in (self.plain, self.site):
            site.pages, site.requests = {"/echo": echo}, []
        hosts = {"*:80": self.plain.address, "*": self.site.address}
        self.gateway = Gateway(
            grants,
            Routes(grants.network, hosts=hosts),
            interception,
            isolated=False,
            send=lambda frame: self.relay(frame),
            report=lambda *report: self.reports.append(report),
            running=lambda: self.running,
        )
        self.relay = Relay([], self.gateway.receive, self.gateway.settings["window"])
        stack.callback(self.relay._streams.close)
        stack.callback(self.gateway.close)

    @property
    def refusals(self):
        return " ".join(report[2] for report in self.reports if report[2])

    def socket(self, port):
        answers = SimpleQueue()
        number = self.relay.open("api.test", port, answers)
        assert answers.get(timeout=30) is None
        with socket.create_server(("127.0.0.1", 0)) as door:
            tool = socket.create_connection(door.getsockname(), 30)
            self.relay.attach(number, door.accept()[0])
        tool.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.stack.enter_context(tool)

    def start_tls(self, connection, name="api.test", protocols=()):
        context = ssl.create_default_context(cadata=self.trusted)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.check_hostname = name == "api.test"
        context.set_alpn_protocols(protocols)
        return self.stack.enter_context(context.wrap_socket(connection, server_hostname=name))

    def client(self, port=443):
        client = http.client.HTTPConnection("api.test")
        client.auto_open = False
        client.sock = self.start_tls(self.socket(port)) if port == 443 else self.socket(port)
        return client

    def ask(self, path, headers=(), method="GET", body=None, port=443):
        client = self.client(port)
        client.request(method, path, body, dict(headers))
        return self.stack.enter_context(client.getresponse())

    def ask_with_key(self, path, **options):
        return self.ask(path, {"Authorization": f"Bearer {self.placeholder}"}, **options)

    def send(self, request):
        """Return all that comes back for some bytes, sent inside TLS."""
        connection = self.start_tls(self.socket(443))
        connection.sendall(request)
        return b"".join(iter(lambda: connection.recv(65536), b""))


@pytest.fixture
def cell(servers, interception):
    with ExitStack() as stack:
        yield lambda grants, own=interception: Cell(stack, servers, own, grants)


def seen_by(site):
    """Return a list that gets the path and the headers of each request for /echo."""
    seen = []
    site.pages["/echo"] = lambda it: seen.append((it.path, it.headers)) or echo(it)
    return seen


def test_the_key_goes_in_its_header_and_nowhere_else(cell):
    tool = cell(SEALED)
    seen, held = seen_by(tool.site), tool.placeholder
    headers = {"Authorization": f"Bearer {held}", "X-Note": held}
    reply = tool.ask(f"/echo?q={held}", headers, "POST", held)
    [(path, sent)] = seen
    assert sent["Authorization"] == f"Bearer {KEY}"
    assert (path, sent["X-Note"]) == (f"/echo?q={held}", held)
    assert tool.site.requests[0][2] == held.encode()
    body = reply.read().decode()
    assert f"Authorization: Bearer {held}" in body
    assert reply.headers["Content-Length"] == str(len(body))
    assert tool.reports[-1] == ("api.test", 443, None, "POST", "/echo")


def test_the_key_goes_inside_basic_credentials_and_their_echo_is_scrubbed(cell):
    tool = cell(SEALED)
    seen = seen_by(tool.site)
    written = base64.b64encode(f"me:{tool.placeholder}".encode()).decode()
    body = tool.ask("/echo", {"Authorization": f"Basic {written}"}).read().decode()
    assert base64.b64decode(seen[0][1]["Authorization"].split()[1]).decode() == f"me:{KEY}"
    assert f"Basic {written}" in body


def test_a_named_header_or_parameter_is_the_only_place(cell):
    places = [{"host": "api.test", "header": "X-Key"}, {"host": "api.test", "query": "key"}]
    tool = cell(Grants(network=["api.test"], secrets={"KEY": places}))
    seen, held = seen_by(tool.site), tool.placeholder
    reply = tool.ask(f"/echo?q={held}&key={held}", {"x-key": held, "Authorization": held})
    [(path, sent)] = seen
    assert parse_qs(urlsplit(path).query) == {"q": [held], "key": [KEY]}
    assert (sent["X-Key"], sent["Authorization"]) == (KEY, held)
    echoed_link = reply.read().decode().splitlines()[0]
    assert parse_qs(urlsplit(echoed_link).query)["key"] == [held]


@pytest.mark.parametrize(
    ("encoding", "compress", "decompress"),
    [
        ("identity", bytes, bytes),
        ("gzip", gzip.compress, gzip.decompress),
        ("gzip", lambda it: gzip.compress(it[:12]) + gzip.compress(it[12:]), gzip.decompress),
        ("deflate", zlib.compress, zlib.decompress),
    ],
)
def test_an_echo_is_scrubbed_though_compressed_and_sent_a_byte_at_a_time(
    cell, encoding, compress, decompress
):
    def drip(handler):
        head = f"HTTP/1.1 200 {KEY}\r\nContent-Encoding: {encoding}\r\nX-Key: {quote(KEY)}\r\n"
        handler.wfile.write(f"{head}Transfer-Encoding: chunked\r\n\r\n".encode())
        for byte in compress(f"key {KEY} made".encode()):
            handler.wfile.write(b"1\r\n%c\r\n" % byte)
        handler.wfile.write(b"0\r\n\r\n")

    tool = cell(SEALED)
    tool.site.pages["/"] = drip
    reply = tool.ask_with_key("/")
    assert decompress(reply.read()).decode() == f"key {tool.placeholder} made"
    assert "7Hq2" not in f"{reply.reason} {reply.headers}"


def test_a_reply_that_cannot_be_searched_is_not_passed_on(cell):
    tool = cell(SEALED)
    tool.site.pages["/br"] = ({"Content-Encoding": "br"}, KEY)
    tool.site.pages["/bad"] = lambda it: (
        it.wfile.write(f"{KEY}\r\n\r\n".encode()) and it.rfile.read()
    )
    for path, reason in (("/br", "compressed in a way"), ("/bad", "not well-formed")):
        reply = tool.ask_with_key(path)
        body = reply.read().decode()
        assert (reply.status, reason in body, "7Hq2" in body + tool.refusals) == (502, True, False)


def test_a_reply_that_breaks_off_inside_the_key_gives_none_of_it(cell):
    tool = cell(SEALED)
    tool.site.pages["/"] = ({"Content-Length": 100}, f"key {KEY[:-3]}")
    with pytest.raises(http.client.IncompleteRead) as caught:
        tool.ask_with_key("/").read()
    assert caught.value.partial == b"key "


def test_a_reply_that_ends_in_a_reset_is_not_taken_for_a_whole_one(cell):
    def reset(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhalf")
        handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        handler.rfile.close()
        handler.connection.close()

    tool = cell(SEALED)
    tool.plain.pages["/"] = reset
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        tool.ask("/", port=80).read()


def test_an_upload_waits_for_continue_and_an_early_answer_arrives(cell):
    def answer_early(handler):
        handler.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        handler.answer({}, handler.rfile.read(5), status=413)

    tool = cell(SEALED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tool.site.RequestHandlerClass, "do_PUT", answer_early, raising=False)
        connection = tool.start_tls(tool.socket(443))
        head = "PUT / HTTP/1.1\r\nHost: api.test\r\nExpect: 100-continue\r\nContent-Length: 9000000"
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"first")
        with http.client.HTTPResponse(connection) as reply:
            reply.begin()
            assert (reply.status, reply.read()) == (413, b"first")


def test_a_stream_arrives_as_it_is_sent(cell):
    arrived = threading.Event()

    def stream(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nfirst")
        assert arrived.wait(30)
        handler.wfile.write(b"second")

    tool = cell(SEALED)
    tool.site.pages["/"] = stream
    reply = tool.ask_with_key("/")
    assert reply.read(5) == b"first"
    arrived.set()
    assert reply.read() == b"second"


def test_one_connection_carries_many_requests_and_large_bodies(cell):
    def mirror(handler):
        handler.protocol_version, handler.close_connection = "HTTP/1.1", False
        handler.answer({}, handler.body)

    tool = cell(SEALED)
    tool.site.pages["/"] = mirror
    client = tool.client()
    for body in (b"", bytes(range(256)) * 20_000, b"last"):
        client.request("POST", "/", body, {"Authorization": tool.placeholder})
        assert client.getresponse().read() == body
    assert len(tool.reports) == 1 + 3


def test_a_server_with_an_untrusted_certificate_gets_nothing(cell):
    tool = cell(SEALED, Interception({"KEY": KEY}))
    assert b"certificate is not trusted" in tool.ask_with_key("/").read()
    assert tool.site.requests == []


def test_a_key_goes_without_tls_only_to_an_address_of_the_users_own(cell):
    tool = cell(SEALED)
    seen = seen_by(tool.plain)
    tool.ask_with_key("/echo", port=80).read()
    assert seen.pop()[1]["Authorization"] == f"Bearer {KEY}"
    tool.gateway._routes.route = lambda *_: Route([tool.plain.server_address])
    assert b"only over HTTPS" in tool.ask_with_key("/echo", port=80).read()
    assert seen == []
    assert tool.ask("/echo", port=80).status == 200


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        ("DELETE /tickets/7 HTTP/1.1", 'network=["DELETE api.test/tickets/7"]'),
        ("GET /tickets/../users HTTP/1.1", 'network=["GET api.test/users"]'),
        ("GET /tickets/..%2fusers HTTP/1.1", "disguised"),
        ("GET /tickets/7?_method=delete HTTP/1.1", "DELETE"),
        ("GET /tickets/7 HTTP/1.1\r\nX-HTTP-Method-Override: DELETE", "DELETE"),
        ("GET /tickets/7 HTTP/1.1\r\nX-Original-URL: /users", "could redirect"),
        ("GET https://other.test/tickets/7 HTTP/1.1", "not a path"),
        ("GET /tickets/7 HTTP/1.1\r\nUpgrade: websocket", "upgrade"),
        ("GET /tickets/7 HTTP/1.1\r\nHost: other.test", "well-formed"),
        ("GET /tickets/7 HTTP/1.1\r\nContent-Length: 0\r\nTransfer-Encoding: chunked", "both"),
        ("GET /tickets/7 HTTP/1.1\r\nX: " + "x" * 900_000, "128 KiB"),
        ("PRI * HTTP/2.0", "HTTP/2"),
    ],
    ids=lambda text: text[:40],
)
def test_a_request_outside_the_grant_is_refused_with_the_reason(cell, head, reason):
    tool = cell(TICKETS)
    with suppress(OSError):
        reply = tool.send(f"{head}\r\nHost: api.test\r\n\r\n0\r\n\r\n".encode())
        assert reply.startswith(b"HTTP/1.1 403") and reason.encode() in reply
    assert reason in tool.refusals
    assert tool.site.requests == []


def test_the_host_header_must_name_the_granted_host(cell):
    tool = cell(TICKETS)
    assert tool.ask("/tickets/7", {"Host": "API.test:443"}).status == 200
    assert tool.ask("/tickets/7", {"Host": "other.test"}).status == 403
    assert len(tool.site.requests) == 1


def test_the_server_gets_the_path_that_was_judged(cell):
    tool = cell(TICKETS)
    assert tool.ask("/users/%2e%2e/tickets/./7?a=../b").status == 200
    assert tool.site.requests[0][1] == "/tickets/7?a=../b"


def test_each_request_is_judged_by_the_calls_then_running(cell):
    writer = Grants(network=["POST api.test/tickets"])
    tool = cell(TICKETS | writer)
    statuses = []
    for tool.running in ([TICKETS], [TICKETS, writer], []):
        statuses.append(tool.ask("/tickets", method="POST").status)
    assert statuses == [403, 200, 403]


def test_a_body_that_the_server_may_not_expect_ends_the_connection(cell):
    tool = cell(Grants(network=["GET api.test/echo"]))
    assert b"Connection: close" in tool.ask("/echo", body="DELETE / HTTP/1.0\r\n\r\n").read()


def test_a_request_that_cannot_be_logged_is_not_sent(cell):
    def report(host, port, refusal, *request):
        if request:
            raise ToolpenError("The audit log cannot be written")

    tool = cell(TICKETS)
    tool.gateway._report = report
    with pytest.raises(OSError):
        tool.ask("/tickets/7")
    assert tool.site.requests == []


def test_a_client_that_pins_a_certificate_or_needs_http_2_is_told_why(cell, servers):
    tool = cell(SEALED)
    connection = tool.start_tls(tool.socket(443), protocols=["h2"])
    assert connection.selected_alpn_protocol() is None
    connection.close()
    assert eventually(lambda: "only HTTP/2" in tool.refusals)
    tool.trusted, tool.reports[:] = servers[2], []
    with pytest.raises(ssl.SSLCertVerificationError):
        tool.client()
    assert eventually(lambda: "pin a certificate" in tool.refusals)


@pytest.mark.parametrize("grants", [PLAIN, SEALED])
@pytest.mark.parametrize(("name", "reason"), [("other.test", "another host"), (None, "no host")])
def test_the_handshake_must_name_the_granted_host(cell, grants, name, reason):
    tool = cell(grants)
    assert tool.ask("/").status == 200
    with pytest.raises(OSError):
        tool.start_tls(tool.socket(443), name)
    assert reason in tool.refusals


def test_plain_http_must_name_the_granted_host(cell):
    tool = cell(PLAIN)
    assert tool.ask("/", port=80).status == 200
    with pytest.raises(OSError):
        tool.ask("/", {"Host": "other.test"}, port=80)
    assert "Host header names another host" in tool.refusals
    assert len(tool.plain.requests) == 1


@pytest.mark.parametrize(
    ("hosts", "name", "is_trusted"),
    [
        (["api.test"], "api.test", True),
        (["api.test"], "other.test", False),
        (["api.test"], "127.0.0.1", False),
        (["127.0.0.1"], "127.0.0.1", True),
        (["127.0.0.1"], "api.test", False),
        (["*.test"], "a.b.test", True),
        (["*"], "a.example", True),
    ],
)
def test_the_authority_can_vouch_only_for_its_hosts(hosts, name, is_trusted):
    authority = Authority(hosts)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    context = ssl.create_default_context(cadata=authority.certificate)
    client = context.wrap_bio(down, up, server_hostname=name)
    for side in (client, authority.server_context(name).wrap_bio(up, down, server_side=True)):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    with ExitStack() as stack:
        if not is_trusted:
            stack.enter_context(pytest.raises(ssl.SSLCertVerificationError, match="subtree"))
        client.do_handshake()


PIECES = st.sampled_from(
    [
        *(b"GET ", b"DELETE ", b"/tickets/", b"/users", b"../", b"%2e", b"7", b" HTTP/1.1\r\n"),
        *(b"Host: api.test\r\n", b"Host: other.test\r\n", b"Content-Length: 5\r\n", b"\r\n", b"\n"),
        b"Transfer-Encoding: chunked\r\n",
        b"0\r\n\r\n",
        b"GET /tickets/7 HTTP/1.1\r\nHost: api.test\r\n",
        b"DELETE /users HTTP/1.1\r\nHost: api.test\r\n\r\n",
    ]
)


@pytest.mark.slow
@settings(max_examples=80, derandomize=True, deadline=None)
@given(pieces=st.lists(PIECES | st.binary(max_size=3), min_size=1, max_size=10))
def test_no_bytes_get_an_ungranted_request_to_the_server(servers, interception, pieces):
    with ExitStack() as stack:
        tool = Cell(stack, servers, interception, TICKETS)
        connection = tool.socket(80)
        with suppress(OSError):
            connection.sendall(b"".join(pieces))
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(65536):
                pass
    for _, path, _ in tool.plain.requests:
        assert path.startswith("/tickets/") and "/../" not in path
