import base64
import gzip
import json
import zlib
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolpen_runtime.network.keys import Scrubber, SealedKey, make_placeholder
from toolpen_runtime.network.replies import MAX_INFLATED_PIECE, UnreadableBody, open_body
from toolpen_sdk.access.grants import Seal

KEY = "made-up/key+7Hq2Lm9Xw4=="
GZIP = [(b"content-encoding", b"gzip")]
seeded = settings(max_examples=100, derandomize=True, deadline=None)


def scrubber(value=KEY):
    placeholder = make_placeholder(value).encode()
    return Scrubber([SealedKey(Seal("KEY", "api.test"), placeholder, value.encode())])


def in_pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def test_no_usual_encoding_of_a_key_passes():
    for text in (quote(KEY, safe=""), json.dumps(KEY).replace("/", "\\/"), KEY.upper()):
        assert b"7hq2" not in scrubber().scrub(text.encode()).lower()
    for start in ("", "a", "ab"):
        encoded = scrubber().scrub(base64.b64encode(f"{start}{KEY}!".encode()))
        assert b"7Hq2" not in base64.b64decode(encoded)


def test_a_short_key_does_not_spoil_innocent_text():
    assert scrubber("test").scrub(b"the latest test") == b"the latest test"


@seeded
@given(
    st.lists(st.binary(max_size=9) | st.integers(1, 30).map(lambda size: KEY[:size].encode())),
    st.integers(1, 40),
)
def test_however_a_stream_is_cut_only_the_key_changes(parts, size):
    data, stream = b"".join(parts), scrubber()
    passed = b"".join(map(stream.feed, in_pieces(data, size))) + stream.finish()
    assert passed == data.replace(KEY.encode(), stream.scrub(KEY.encode()))
    assert KEY.encode() not in passed


@seeded
@given(st.integers(0, 45), st.binary(max_size=4), st.integers(1, 50))
def test_a_damaged_compressed_body_is_refused_or_passes_without_the_key(place, damage, size):
    whole = gzip.compress(KEY.encode() * 3, mtime=0)
    body, passed = open_body(GZIP, scrubber()), b""
    try:
        for piece in in_pieces(whole[:place] + damage + whole[place + 1 :], size):
            passed += b"".join(body.feed(piece))
        passed += body.finish()
    except UnreadableBody:
        pass
    assert KEY.encode() not in zlib.decompressobj(31).decompress(passed)


@pytest.mark.parametrize("size", [MAX_INFLATED_PIECE, 8 * MAX_INFLATED_PIECE + 1])
def test_a_small_body_that_inflates_hugely_is_read_a_piece_at_a_time(size):
    body, reader = open_body(GZIP, scrubber()), zlib.decompressobj(31)
    sizes = [len(reader.decompress(piece)) for piece in body.feed(gzip.compress(bytes(size)))]
    assert (max(sizes), sum(sizes)) == (MAX_INFLATED_PIECE, size)
    assert reader.decompress(body.finish()) == b"" and reader.eof
