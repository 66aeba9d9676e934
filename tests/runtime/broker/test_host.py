"""The host against a cell that has been taken over, and says whatever it likes."""

import json
from queue import SimpleQueue

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolpen import ExecutorError, open_executor
from toolpen_runtime.cell import frames
from toolpen_runtime.executors.choice import Executor


def message(**fields):
    return frames.pack(frames.MESSAGE, json.dumps(fields).encode())


class Impostor:
    """A launcher whose cell answers the set-up with `greeting`, a step with `reply`, and ends."""

    name, isolated = "impostor", False

    def __init__(self, reply, greeting=None):
        self.reply, self.greeting = reply, message(op="ready") if greeting is None else greeting

    def start(self, plan):
        return _Script([[self.greeting], [self.reply, b""]])


class _Script:
    def __init__(self, answers):
        self.answers, self.said = answers, SimpleQueue()

    def read(self):
        return self.said.get()

    def write(self, data):
        for answer in self.answers.pop(0) if self.answers else ():
            self.said.put(answer)

    def kill(self):
        self.said.put(b"")

    def exit_reason(self):
        return "the script ended"


def run_against(reply, greeting=None):
    with open_executor(Executor(Impostor(reply, greeting))) as session:
        return session.run("1")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (b"Traceback", "a frame of a kind that it may not send"),
        (frames.pack(frames.INTERRUPT), "a frame of a kind that it may not send"),
        (b"\xf5\x7f\0\0\0", "over the limit of 256 MiB"),
        (frames.pack(frames.MESSAGE, b"{"), "not JSON"),
        (frames.pack(frames.MESSAGE, b"[]"), "not one JSON object"),
        (frames.pack(frames.MESSAGE, b"[" * 100_000), "nested too deeply"),
        (message(op="done", error=5), "without its `error`"),
        (message(op="call", name=["x"], arguments={}), "without its `name`"),
        (message(op="connect", name="x"), "unknown kind"),
        (frames.pack(frames.NETWORK, b"x"), "only a tool cell"),
        (frames.pack(frames.EXIT, b"\x1b[2Jgone"), r"\x1b[2Jgone"),
        (b"\xf5\0\0", "the script ended"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_an_observation(reply, told):
    result = run_against(reply)
    assert told in result.error and result.variables_lost


def test_a_value_of_an_unknown_kind_is_refused():
    result = run_against(message(op="done", final=True, output={"$": "pickle", "v": "gASV"}))
    assert "malformed value" in result.error and not result.is_final


def test_a_flood_of_output_frames_is_bounded():
    flood = frames.pack(frames.OUTPUT, bytes(8) + b"x" * 60_000) * 100
    assert len(run_against(flood + message(op="done")).stdout) < 100_100


def test_a_cell_that_fails_to_start_says_why():
    said = frames.pack(frames.OUTPUT, bytes(8) + b"ImportError: no luck") + frames.pack(
        frames.EXIT, b"1"
    )
    with pytest.raises(
        ExecutorError, match=r"did not start: it exited with code 1\. ImportError: no luck"
    ):
        run_against(b"", greeting=said)


_DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["done", "call", "help", "search", "set", "x"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["$", "v", "a"]), inner, max_size=3)
    ),
    max_leaves=5,
)
_FIELDS = st.sampled_from(
    ["name", "arguments", "output", "error", "final", "query", "limit", "interrupted"]
)
_MESSAGES = st.builds(
    lambda op, fields: message(op=op, **fields),
    st.sampled_from(["done", "call", "help", "search", None, []]),
    st.dictionaries(_FIELDS, _DATA),
)
_FRAMES = st.builds(frames.pack, st.integers(frames.MESSAGE, frames.EXIT), st.binary(max_size=12))


@settings(max_examples=150)
@given(st.lists(_MESSAGES | _FRAMES | st.binary(min_size=1, max_size=8), min_size=1, max_size=4))
def test_whatever_a_cell_says_a_step_gives_a_result(pieces):
    result = run_against(b"".join(pieces))
    assert result.error is None or isinstance(result.error, str)
    assert result.error is None or not result.is_final
