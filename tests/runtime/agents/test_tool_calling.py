import dataclasses
import datetime
import sqlite3
import threading

import pytest

from tests.support.needs import need_module
from tests.support.scripts import answer, call, last_message, many_tools, price
from toolpen import AgentError, ToolCallingAgent, tool
from toolpen_runtime.models.messages import Reply, ToolCall
from toolpen_runtime.models.scripted import ScriptedModel

Image = need_module("PIL.Image")


def results(agent, request=-1):
    return [m["content"] for m in agent.model.requests[request]["messages"] if m["role"] == "tool"]


def test_each_parallel_call_has_its_own_result_even_if_others_fail():
    calls = [
        call("price", item="bread"),
        call("price", item="tea"),
        call("price", thing="milk"),
        call("prize", item="milk"),
        {"name": "price", "arguments": '{"item": '},
        call("price", item="milk"),
    ]
    agent = ToolCallingAgent([price], ScriptedModel([calls, answer("done")]))

    assert agent.run("Price them.") == "done"
    expected = ["2.5", "KeyError", "`thing`", "Did you mean `price`?", "not a JSON object", "1.25"]
    assert all(part in result for part, result in zip(expected, results(agent), strict=True))
    sent = agent.model.requests[-1]["messages"]
    ids = [each["id"] for each in sent[2]["tool_calls"]]
    assert [message["tool_call_id"] for message in sent[3:]] == ids
    assert len(set(ids)) == 6


def test_parallel_calls_really_overlap():
    both = threading.Barrier(2)

    @tool(parallel=True)
    def meet() -> int:
        """Wait for the other call."""
        return both.wait(30)

    agent = ToolCallingAgent([meet], ScriptedModel([[call("meet"), call("meet")], answer("met")]))
    agent.run("Meet.")

    assert {each.observation for each in agent.logs[0].tool_calls} == {"0", "1"}


def test_a_single_call_can_use_the_callers_database_connection():
    database = sqlite3.connect(":memory:")

    @tool
    def seven() -> int:
        """Ask the database."""
        return database.execute("select 7").fetchone()[0]

    agent = ToolCallingAgent([seven], ScriptedModel([call("seven"), answer("done")]))
    agent.run("Ask.")
    database.close()

    assert agent.logs[0].observations == "7"


def test_an_answer_given_beside_other_calls_is_not_taken():
    agent = ToolCallingAgent(
        [price], ScriptedModel([[call("price", item="milk"), answer("a guess")], answer(1.25)])
    )

    assert agent.run("Price the milk.") == 1.25
    assert "only call of its step" in results(agent)[1]


def test_prose_and_a_malformed_answer_get_repair_messages():
    agent = ToolCallingAgent(
        [], ScriptedModel(["It is 3.", call("final_answer", value=3), answer(3)])
    )

    assert agent.run("Count.") == 3
    assert "calls no tool" in last_message(agent, 1)
    assert '"answer"' in last_message(agent, 2)


@pytest.mark.parametrize(
    "replies",
    [
        ['{"name": "final_answer", "arguments": "nine"}'],
        ['final_answer("nine")'],
        [[answer("nine"), answer("nine")]],
        [[answer("ten"), answer("nine")], answer("nine")],
        [{"name": "final_answer", "arguments": '{"answer": "ni'}, answer("nine")],
    ],
    ids=["bare", "as python", "twice", "two answers", "broken"],
)
def test_an_answer_is_taken_in_any_form_that_leaves_no_doubt(replies):
    agent = ToolCallingAgent([], ScriptedModel(replies))

    assert (agent.run("Count."), agent.model.remaining) == ("nine", 0)


def test_what_a_callback_censors_reaches_the_model_in_no_result():
    def censor(step):
        step.observations = step.observations.replace("1.25", "****")
        step.error = step.error and step.error.replace("tea", "***")

    calls = [call("price", item=item) for item in ("bread", "milk", "tea")]
    agent = ToolCallingAgent([price], ScriptedModel([calls, answer(1)]), step_callbacks=[censor])
    agent.run("Price them.")

    sent = " ".join(results(agent))
    assert [part in sent for part in ("2.5", "****", "KeyError", "1.25", "tea")] == [
        True,
        True,
        True,
        False,
        False,
    ]


def test_calls_that_were_made_before_an_interrupt_keep_their_results():
    @tool
    def give_up() -> None:
        """Interrupt the agent."""
        agent.interrupt()

    calls = [call("price", item="milk"), call("give_up"), call("price", item="bread")]
    agent = ToolCallingAgent(
        [price, give_up], ScriptedModel([calls, answer(1)]), max_tool_threads=1
    )

    assert agent.run("Price them.", return_full_result=True).state == "cancelled"
    agent.run("Go on.", reset=False)
    assert (results(agent)[0], "cancelled" in results(agent)[2]) == ("1.25", True)


def test_long_bytes_are_passed_on_by_name():
    @tool
    def record() -> bytes:
        """Record a sound."""
        return bytes(9000)

    agent = ToolCallingAgent(
        [record], ScriptedModel([{**call("record"), "id": "a"}, answer("bytes_a")])
    )

    assert agent.run("Record.") == bytes(9000)
    assert results(agent)[0].startswith("bytes_a = <9,000 bytes>")


