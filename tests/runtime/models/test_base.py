"""A model of one's own."""

from types import SimpleNamespace

import pytest

from tests.support.scripts import answer, price
from toolpen import AgentError, Model, OpenAIModel, ToolCallingAgent
from toolpen.testing import ScriptedModel
from toolpen_runtime.models.messages import TokenUsage


def test_generate_gets_messages_and_tools_and_may_answer_in_several_forms():
    function = {"name": "price", "arguments": '{"item": "milk"}'}
    replies = [
        {"content": None, "tool_calls": [{"id": "a", "function": function}]},
        SimpleNamespace(
            content="Hm.", token_usage=SimpleNamespace(input_tokens=3, output_tokens=1)
        ),
        "final_answer(1.25)",
    ]
    seen = []

    class Mine(Model):
        def generate(self, messages, tools_to_call_from=None):
            seen.append((messages[-1].role, [tool.name for tool in tools_to_call_from]))
            return replies.pop(0)

    agent = ToolCallingAgent([price], Mine())

    assert agent.run("Price it.") == 1.25
    assert seen[1] == ("tool", ["price", "final_answer"])
    assert agent.logs.token_usage == TokenUsage(3, 1)


def test_a_model_can_wrap_another():
    class Wrapper(Model):
        def __init__(self, inner):
            self.inner = inner

        def generate(self, messages, **options):
            return self.inner.generate(messages, **options)

    inner = ScriptedModel([{"name": "price", "arguments": {"item": "milk"}}, answer(1)])
    ToolCallingAgent([price], Wrapper(inner)).run("Price it.")

    assert inner.requests[1]["messages"][-1]["content"].startswith("1.25")


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({}, "needs a `generate"),
        ({"generate": lambda self, messages: 1 / 0}, "division by zero"),
        ({"generate": lambda self, messages: 5}, "must return a string or a message"),
    ],
)
def test_a_broken_model_ends_the_run_with_the_cause(methods, message):
    with pytest.raises(AgentError, match=message):
        ToolCallingAgent([], type("Mine", (Model,), methods)()).run("Go.")


def test_an_override_that_would_never_be_called_is_refused():
    with pytest.raises(TypeError, match="never call"):
        type("Mine", (OpenAIModel,), {"generate": lambda self, messages: "Hi"})
