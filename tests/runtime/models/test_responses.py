"""OpenAI's Responses API, through the real SDK."""

import pytest

from tests.support.needs import need_module
from tests.support.providers import HELLO, MODELS, Provider, Raw, Status
from tests.support.scripts import answer, call, price
from toolpen import ModelError, OpenAIModel, ToolCallingAgent
from toolpen_runtime.agents.code import STEP_SCHEMA
from toolpen_runtime.models.messages import Message, Reply, Request, TokenUsage

need_module("openai")
pytestmark = pytest.mark.slow

REFUSAL = Status(
    400, {"message": "To use function tools, use /v1/responses.", "param": "reasoning_effort"}
)


def connect(server, **options):
    return MODELS["openai"](server.url, api="responses", **options)


@pytest.mark.parametrize("streamed", [False, True])
def test_reasoning_goes_back_with_its_calls_and_nothing_is_stored(streamed):
    with Provider([call("price", item="milk"), answer("1.25")]) as server:
        agent = ToolCallingAgent([price], connect(server), stream_outputs=streamed)

        assert agent.run("Price it.") == "1.25"

    reasoning, made, result = server.requests[1]["input"][2:]
    assert reasoning["encrypted_content"] == "sealed 2"
    assert (made["id"], made["call_id"]) == ("fc_2_0", result["call_id"])
    assert result["output"].startswith("1.25")
    assert server.requests[1]["store"] is False
    assert agent.logs.token_usage == TokenUsage(22, 14)


def test_a_turn_that_was_changed_goes_back_without_its_reasoning():
    with Provider(["One. Two.", "Hi", "Hi"]) as server:
        model = connect(server)
        carried = model.complete(HELLO).carried
        for text in ("One. Two.", "One."):
            model.complete(Request((*HELLO.messages, Message("assistant", text, carried=carried))))

    assert ["sealed" in str(body) for body in server.requests[1:]] == [True, False]


def test_a_compatible_server_gets_chat_completions_until_it_asks_for_responses():
    with Provider([REFUSAL, "Hi", "Hi"]) as server:
        model = MODELS["openai"](server.url, max_tokens=9, reasoning_effort="low", verbosity="low")
        model.complete(HELLO)
        model.complete(Request(HELLO.messages, schema=STEP_SCHEMA))

    assert ["input" in body for body in server.requests] == [False, True, True]
    last = server.requests[-1]
    assert (last["max_output_tokens"], last["reasoning"]) == (9, {"effort": "low"})
    assert (last["text"]["verbosity"], last["text"]["format"]["schema"]) == ("low", STEP_SCHEMA)


@pytest.mark.parametrize(
    ("options", "path"), [({}, "responses"), ({"seed": 1}, "chat/completions")]
)
def test_openai_itself_gets_responses_unless_an_option_needs_chat(options, path):
    httpx = need_module("httpx2")
    paths = []

    def refuse(request):
        paths.append(request.url.path)
        return httpx.Response(401, json={})

    offline = {"http_client": httpx.Client(transport=httpx.MockTransport(refuse), trust_env=False)}
    with pytest.raises(ModelError):
        OpenAIModel("m", api_key="none", client_kwargs=offline, **options).complete(HELLO)

    assert paths == [f"/v1/{path}"]


def test_an_option_that_responses_lacks_is_named():
    with Provider([REFUSAL]) as server, pytest.raises(ModelError, match="no option `seed`"):
        MODELS["openai"](server.url, seed=1).complete(HELLO)


@pytest.mark.parametrize("finish", ["length", "refusal"])
def test_cut_off_and_refused_replies_are_told_apart(finish):
    with Provider([Reply("Half", finish=finish)]) as server:
        assert connect(server).complete(HELLO).finish == finish


def test_a_stream_that_fails_is_retried_and_one_that_breaks_off_is_cut_off():
    failed = {"status": "failed", "output": [], "error": {"code": "server_error", "message": "Oh."}}
    streams = [
        Raw([{"type": "response.failed", "response": failed}]),
        Raw([{"type": "response.created", "response": {"status": "in_progress", "output": []}}]),
    ]
    with Provider(streams) as server:
        assert connect(server).complete(Request(HELLO.messages, on_text=len)).finish == "length"


def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning():
    refusal = Status(400, {"message": "Encrypted content is not supported.", "param": "include"})
    with Provider([refusal, "Hi"]) as server:
        assert connect(server).complete(HELLO).carried == {}

    assert "include" not in server.requests[1]
