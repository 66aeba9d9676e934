"""What agents refuse, and what they offer to scripts that were written for smolagents."""

import inspect
import json
import threading

import pytest

import toolpen
from tests.support.needs import need_module
from tests.support.scripts import answer, call, many_tools, price
from toolpen import CodeAgent, ToolCallingAgent, ToolpenError, tool
from toolpen_runtime.agents.agent import Agent
from toolpen_runtime.agents.options import AgentOptions
from toolpen_runtime.models.scripted import ScriptedModel
from toolpen_sdk.smolagents_advice import ADVICE
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool


def scripted(replies, **options):
    return ToolCallingAgent([price], ScriptedModel(replies), **options)


async def later(step):
    return False


@pytest.mark.parametrize("kind", [CodeAgent, ToolCallingAgent])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"planning_interval": 0}, "`planning_interval` must be a whole number"),
        ({"check_flows": None}, "`check_flows` must be True or False"),
        ({"prompt_templates": {}}, "`prompt_templates`.*`instructions`"),
        ({"max_step": 3}, "`max_step`. Did you mean `max_steps`"),
        ({"max_steps": 0}, "`max_steps` must be a whole number"),
        ({"final_answer_checks": [later]}, "not async"),
        ({"output_type": threading.Thread}, "`output_type` cannot be described"),
        ({"model": "gpt-5"}, "must be a model object"),
        ({"tools": price}, "`tools` must be a list"),
        ({"tools": [price, tool(price.__wrapped__)]}, "Two tools are named `price`"),
        (
            {"tools": [*many_tools(20), SpecTool(ToolSpec("search_tools", "Search.", {}), dict)]},
            "would hide",
        ),
        ({"managed_agents": scripted([])}, "`managed_agents` must be a list"),
        ({"instructions": ["Be brief."]}, "`instructions` must be a text"),
        ({"verbosity_level": "info"}, "`verbosity_level` must be a LogLevel"),
        ({"managed_agents": [scripted([])]}, "needs a `name` and a `description`"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(kind, options, message):
    with pytest.raises(ToolpenError, match=message):
        kind(**{"tools": [], "model": ScriptedModel([]), **options})


def test_an_executor_is_refused_for_an_agent_that_runs_no_code():
    with pytest.raises(TypeError, match="`executor_type`"):
        scripted([], executor_type="docker")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "options", [{"additional_args": ["a"]}, {"images": "a.png"}, {"max_steps": 1.5}], ids=str
)
def test_a_wrong_argument_of_a_run_is_refused_at_once_and_the_conversation_is_kept(options, stream):
    agent = scripted([answer(1)])
    agent.run("First.")

    with pytest.raises(ToolpenError, match=f"`{next(iter(options))}` must be"):
        agent.run("Second.", stream=stream, **options)
    assert len(agent.logs) == 1


def test_a_check_that_only_gives_a_coroutine_passes_no_answer():
    with pytest.raises(ToolpenError, match="gave a coroutine"):
        scripted([answer(1)], final_answer_checks=[lambda given: later(given)]).run("Answer.")


def test_an_attribute_that_only_smolagents_has_says_what_to_use():
    agent = scripted([])

    with pytest.raises(AttributeError, match=r"no `monitor`.*logs\.token_usage"):
        agent.monitor.get_total_token_counts()
    with pytest.raises(AttributeError, match="no `final_answer_checks`"):
        agent.final_answer_checks = [bool]


def test_an_agent_can_be_called_and_its_memory_read_and_reset():
    agent = scripted([call("price", item="milk"), answer(1.25)])

    assert agent("Price the milk.", max_steps=2) == 1.25
    assert agent.write_memory_to_messages()[:4] == agent.model.requests[1]["messages"]
    assert [step["type"] for step in json.loads(json.dumps(agent.memory.get_full_steps()))] == [
        "task",
        "step",
        "step",
    ]
    agent.memory.reset()
    assert [message["role"] for message in agent.write_memory_to_messages()] == ["system"]


def test_the_typed_options_are_those_of_the_constructor():
    parameters = inspect.signature(Agent).parameters.values()
    keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]

    assert keywords == list(AgentOptions.__annotations__)


def test_every_other_public_name_of_smolagents_says_what_to_use():
    smolagents = need_module("smolagents")
    theirs = {
        name
        for name, value in vars(smolagents).items()
        if name[0] != "_" and str(getattr(value, "__module__", "")).startswith("smolagents")
    }

    assert theirs - set(dir(toolpen)) - set(ADVICE) == set()
    assert not set(dir(toolpen)) & set(ADVICE)
    with pytest.raises(ImportError, match=r"no `GradioUI`.*stream=True"):
        from toolpen import GradioUI  # noqa: F401


@pytest.mark.slow
def test_state_holds_the_users_values_for_good_and_a_tasks_until_a_reset(code_agent):
    agent = code_agent(["rate += 1\nfinal_answer(rate * hours)", *["final_answer(rate)"] * 2])
    agent.state["rate"] = 9

    assert agent.run("Bill.", additional_args={"hours": 2}) == 20
    assert (agent.task, agent.state) == ("Bill.", {"rate": 9, "hours": 2})
    assert agent.run("Go on.", reset=False) == 10
    assert agent.run("Start again.") == 9
    assert agent.state == {"rate": 9}
