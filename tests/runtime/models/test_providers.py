"""Each real SDK against a server on loopback."""

import socket
import sys
import threading
import time

import pytest
from PIL import Image

from tests.support.providers import Provider, Silence, Status
from tests.support.scripts import answer, call, price
from toolpen import (
    AgentError,
    AnthropicModel,
    HfApiModel,
    InferenceClientModel,
    LiteLLMModel,
    OpenAIModel,
    ToolCallingAgent,
    ToolpenError,
    tool,
)
from toolpen_runtime.agents.code import STEP_SCHEMA
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.foreign import as_model
from toolpen_runtime.models.messages import Message, Reply, Request, TokenUsage, ToolCall

MODELS = {
    "openai": lambda url, **options: OpenAIModel("m", f"{url}/v1", **options),
    "anthropic": lambda url, **options: AnthropicModel("m", url, "key", **options),
    "huggingface": lambda url, **options: HfApiModel("org/m", base_url=f"{url}/v1", **options),
    "litellm": lambda url, **options: LiteLLMModel("openai/m", f"{url}/v1", "key", **options),
}
HELLO = Request((Message("system", "Be brief."), Message("user", "Hello.")), stop=("\nEND",))


@pytest.fixture(params=MODELS)
def connect(request):
    return MODELS[request.param]


@pytest.mark.parametrize("streamed", [False, True])
def test_parallel_calls_and_their_results_make_the_round_trip(connect, streamed):
    with Provider([[call("price", item="milk"), call("price", item="tea")], answer("1.25")]) as server:
        agent = ToolCallingAgent([price], connect(server.url, max_tokens=77), stream_outputs=streamed)

        assert agent.run("Price them.") == "1.25"

    milk, tea = agent.logs[0].tool_calls
    assert (milk.observation, "KeyError" in tea.error) == ("1.25", True)
    assert agent.logs.token_usage == TokenUsage(22, 14)
    assert server.requests[0]["max_tokens"] == 77
    assert [str(server.requests[1]["messages"]).count(each.id) for each in (milk, tea)] == [2, 2]


def test_text_is_streamed_in_pieces(connect):
    pieces = []
    with Provider(["Good day"]) as server:
        reply = connect(server.url).complete(Request(HELLO.messages, on_text=pieces.append))

    assert (pieces, reply.text, reply.finish) == (["Good", " day"], "Good day", "stop")


def test_text_that_is_not_valid_unicode_is_still_sent(connect):
    with Provider(["Hi"]) as server:
        connect(server.url).complete(Request((Message("user", "caf\udce9.txt"),)))

    assert "udce9.txt" in str(server.requests[0]["messages"])


def test_a_schema_and_an_image_are_sent_in_the_providers_form(connect):
    request = Request((Message("user", "Look.", images=(b"png",)),), schema=STEP_SCHEMA)
    with Provider(["{}"]) as server:
        connect(server.url).complete(request)

    [body] = server.requests
    assert str(STEP_SCHEMA) in str(body.get("output_config") or body["response_format"])
    assert "cG5n" in str(body["messages"])


@pytest.mark.parametrize("reply", [Reply("Half", finish="length"), Reply(finish="refusal"), Reply()], ids=repr)
def test_cut_off_refused_and_empty_replies_are_told_apart(connect, reply):
    with Provider([reply]) as server:
        got = connect(server.url).complete(HELLO)

    assert (got.text, got.finish) == (reply.text, reply.finish)


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(connect):
    arrivals = []
    replies = iter([Status(429, "Slow down.", {"Retry-After": "0.3"}), Status(529), Status(503), "Hi"])
    with Provider(lambda body: (arrivals.append(time.monotonic()), next(replies))[1]) as server:
        assert connect(server.url).complete(HELLO).text == "Hi"

    assert arrivals[1] - arrivals[0] >= 0.3


