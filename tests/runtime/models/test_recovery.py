"""What servers really refuse or get wrong costs a step or a tool at most, and every wait ends."""

import pytest

from tests.support.needs import need_module
from tests.support.providers import HELLO, MODELS, Drip, Provider, Raw, Silence, Status
from tests.support.scripts import answer, call, price
from toolpen import LiteLLMModel, ModelError, ToolCallingAgent
from toolpen_runtime.models import api
from toolpen_runtime.models.errors import ContextOverflowError
from toolpen_runtime.models.messages import Message, Reply, Request, TokenUsage, ToolCall
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool

need_module("openai")
need_module("anthropic")
pytestmark = pytest.mark.slow

MILK = ToolCall("price", {"item": "milk"})


def completion(**fields):
    message = {"role": "assistant", "content": "Hi"}
    return Raw({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], **fields})


@pytest.mark.parametrize("on_text", [None, len])
def test_the_timeout_is_for_the_whole_reply(connect, on_text):
    with Provider([Drip()]) as server, pytest.raises(ModelError, match=r"within 0\.3 s|imed out"):
        connect(server.url, timeout=0.3, retry=False).complete(
            Request(HELLO.messages, on_text=on_text)
        )


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_reply_that_is_given_up_on_is_hung_up_on(name):
    drip = Drip()
    with Provider([drip]) as server:
        with pytest.raises(ModelError):
            MODELS[name](server.url, timeout=1, retry=False).complete(HELLO)
        assert drip.hung_up.wait(30)


def test_a_dead_server_is_not_retried_for_long(monkeypatch):
    monkeypatch.setattr(api, "MAX_SECONDS_LOST", 0.25)
    with Provider(lambda body: Silence()) as server, pytest.raises(ModelError) as raised:
        MODELS["openai"](server.url, timeout=0.3).complete(HELLO)

    assert "attempts" not in str(raised.value)