def test_calls_of_a_reply_that_was_cut_off_are_not_made():
    cut = Reply(calls=(ToolCall("price", {"item": "bread"}),), finish="length")
    agent = ToolCallingAgent([price], ScriptedModel([cut, answer(1)]))

    agent.run("Price it.")

    assert agent.logs[0].tool_calls == []
    assert "cut off" in last_message(agent)


def test_results_reach_the_model_as_json():
    @dataclasses.dataclass
    class Visit:
        day: datetime.date
        town: str

    @tool
    def visit() -> Visit:
        """Give the last visit."""
        return Visit(datetime.date(2020, 1, 2), "Zürich")

    agent = ToolCallingAgent([visit], ScriptedModel([call("visit"), answer("")]))
    agent.run("When?")

    assert agent.logs[0].observations == '{"day": "2020-01-02", "town": "Zürich"}'


def test_a_long_additional_arg_is_passed_by_name_and_a_short_one_is_never_swapped_in():
    @tool
    def length(text: str) -> int:
        """Count characters.

        Args:
            text: Any text.
        """
        return len(text)

    agent = ToolCallingAgent(
        [length],
        ScriptedModel([[call("length", text="book"), call("length", text="town")], answer(0)]),
    )
    agent.run("Measure.", additional_args={"book": "x" * 9000, "town": "Zürich"})

    assert [each.observation for each in agent.logs[0].tool_calls] == ["9000", "4"]
    assert 'town = "Zürich"' in last_message(agent, 0)


def test_an_image_is_passed_on_by_name_and_never_shown_as_base64():
    @tool
    def draw() -> Image.Image:
        """Draw a dot."""
        return Image.new("RGB", (3, 2))

    agent = ToolCallingAgent(
        [draw], ScriptedModel([{**call("draw"), "id": "a"}, answer("image_a")])
    )

    assert agent.run("Draw.").size == (3, 2)
    assert 'give "image_a" as an argument' in results(agent)[0]


@pytest.mark.slow
def test_langchain_and_smolagents_tools_are_taken_as_they_are():
    smolagents = need_module("smolagents")
    langchain_tool = need_module("langchain_core.tools").tool

    def double(number: int) -> int:
        """Double a number.

        Args:
            number: Which.
        """
        return 2 * number

    tools = [langchain_tool("twice")(double), smolagents.tool(double), smolagents.FinalAnswerTool()]
    agent = ToolCallingAgent(
        tools, ScriptedModel([[call("twice", number=2), call("double", number=3)], answer(10)])
    )
    agent.run("Double.")

    assert agent.logs[0].observations == "twice: 4\ndouble: 6"


def test_with_many_tools_few_are_offered_and_a_search_offers_more():
    replies = [
        call("search_tools", query="high water"),
        call("high_tide", key="Brest"),
        answer("noon"),
    ]
    agent = ToolCallingAgent(many_tools(500), ScriptedModel(replies))

    agent.run("Read a ledger, and say when we can sail.")

    first, second, _ = (
        [each["function"]["name"] for each in request["tools"]] for request in agent.model.requests
    )
    assert len(first) == 5
    assert set(second) - set(first) == {"high_tide"}
    assert agent.logs[1].observations == "high_tide:Brest"


@pytest.mark.parametrize(
    ("approve", "is_run"),
    [
        (lambda name, arguments: arguments == {"path": "a"}, True),
        (lambda name, arguments: False, False),
        (None, False),
    ],
)
def test_a_marked_tool_runs_only_when_approved(approve, is_run):
    erased = []

    @tool(approval=True)
    def erase(path: str) -> None:
        """Erase a file.

        Args:
            path: Which.
        """
        erased.append(path)

    agent = ToolCallingAgent(
        [erase], ScriptedModel([call("erase", path="a"), answer("")]), approve=approve
    )
    agent.run("Erase it.")

    assert bool(erased) is is_run
    assert ("approv" in results(agent)[0]) is not is_run


def test_a_conversation_can_go_on_after_it_was_stopped_between_a_call_and_its_result():
    agent = ToolCallingAgent([price], ScriptedModel([call("price", item="milk"), answer("on")]))
    events = agent.run("Price the milk.", stream=True)
    next(events)
    agent.interrupt()
    with pytest.raises(AgentError, match="cancelled"):
        list(events)

    assert agent.run("Go on.", reset=False) == "on"
    assert [m["role"] for m in agent.model.requests[-1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "user",
    ]


def test_an_agent_that_fails_as_a_tool_is_one_failed_call():
    helper = ToolCallingAgent([], ScriptedModel(["Hm."]), max_steps=1)
    agent = ToolCallingAgent(
        [helper.as_tool("helper", "Helps.")],
        ScriptedModel([call("helper", task="Help."), answer("alone")]),
    )

    assert agent.run("Delegate.") == "alone"
    assert "`helper` gave no answer" in results(agent)[0]
