"""Responses as servers other than OpenAI's really write them."""

from toolpen_runtime.models.chat import join_chunks, read_reply, write_request
from toolpen_runtime.models.messages import Message, Reply, Request

REQUEST = Request(())


def read(response):
    return read_reply(response, REQUEST, strict=False)


def test_a_response_with_nothing_in_it_is_an_empty_reply():
    assert read({"choices": [], "usage": None}) == read({"choices": [{"message": None}]}) == Reply()


def test_a_refusal_comes_with_its_words():
    assert read({"choices": [{"message": {"content": None, "refusal": "No."}}]}) == Reply("No.", finish="refusal")


def test_a_stream_that_breaks_off_counts_as_cut_off():
    assert read(join_chunks([{"choices": [{"delta": {"content": "erase("}}]}], REQUEST)).finish == "length"


def test_reasoning_and_signatures_go_back_with_the_calls():
    call = {"id": "a", "function": {"name": "f", "arguments": ""}, "extra_content": {"google": {"signature": "s"}}}
    reply = read({"choices": [{"message": {"reasoning_content": "Hm.", "tool_calls": [call]}}]})

    turn = Message("assistant", "", reply.calls, carried=reply.carried)
    sent = write_request(Request((turn,)), strict=False)["messages"][0]

    assert sent["reasoning_content"] == "Hm."
    assert sent["tool_calls"][0]["extra_content"] == call["extra_content"]
    assert sent["tool_calls"][0]["function"]["arguments"] == "{}"