@pytest.mark.parametrize(
    "garbled",
    [
        Status(400, {"message": "Failed.", "code": "tool_use_failed", "failed_generation": "<f"}),
        Status(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"),
    ],
    ids=["groq", "ollama"],
)
def test_a_call_that_the_server_cannot_read_costs_a_step(connect, garbled):
    with Provider([garbled, answer("done")]) as server:
        agent = ToolCallingAgent([], connect(server.url))

        assert agent.run("Go.") == "done"
    assert [step.error_kind for step in agent.logs] == ["parse", None]


@pytest.mark.parametrize(
    "usage", ["n/a", [], {"prompt_tokens": "many", "completion_tokens": -1}, {"prompt_tokens": {}}]
)
@pytest.mark.parametrize("name", ["openai", "huggingface"])
def test_junk_usage_counts_as_nothing(name, usage):
    with Provider([completion(usage=usage)]) as server:
        reply = MODELS[name](server.url).complete(HELLO)

    assert (reply.text, reply.usage) == ("Hi", TokenUsage())


def test_anthropics_stream_may_lack_usage_and_hold_a_garbled_call():
    block = {"type": "tool_use", "id": "t", "name": "price", "input": {}}
    events = [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": None}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "input_json_delta", "partial_json": "{x"},
        },
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    ]
    with Provider([Raw(events)]) as server:
        reply = MODELS["anthropic"](server.url).complete(HELLO)

    assert (reply.calls[0].arguments, reply.usage) == ("{x", TokenUsage())


def test_a_union_at_a_schemas_root_is_described_and_still_enforced(connect):
    branches = [
        {"properties": {key: {"type": "string"}}, "required": [key]} for key in ("isbn", "by")
    ]
    schema = {"type": "object", "properties": {}, "anyOf": branches}
    book = SpecTool(ToolSpec("book", "Find a book.", schema), lambda arguments: "found")
    with Provider([call("book"), call("book", by="Ibsen"), answer(1)]) as server:
        agent = ToolCallingAgent([book], connect(server.url))
        agent.run("Go.")

    sent = server.requests[0]["tools"][0]
    sent = sent.get("input_schema") or sent["function"]["parameters"]
    assert ("anyOf" in sent, list(sent["properties"])) == (False, ["isbn", "by"])
    assert [bool(step.error) for step in agent.logs] == [True, False, False]


def test_a_schema_that_the_provider_refuses_costs_that_tool():
    def serve(body):
        if body["tools"][0]["name"] == "price":
            return Status(400, "tools.0.custom.input_schema: JSON schema is invalid")
        return answer("done")

    with Provider(serve) as server, pytest.warns(UserWarning, match="`price` is left out"):
        assert ToolCallingAgent([price], MODELS["anthropic"](server.url)).run("Go.") == "done"


def test_thinking_that_no_longer_fits_its_history_is_dropped_and_later_thinking_is_kept():
    def thought(signature):
        block = {"type": "thinking", "thinking": "Hm.", "signature": signature}
        return Reply(calls=(MILK,), carried={"thinking": [block]})

    stale = Status(400, "messages.1.content.0: Invalid `signature` in `thinking` block.")
    with Provider([thought("old"), stale, thought("new"), answer(1)]) as server:
        ToolCallingAgent([price], MODELS["anthropic"](server.url)).run("Go.")

    last = str(server.requests[-1]["messages"])
    assert ("'old'" in last, "'new'" in last) == (False, True)


@pytest.mark.parametrize(("carried", "requests"), [({"reasoning_content": ""}, 2), ({}, 3)])
def test_a_server_that_demands_reasoning_content_gets_it_even_if_empty(carried, requests):
    def serve(body):
        turns = [turn for turn in body["messages"] if turn["role"] == "assistant"]
        if any("reasoning_content" not in turn for turn in turns):
            return Status(400, "The `reasoning_content` in thinking mode must be passed back.")
        return answer(1) if turns else Reply(calls=(MILK,), carried=carried)

    with Provider(serve) as server:
        assert ToolCallingAgent([price], MODELS["openai"](server.url)).run("Go.") == 1
    assert len(server.requests) == requests


def test_an_errors_code_and_param_are_trusted_over_its_words():
    errors = [
        {"message": "This must stop.", "param": "temperature"},
        {"message": "Zu lang.", "code": "context_length_exceeded"},
    ]
    with Provider([Status(400, error) for error in errors]) as server:
        with pytest.raises(ModelError, match="must stop"):
            MODELS["openai"](server.url).complete(HELLO)
        with pytest.raises(ContextOverflowError):
            MODELS["openai"](server.url).complete(HELLO)


def test_a_prompt_that_ollama_cut_is_noticed():
    def counted(tokens):
        return completion(system_fingerprint="fp_ollama", usage={"prompt_tokens": tokens})

    first = (Message("user", "word " * 3000),)
    with Provider([counted(3900), counted(4000), counted(2050)]) as server:
        model = MODELS["openai"](server.url)
        turn = Message("assistant", "Hi", carried=model.complete(Request(first)).carried)
        for messages in [(*first, turn, Message("user", "more " * 600)), first * 2]:
            with pytest.warns(UserWarning), pytest.raises(ContextOverflowError, match="OLLAMA_CON"):
                model.complete(Request(messages))


def test_ollama_is_asked_for_a_context_that_the_prompt_fits():
    need_module("litellm")
    reply = {"message": {"role": "assistant", "content": "Hi"}, "done": True, "model": "m"}
    with Provider(lambda body: Raw({**reply, "prompt_eval_count": 30_000})) as server:
        model = LiteLLMModel("ollama_chat/llama3", server.url)
        for words in (10, 20_000, 10):
            model.complete(Request((Message("user", "word " * words),)))

    assert [body["options"]["num_ctx"] for body in server.requests] == [8192, 65536, 65536]
