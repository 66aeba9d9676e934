"""The client against a registry that is slow or busy."""

import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolpen import PackError
from toolpen_runtime.image.registry import client
from toolpen_runtime.image.store import blobs
from toolpen_runtime.image.store.documents import Descriptor
from toolpen_runtime.image.store.names import Reference
from toolpen_sdk import progress

pytestmark = pytest.mark.slow


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.answer(202, Location="/uploads/1")

    def do_PUT(self):
        left, body = int(self.headers["Content-Length"]), bytearray()
        while left and (piece := self.rfile.read(min(left, 1 << 18))):
            left -= len(piece)
            body += piece
            self.server.after_each_piece()
        self.server.uploads.append(blobs.digest_of(body))
        if self.server.retry_after:
            self.answer(429, **{"Retry-After": self.server.retry_after.pop()})
        else:
            self.answer(201)

    def answer(self, status, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, empty_cache):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.uploads, server.retry_after, server.after_each_piece = [], [], lambda: None
        server.host, server.handle_error = f"127.0.0.1:{server.server_port}", lambda *_: None
        monkeypatch.setenv("TOOLPEN_INSECURE_REGISTRIES", server.host)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def upload(server, size):
    blob = Descriptor("any", *blobs.add([os.urandom(size)]))
    with client.Repository(Reference.parse(f"{server.host}/rates"), to_push=True) as repository:
        repository.send_blob(blob)
    return blob.digest


def test_a_steady_upload_outlasts_the_time_limit_and_reports_its_progress(server, monkeypatch):
    monkeypatch.setattr(client, "STALL_SECONDS", (1, 30))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.1)
    server.after_each_piece, reports = lambda: time.sleep(0.015), []
    with progress.reporting_to(reports.append):
        assert [upload(server, 32 << 20)] == server.uploads
    assert any(report.endswith("%") for report in reports)


def test_a_stalled_upload_fails(server, monkeypatch):
    monkeypatch.setattr(client, "STALL_SECONDS", (0.2, 0.2))
    done = threading.Event()
    server.after_each_piece = lambda: done.wait(30)
    with pytest.raises(PackError, match="timed out"):
        upload(server, 1 << 20)
    done.set()


def test_retry_after_is_honoured_and_the_whole_blob_is_sent_again(server, monkeypatch):
    pauses, server.retry_after = [], ["7"]
    monkeypatch.setattr(client.time, "sleep", pauses.append)
    assert [upload(server, 1000)] * 2 == server.uploads
    assert pauses == [7]
    server.retry_after = ["3600"]
    with pytest.raises(PackError, match="try again in 3600 s"):
        upload(server, 1000)
