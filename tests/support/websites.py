"""A web server on loopback, with or without TLS, that stands in for any host."""

import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class _Handler(BaseHTTPRequestHandler):
    """`/redirect?to=URL` redirects. A page is `(headers, body)`, or a function of the handler."""

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.headers["Host"], self.path, self.body))
        url = urlsplit(self.path)
        page = self.server.pages.get(
            url.path, ({"Content-Type": "text/plain"}, f"hello from {self.headers['Host']}")
        )
        with suppress(OSError):
            if url.path == "/redirect":
                self.answer({"Location": parse_qs(url.query)["to"][0]}, b"", status=302)
            elif callable(page):
                page(self)
            else:
                self.answer(*page)

    do_POST = do_GET

    def answer(self, headers, body, status=200):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that refuses the certificate is a result of the test, not news."""


@contextmanager
def website(pages=None, *, authority=None, names=()):
    """Serve `pages`, over TLS for `names` if given a trustme authority.

    The server has `.address`, `.pages` and `.requests`.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert(*names).configure_cert(context)
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        server.pages, server.requests = dict(pages or {}), []
        server.address = f"127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
