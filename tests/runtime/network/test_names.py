import ssl
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolpen_runtime.network.names import NameCheck
from toolpen_runtime.network.routes import Refusal

POSTGRES_ASKS_FOR_TLS = bytes.fromhex("0000000804d2162f")
seeded = settings(max_examples=100, derandomize=True, deadline=None)


def hello(name):
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


GRANTED, OTHER = hello("api.test"), hello("other.test")


def passes(data, port=443, size=1 << 20):
    check = NameCheck("api.test", port, lambda name: name == "api.test")
    try:
        for start in range(0, len(data), size):
            check.feed(data[start : start + size])
    except Refusal:
        return False
    return True


def as_records(handshake, size):
    pieces = [handshake[start : start + size] for start in range(5, len(handshake), size)]
    return b"".join(handshake[:3] + len(piece).to_bytes(2) + piece for piece in pieces)


@seeded
@given(st.integers(4, 600), st.integers(1, 600), st.sampled_from([80, 443, 8443]))
def test_the_name_is_read_however_the_handshake_is_cut(record_size, size, port):
    assert passes(as_records(GRANTED, record_size), port, size)
    assert not passes(as_records(OTHER, record_size), port, size)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # A name not ASCII.
@seeded
@given(st.integers(1, len(OTHER) - 1), st.binary(min_size=1, max_size=2))
def test_no_damage_gets_a_whole_handshake_for_another_name_through(place, damage):
    damaged = OTHER[:place] + damage + OTHER[place + len(damage) :]
    assert not passes(damaged + bytes(70_000), size=500)


@pytest.mark.parametrize("words", [POSTGRES_ASKS_FOR_TLS, b"EHLO me\r\nSTARTTLS\r\n"])
def test_tls_that_begins_in_mid_stream_is_checked_too(words):
    assert passes(words + GRANTED, 5432, 3)
    assert passes(words + hello(None), 5432)
    assert not passes(words + OTHER, 5432, 3)


def test_a_granted_proxy_may_be_asked_for_any_name():
    assert passes(b"CONNECT other.test:443 HTTP/1.1\r\n\r\n" + OTHER, 3128)


@seeded
@given(st.integers(1, 80))
def test_every_request_of_a_plain_connection_must_name_the_host(size):
    upload = (
        b"POST / HTTP/1.1\r\nHost: api.test:80\r\nContent-Length: 18\r\n\r\nHost: other.test\r\n"
    )
    assert passes(upload * 2, 80, size)
    assert not passes(upload + b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n", 80, size)


def test_a_websocket_goes_on_after_its_request():
    request = b"GET / HTTP/1.1\r\nHost: api.test\r\nUpgrade: websocket\r\n\r\n"
    assert passes(request + b"\x81\x85 any\n\nbytes", 80)
