import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpen_runtime.cell import frames
from toolpen_runtime.cell.output import Output

KINDS = (frames.MESSAGE, frames.NETWORK)


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.binary(max_size=30))), st.integers(1, 20))
def test_frames_survive_being_cut_anywhere(sent, size):
    stream = b"".join(frames.pack(*frame) for frame in sent)
    reader = frames.FrameReader(*KINDS)
    assert [
        frame for at in range(0, len(stream), size) for frame in reader.feed(stream[at : at + size])
    ] == sent


@given(
    st.lists(st.sampled_from([b"\xf5", b"\xf7", b"\0", b"\0\0\0", b"\1"]) | st.binary(max_size=4))
)
def test_any_bytes_give_frames_that_were_in_them_or_a_frame_error(pieces):
    reader = frames.FrameReader(*KINDS)
    try:
        found = [frame for piece in pieces for frame in reader.feed(piece)]
    except frames.FrameError:
        return
    assert b"".join(pieces).startswith(b"".join(frames.pack(*frame) for frame in found))


_TOKENS = [
    b"{",
    b"}",
    b"[",
    b"]",
    b'"a"',
    b":",
    b",",
    b"1",
    b"1e999",
    b"NaN",
    b'"\\ud800"',
    b'"\\',
    b"9" * 5000,
]


@given(st.lists(st.sampled_from(_TOKENS) | st.binary(max_size=2)).map(b"".join))
def test_any_body_gives_an_object_or_a_frame_error(body):
    for attempt in (body, b'{"a":' + body + b"}"):
        try:
            message = frames.parse(attempt)
        except frames.FrameError:
            continue
        assert type(message) is dict


@given(st.lists(st.binary(max_size=20), max_size=4))
def test_blobs_come_back_in_their_places(contents):
    sent = {"blobs": [{"$": "table", "v": frames.Blob(data)} for data in contents], "text": "\0"}
    received = frames.parse(frames.dump(sent))
    assert [bytes(item["v"].data) for item in received["blobs"]] == contents
    assert received["text"] == "\0"


@pytest.mark.parametrize("size", [b"4", b"-1", b"1.5", b'"1"', b"null"])
def test_a_blob_that_its_frame_does_not_hold_is_refused(size):
    text = b'{"a":{"$":"blob","v":%b}}' % size
    with pytest.raises(frames.FrameError):
        frames.parse(frames.pack(0, text) + b"abc")


def test_too_many_items_are_refused_but_commas_in_text_are_not_items():
    with pytest.raises(frames.FrameError, match="5,000,000 items"):
        frames.parse(b'{"a":[' + b"[]," * 3_000_000 + b"0]}")
    text = '\\",' + "," * 6_000_000
    assert frames.parse(frames.dump({"a": text})) == {"a": text}


@given(st.lists(st.lists(st.text("ab\n", max_size=30), max_size=4), max_size=4))
def test_output_keeps_a_true_start_and_end_across_the_pipe(flushes):
    in_cell, on_host = Output(40), Output(20)
    for pieces in flushes:
        for piece in pieces:
            in_cell.add(piece.encode())
        for _, body in frames.FrameReader(frames.OUTPUT).feed(in_cell.take_frames()):
            on_host.add_frame(body)
    whole = "".join(map("".join, flushes))
    marker = f"\n[... {len(whole) - 20} bytes of output left out ...]\n"
    assert on_host.take_text() == (whole if len(whole) <= 20 else whole[:10] + marker + whole[-10:])


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="it uses the public modules there")
def test_a_code_cell_starts_without_the_slow_modules():
    check = (
        "import sys; sys.path.append(sys.argv[1]);"
        "import toolpen_runtime.cell.code.worker, toolpen_runtime.cell.supervisor;"
        "print(sorted({'collections', 'enum', 'json', 'typing', 'threading'} & set(sys.modules)))"
    )
    library = frames.__file__.rpartition("toolpen_runtime")[0]
    assert (
        subprocess.check_output([sys.executable, "-I", "-S", "-c", check, library], text=True)
        == "[]\n"
    )
