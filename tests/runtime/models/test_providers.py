"""Each real SDK against a server on loopback."""

import pytest

from tests.support.needs import need_module
from tests.support.providers import HELLO, MODELS, Provider, Status
from tests.support.scripts import answer, call, price
from toolpen import (
    LiteLLMModel,
    ToolCallingAgent,
    tool,
)
from toolpen_runtime.agents.code import STEP_SCHEMA
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.foreign import as_model
from toolpen_runtime.models.messages import Message, Reply, Request, TokenUsage, ToolCall

Image = need_module("PIL.Image")
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("streamed", [False, True])
def test_parallel_calls_and_their_results_make_the_round_trip(connect, streamed):
    with Provider(
        [[call("price", item="milk"), call("price", item="tea")], answer("1.25")]
    ) as server:
        agent = ToolCallingAgent(
            [price], connect(server.url, max_tokens=77), stream_outputs=streamed
        )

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


@pytest.mark.parametrize(
    "reply", [Reply("Half", finish="length"), Reply(finish="refusal"), Reply()], ids=repr
)
def test_cut_off_refused_and_empty_replies_are_told_apart(connect, reply):
    with Provider([reply]) as server:
        got = connect(server.url).complete(HELLO)

    assert (got.text, got.finish) == (reply.text, reply.finish)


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


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("openai", "tools.0: strict is not supported"),
        ("openai", "Invalid schema for function 'greet': 'format' is not permitted."),
        ("anthropic", "Schema is too complex for compilation."),
    ],
)
def test_a_server_that_rejects_strict_schemas_gets_plain_ones(name, refusal):
    def serve(body):
        return Status(400, refusal) if "'strict': True" in str(body) else answer("plain")

    with Provider(serve) as server:
        assert ToolCallingAgent([greet], MODELS[name](server.url)).run("Greet.") == "plain"
    assert len(server.requests) == 2


THINKING = {"type": "thinking", "thinking": "Hm, tea.", "signature": "signed"}
THOUGHTFUL = Reply(calls=(ToolCall("price", {"item": "tea"}),), carried={"thinking": [THINKING]})


def test_anthropic_gets_its_thinking_back_with_room_for_it_and_is_not_forced_to_call():
    with Provider([THOUGHTFUL, answer("none")]) as server:
        model = MODELS["anthropic"](
            server.url, thinking={"type": "enabled", "budget_tokens": 10_000}
        )
        ToolCallingAgent([price], model).run("Price the tea.")

    _, assistant, results = server.requests[1]["messages"]
    assert assistant["content"][0] == THINKING
    assert results["content"][0]["is_error"] is True
    assert (server.requests[1]["tool_choice"], server.requests[1]["max_tokens"]) == (
        {"type": "auto"},
        18_192,
    )


def test_thinking_that_litellm_streams_in_pieces_goes_back_whole():
    with Provider([THOUGHTFUL, answer("none")]) as server:
        model = LiteLLMModel("anthropic/m", server.url, "key")
        ToolCallingAgent([price], model, stream_outputs=True).run("Price the tea.")

    assert server.requests[1]["messages"][1]["content"][0] == THINKING


def test_a_call_that_anthropic_says_broke_its_schema_is_not_made():
    with Provider([Reply(calls=THOUGHTFUL.calls, finish="schema_enforcement_failed")]) as server:
        assert MODELS["anthropic"](server.url).complete(HELLO) == Reply(usage=TokenUsage(11, 7))


def test_a_made_up_name_goes_back_in_a_form_that_providers_take(connect):
    with Provider([call("shop.cost", item="milk"), answer("")]) as server:
        ToolCallingAgent([price], connect(server.url)).run("Price the milk.")

    assert "'name': 'shop_cost'" in str(server.requests[1]["messages"])


def test_options_about_tools_are_sent_only_with_tools():
    with Provider(["Hi", answer("")]) as server:
        model = MODELS["openai"](server.url, tool_choice="auto", parallel_tool_calls=False)
        model.complete(HELLO), ToolCallingAgent([], model).run("Answer.")

    sent = [(body.get("tool_choice"), body.get("parallel_tool_calls")) for body in server.requests]
    assert sent == [(None, None), ("auto", False)]


def test_a_model_can_be_asked_directly(connect):
    with Provider(["Hi"]) as server:
        model = connect(server.url, flatten_messages_as_text=True)

        assert (
            model([{"role": "user", "content": [{"type": "text", "text": "Hello."}]}]).content
            == "Hi"
        )
    with pytest.raises(ModelError, match="`role`"):
        model(["Hello."])


@pytest.mark.parametrize("streamed", [False, True])
def test_a_smolagents_model_works_as_it_is(streamed):
    smolagents = need_module("smolagents")

    with Provider(
        [call("price", item="milk"), answer("1.25"), Status(400, "maximum context length")]
    ) as server:
        model = smolagents.OpenAIModel("m", api_base=f"{server.url}/v1", api_key="key")
        marked = tool(approval=True)(price.__wrapped__)
        agent = ToolCallingAgent(
            [marked], model, stream_outputs=streamed, approve=lambda name, arguments: True
        )

        assert agent.run("Price this.", images=[Image.new("RGB", (1, 1))]) == "1.25"
        with pytest.raises(ContextOverflowError):
            as_model(model).complete(HELLO)

    assert [each["function"]["name"] for each in server.requests[0]["tools"]] == [
        "price",
        "final_answer",
    ]
    assert "Result of price: 1.25" in str(server.requests[1]["messages"])
    assert agent.logs.token_usage == TokenUsage(22, 14)
