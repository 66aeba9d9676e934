"""Responses as servers other than OpenAI's really write them."""

import pytest

from toolpen_runtime.models.formats.chat import read_reply, write_request
from toolpen_runtime.models.formats.chunks import join_chunks
from toolpen_runtime.models.messages import Message, Reply, Request

REQUEST = Request(())


def read(response):
    return read_reply(response, REQUEST, strict=False)


def test_a_response_with_nothing_in_it_is_an_empty_reply():
    assert read({"choices": [], "usage": None}) == read({"choices": [{"message": None}]}) == Reply()


def test_a_refusal_comes_with_its_words():
    assert read({"choices": [{"message": {"content": None, "refusal": "No."}}]}) == Reply(
        "No.", finish="refusal"
    )


def test_a_stream_that_breaks_off_counts_as_cut_off():
    assert (
        read(join_chunks([{"choices": [{"delta": {"content": "erase("}}]}], REQUEST)).finish
        == "length"
    )


def test_reasoning_and_signatures_go_back_with_the_calls():
    call = {
        "id": "a",
        "function": {"name": "f", "arguments": ""},
        "extra_content": {"google": {"signature": "s"}},
    }
    reply = read({"choices": [{"message": {"reasoning_content": "Hm.", "tool_calls": [call]}}]})

    turn = Message("assistant", "", reply.calls, carried=reply.carried)
    sent = write_request(Request((turn,)), strict=False)["messages"][0]

    assert sent["reasoning_content"] == "Hm."
    assert sent["tool_calls"][0]["extra_content"] == call["extra_content"]
    assert sent["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("reason", ["error", "abort", "model_length"])
def test_a_reply_that_the_server_gave_up_on_counts_as_cut_off(reason):
    assert (
        read({"choices": [{"message": {"content": "erase()"}, "finish_reason": reason}]}).finish
        == "length"
    )


def piece(index, id, name, arguments):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, "a", "f", '{"x"'), piece(1, "b", "f", '{"x": 2}'), piece(0, None, None, ": 1}")],
        [piece(0, "a", "f", '{"x": 1}'), piece(0, "b", "f", '{"x": 2}')],
        [
            piece(None, "a", "f", '{"x"'),
            piece(None, None, None, ": 1}"),
            piece(None, "b", "f", {"x": 2}),
        ],
        [piece(None, "", "f", '{"x": 1}'), piece(None, "", "f", '{"x": 2}')],
        [
            piece(0, "a", "f", '{"x"'),
            piece(0, "a", "f", ": 1}"),
            piece(1, "b", "f", '"{\\"x\\": 2}"'),
        ],
        [piece(0, None, "f", '{"x": 1}'), piece(0, None, "f", '{"x": 2}')],
        [piece(0, "a", "f", '{"x": 1}'), piece(0, "a", "f", ""), piece(0, "a", None, '{"x": 2}')],
        [piece(0, "a", "f", "{}"), piece(0, None, None, '{"x": 1}'), piece(1, "b", "f", {"x": 2})],
        [piece(0, "a", "f", {"x": 1}), piece(0, "a", "f", ""), piece(1, "b", "f", {"x": 2})],
    ],
    ids=[
        *("interleaved", "one index", "no index", "no index or id", "name repeated"),
        *("one index and no id", "one id", "placeholder", "name at the end"),
    ],
)
def test_streamed_calls_are_told_apart(pieces):
    reply = read(
        join_chunks([{"choices": [{"delta": {"tool_calls": [each]}}]} for each in pieces], REQUEST)
    )

    assert [(call.name, call.arguments) for call in reply.calls] == [
        ("f", {"x": 1}),
        ("f", {"x": 2}),
    ]


def test_streamed_content_may_come_in_parts():
    contents = [[{"type": "thinking", "thinking": []}], [{"type": "text", "text": "Good"}], " day"]

    assert (
        read(
            join_chunks([{"choices": [{"delta": {"content": each}}]} for each in contents], REQUEST)
        ).text
        == "Good day"
    )
