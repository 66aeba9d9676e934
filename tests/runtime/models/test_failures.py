"""Each real SDK against a server on loopback that fails, and models that are set up wrongly."""

import socket
import sys
import threading
from types import SimpleNamespace

import pytest

from tests.support.providers import HELLO, MODELS, Provider, Raw, Silence, Status
from toolpen import (
    AgentError,
    AnthropicModel,
    InferenceClientModel,
    LiteLLMModel,
    OpenAIModel,
    ToolCallingAgent,
    ToolpenError,
)
from toolpen_runtime.models import api
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.messages import Request

pytestmark = pytest.mark.slow


def waits_of(model, times=1):
    """Ask a model, and return the seconds that it would have waited before each attempt."""
    waits = []
    for _ in range(times):
        model.complete(
            Request(HELLO.messages, abandoned=SimpleNamespace(wait=waits.append, is_set=bool))
        )
    return waits


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(connect):
    limits = [
        Status(429, "Slow down.", headers)
        for headers in ({"Retry-After": "30"}, {"retry-after-ms": "2500"})
    ]
    with Provider([*limits, Status(529), Status(503), "Hi"]) as server:
        first, seconds, milliseconds, short, longer = waits_of(connect(server.url))

    assert (first, seconds, milliseconds) == (0, 30, 2.5)
    assert 0 < short < longer < 1


def test_requests_are_paced(monkeypatch):
    monkeypatch.setattr(api, "time", SimpleNamespace(monotonic=lambda: 100))
    with Provider(lambda body: "Hi") as server:
        assert waits_of(MODELS["openai"](server.url, requests_per_minute=6), times=3) == [0, 10, 20]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("openai", {"message": "Sorry.", "type": "server_error"}),
        ("openai", {"message": "Sorry.", "code": 502}),
        ("anthropic", {"message": "Sorry.", "type": "api_error"}),
        ("anthropic", {"message": "Sorry.", "type": "overloaded_error"}),
    ],
)
def test_a_passing_failure_in_the_middle_of_a_stream_is_tried_again(name, error):
    with Provider([Raw([{"type": "error", "error": error}]), "Hi"]) as server:
        assert MODELS[name](server.url).complete(Request(HELLO.messages, on_text=len)).text == "Hi"


def test_an_error_that_comes_with_status_200_is_read_like_any_other():
    errors = [
        {"code": 429, "message": "Slow down."},
        {"code": 400, "message": "The maximum context length is 9."},
    ]
    with (
        Provider([Raw({"error": error}) for error in errors]) as server,
        pytest.raises(ContextOverflowError),
    ):
        MODELS["openai"](server.url).complete(HELLO)


@pytest.mark.parametrize("on_text", [None, len])
@pytest.mark.parametrize("name", ["openai", "anthropic", "huggingface"])
def test_a_server_of_some_other_kind_is_not_taken_for_a_silent_model(name, on_text):
    with (
        Provider([Raw({"status": "ok"})]) as server,
        pytest.raises(ModelError, match="something other than"),
    ):
        MODELS[name](server.url).complete(Request(HELLO.messages, on_text=on_text))


def test_a_streamed_request_learns_why_it_was_refused(connect):
    with (
        Provider([Status(400, "The maximum context length is 9.")]) as server,
        pytest.raises(ContextOverflowError),
    ):
        connect(server.url).complete(Request(HELLO.messages, on_text=len))


@pytest.mark.parametrize(
    ("status", "requests", "message"),
    [
        (Status(500, "It broke."), 3, r"(?s)after 3 attempts.*It broke"),
        (Status(401, "Bad key."), 1, "Check the key"),
        (Status(404, "No such model."), 1, "Check the model's name"),
        (
            Status(
                429, {"message": "You exceeded your current quota", "code": "insufficient_quota"}
            ),
            1,
            "quota",
        ),
        (Status(429, "You exceeded your current quota. Please retry in 2s."), 3, "Try later"),
        (Status(429, "Slow down.", {"Retry-After": "3600"}), 1, "wait of 3600 s"),
    ],
    ids=["broken", "key", "model", "quota", "quota of a minute", "long wait"],
)
def test_only_a_failure_that_may_pass_is_tried_again(connect, status, requests, message):
    with Provider(lambda body: status) as server, pytest.raises(ModelError, match=message):
        connect(server.url, max_retries=2).complete(HELLO)

    assert len(server.requests) == requests