@pytest.mark.parametrize(
    ("status", "requests", "message"),
    [
        (Status(500, "It broke."), 3, r"(?s)after 3 attempts.*It broke"),
        (Status(401, "Bad key."), 1, "Check the key"),
        (Status(404, "No such model."), 1, "Check the model's name"),
        (Status(429, {"message": "You exceeded your current quota", "code": "insufficient_quota"}), 1, "quota"),
        (Status(429, "Slow down.", {"Retry-After": "3600"}), 1, "wait of 3600 s"),
    ],
    ids=["broken", "key", "model", "quota", "long wait"],
)
def test_only_a_failure_that_may_pass_is_tried_again(connect, status, requests, message):
    with Provider(lambda body: status) as server, pytest.raises(ModelError, match=message):
        connect(server.url, max_retries=2).complete(HELLO)

    assert len(server.requests) == requests


def test_a_request_that_times_out_is_made_again(connect):
    with Provider([Silence(), "Hi", "Hi", "Hi"]) as server:
        assert connect(server.url, timeout=1).complete(HELLO).text == "Hi"


def test_a_server_that_is_not_there_is_named_as_the_cause(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = connect(f"http://127.0.0.1:{unused.getsockname()[1]}", max_retries=1)

        with pytest.raises(ModelError, match=r"(?s)after 2 attempts.*Check that the server runs"):
            model.complete(HELLO)


@pytest.mark.parametrize(
    "error",
    [
        {"message": "This model's maximum context length is 8192 tokens.", "code": "context_length_exceeded"},
        {"message": "prompt is too long: 210000 tokens > 200000 maximum", "type": "invalid_request_error"},
        {"message": "request (5000 tokens) exceeds the available context size (4096 tokens)"},
    ],
    ids=["openai", "anthropic", "llama.cpp"],
)
def test_an_overflowing_context_is_recognised(connect, error):
    with Provider([Status(400, error)]) as server, pytest.raises(ContextOverflowError):
        connect(server.url).complete(HELLO)


def test_a_model_that_rejects_stop_is_never_sent_it_again(connect):
    def serve(body):
        name = next((name for name in body if name.startswith("stop")), None)
        return Status(400, f"Unsupported parameter: '{name}' is not supported with this model.") if name else "Hi"

    with Provider(serve) as server:
        model = connect(server.url, retry=False)

        assert [model.complete(HELLO).text, model.complete(HELLO).text] == ["Hi", "Hi"]
    assert len(server.requests) == 3


def test_a_parameter_that_the_user_chose_is_not_dropped_in_silence():
    with (
        Provider(lambda body: Status(400, "'stop' is not supported")) as server,
        pytest.raises(ModelError, match="stop"),
    ):
        MODELS["openai"](server.url, stop=["mine"]).complete(HELLO)


def test_a_reasoning_model_gets_the_token_limit_under_its_newer_name():
    refusal = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    with Provider(lambda body: Status(400, refusal) if "max_tokens" in body else "Hi") as server:
        model = MODELS["openai"](server.url, max_tokens=9)
        model.complete(HELLO), model.complete(HELLO)

    assert [body.get("max_completion_tokens") for body in server.requests] == [None, 9, 9]


@tool
def greet(name: str, greeting: str = "Hello") -> str:
    """Greet somebody.

    Args:
        name: Whom.
        greeting: How.
    """
    return f"{greeting}, {name}"


def test_openai_gets_strict_schemas_and_its_null_means_the_default():
    with Provider([call("greet", name="Ada", greeting=None), answer("")]) as server:
        agent = ToolCallingAgent([greet], MODELS["openai"](server.url))
        agent.run("Greet Ada.")

    function = server.requests[0]["tools"][0]["function"]
    assert (function["strict"], function["parameters"]["required"]) == (True, ["name", "greeting"])
    assert agent.logs[0].observations == "Hello, Ada"


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_server_that_rejects_strict_schemas_gets_plain_ones(name):
    def serve(body):
        return Status(400, "tools.0: strict is not supported") if "'strict': True" in str(body) else answer("plain")

    with Provider(serve) as server:
        assert ToolCallingAgent([greet], MODELS[name](server.url)).run("Greet.") == "plain"
    assert len(server.requests) == 2


def test_anthropic_gets_its_thinking_back_with_the_results_and_is_not_forced_to_call():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    first = Reply(calls=(ToolCall("price", {"item": "tea"}),), carried={"thinking": [thinking]})
    with Provider([first, answer("none")]) as server:
        ToolCallingAgent([price], MODELS["anthropic"](server.url, thinking={"type": "adaptive"})).run("Price the tea.")

    _, assistant, results = server.requests[1]["messages"]
    assert assistant["content"][0] == thinking
    assert results["content"][0]["is_error"] is True
    assert server.requests[1]["tool_choice"] == {"type": "auto"}


def test_requests_are_paced():
    with Provider(lambda body: "Hi") as server:
        model = MODELS["openai"](server.url, requests_per_minute=300)
        began = time.monotonic()
        for _ in range(3):
            model.complete(HELLO)

    assert time.monotonic() - began >= 0.4


def test_an_interrupted_run_stops_retrying():
    def serve(body):
        agent.interrupt()
        return Status(503)

    with Provider(serve) as server:
        agent = ToolCallingAgent([], MODELS["openai"](server.url))
        with pytest.raises(AgentError, match="cancelled"):
            agent.run("Wait.")
        threading.Event().wait(0.3)

    assert len(server.requests) == 1


@pytest.mark.parametrize("streamed", [False, True])
def test_a_smolagents_model_works_as_it_is(streamed):
    import smolagents

    with Provider([call("price", item="milk"), answer("1.25"), Status(400, "maximum context length")]) as server:
        model = smolagents.OpenAIModel("m", api_base=f"{server.url}/v1", api_key="key")
        agent = ToolCallingAgent([price], model, stream_outputs=streamed)

        assert agent.run("Price this.", images=[Image.new("RGB", (1, 1))]) == "1.25"
        with pytest.raises(ContextOverflowError):
            as_model(model).complete(HELLO)

    assert [each["function"]["name"] for each in server.requests[0]["tools"]] == ["price", "final_answer"]
    assert "Result of price: 1.25" in str(server.requests[1]["messages"])
    assert agent.logs.token_usage == TokenUsage(22, 14)


@pytest.mark.parametrize(
    ("kind", "module", "advice"),
    [
        (OpenAIModel, "openai", "pip install openai"),
        (AnthropicModel, "anthropic", "pip install anthropic"),
        (InferenceClientModel, "huggingface_hub", "pip install huggingface-hub"),
        (LiteLLMModel, "litellm", "pip install litellm"),
    ],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, kind, module, advice):
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(ImportError, match=advice):
        kind("m")


@pytest.mark.parametrize(
    ("kind", "variable"),
    [(OpenAIModel, "OPENAI_API_KEY"), (AnthropicModel, "ANTHROPIC_API_KEY"), (InferenceClientModel, "HF_TOKEN")],
)
def test_a_missing_key_says_what_to_set(kind, variable, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "token"))

    with pytest.raises(ModelError, match=variable):
        kind("m")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_missing_key_is_named_through_litellm_too(provider):
    with Provider([]) as server, pytest.raises(ModelError, match=f"{provider.upper()}_API_KEY") as raised:
        LiteLLMModel(f"{provider}/m", server.url).complete(HELLO)

    assert "attempts" not in str(raised.value)


@pytest.mark.parametrize("name", ["openai", "anthropic", "huggingface"])
@pytest.mark.parametrize(
    ("option", "message"),
    [("max_token", "Did you mean `max_tokens`"), ("custom_role_conversions", "`custom_role_conversions`")],
)
def test_an_unknown_option_is_refused_by_name(name, option, message):
    with pytest.raises(ToolpenError, match=message):
        MODELS[name]("http://127.0.0.1:9", **{option: 1})