def test_a_request_that_times_out_is_made_again(connect):
    with Provider([Silence(), *["Hi"] * 9]) as server:
        assert connect(server.url, timeout=0.5, max_retries=9).complete(HELLO).text == "Hi"


def test_a_server_that_is_not_there_is_named_as_the_cause(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = connect(f"http://127.0.0.1:{unused.getsockname()[1]}", max_retries=1)

        with pytest.raises(ModelError, match=r"(?s)after 2 attempts.*Check that the server runs"):
            model.complete(HELLO)


@pytest.mark.parametrize(
    "error",
    [
        {
            "message": "This model's maximum context length is 8192 tokens.",
            "code": "context_length_exceeded",
        },
        {
            "message": "prompt is too long: 210000 tokens > 200000 maximum",
            "type": "invalid_request_error",
        },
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
        return (
            Status(400, f"Unsupported parameter: '{name}' is not supported with this model.")
            if name
            else "Hi"
        )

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
    refusal = "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    with Provider(lambda body: Status(400, refusal) if "max_tokens" in body else "Hi") as server:
        model = MODELS["openai"](server.url, max_tokens=9)
        model.complete(HELLO), model.complete(HELLO)

    assert [body.get("max_completion_tokens") for body in server.requests] == [None, 9, 9]


def test_an_interrupted_run_stops_retrying():
    def serve(body):
        agent.interrupt()
        return Status(503)

    with Provider(serve) as server:
        agent = ToolCallingAgent([], MODELS["openai"](server.url))
        before = set(threading.enumerate())
        with pytest.raises(AgentError, match="cancelled"):
            agent.run("Wait.")
        for thread in set(threading.enumerate()) - before:
            thread.join(30)

    assert len(server.requests) == 1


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
    [
        (OpenAIModel, "OPENAI_API_KEY"),
        (AnthropicModel, "ANTHROPIC_API_KEY"),
        (InferenceClientModel, "HF_TOKEN"),
    ],
)
def test_a_missing_key_says_what_to_set(kind, variable, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "token"))

    with pytest.raises(ModelError, match=variable):
        kind("m")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_missing_key_is_named_through_litellm_too(provider):
    with (
        Provider([]) as server,
        pytest.raises(ModelError, match=f"{provider.upper()}_API_KEY") as raised,
    ):
        LiteLLMModel(f"{provider}/m", server.url).complete(HELLO)

    assert "attempts" not in str(raised.value)


@pytest.mark.parametrize("name", ["openai", "anthropic", "huggingface"])
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("max_token", "Did you mean `max_tokens`"),
        ("custom_role_conversions", "`custom_role_conversions`"),
    ],
)
def test_an_unknown_option_is_refused_by_name(name, option, message):
    with pytest.raises(ToolpenError, match=message):
        MODELS[name]("http://127.0.0.1:9", **{option: 1})


@pytest.mark.parametrize("options", [{"max_retries": "many"}, {"requests_per_minute": -1}], ids=str)
def test_a_wrong_number_is_refused_by_name(connect, options):
    with pytest.raises(ModelError, match=f"`{next(iter(options))}` must be a number"):
        connect("http://127.0.0.1:9", **options)


@pytest.mark.parametrize("name", ["openai", "anthropic", "huggingface"])
def test_an_address_with_no_scheme_is_refused(name):
    with pytest.raises(ModelError, match="must begin with http://"):
        MODELS[name]("127.0.0.1:9")
