import datetime
import gc
import json
import re
import threading
import weakref

import pytest

from tests.support.needs import need_docker
from tests.support.scripts import last_message, many_tools, price
from toolpen import AgentError, CodeAgent, ExecutorError, ToolCallingAgent, tool
from toolpen_runtime.models.messages import Reply
from toolpen_runtime.models.scripted import ScriptedModel

pytestmark = pytest.mark.slow


def test_variables_last_and_printed_output_comes_back(code_agent):
    agent = code_agent(
        [
            "prices = [price(item) for item in ('bread', 'milk')]\nprint(prices)\nlen(prices)",
            "final_answer(sum(prices))",
        ],
        [price],
    )

    assert agent.run("Add the prices.") == 3.75
    assert "[2.5, 1.25]\n2" in last_message(agent)
    assert [call.arguments for call in agent.logs[0].tool_calls] == [
        {"item": "bread"},
        {"item": "milk"},
    ]


def test_the_prompt_shows_only_real_tools(code_agent):
    prompt = code_agent([], [price], instructions="Answer in $euros.").system_prompt

    assert (
        "price(item: str) -> float\n  Give the price of an item.\n  item: The item's name."
        in prompt
    )
    assert set(re.findall(r"(\w+)\(", prompt)) == {"price", "final_answer"}
    assert prompt.endswith("Answer in $euros.")


def test_an_error_comes_back_with_what_was_printed_before_it(code_agent):
    agent = code_agent(["print('so far')\nprice('tea')", "final_answer(0)"], [price])

    agent.run("Price the tea.")

    assert "so far" in last_message(agent)
    assert "KeyError" in last_message(agent)
    assert agent.logs[0].error_kind == "execution"
    assert "KeyError" in agent.logs[0].tool_calls[0].error


def test_each_call_of_a_marked_tool_is_put_to_the_approver_and_logged(code_agent, tmp_path):
    agent = code_agent(
        ["print(price('milk'))\nprice('bread')", "final_answer(0)"],
        [tool(approval=True)(price.__wrapped__)],
        approve=lambda name, arguments: arguments["item"] == "milk",
        audit_log=tmp_path / "audit.jsonl",
    )

    agent.run("Price them.")

    assert (agent.logs[0].observations, "not approved" in agent.logs[0].error) == ("1.25", True)
    assert "bread" in (tmp_path / "audit.jsonl").read_text()


def test_a_result_that_the_model_made_up_is_replaced_by_the_real_one(code_agent):
    agent = code_agent(["price('milk')\n\nOutput: 10.99", "final_answer(0)"], [price])

    agent.run("Price the milk.")

    assert "1.25" in last_message(agent)
    assert "10.99" not in str(agent.model.requests[-1])


def test_only_authorized_imports_work_and_their_submodules_with_them(code_agent):
    replies = [
        "import sqlite3",
        "import xml.etree.ElementTree as E\nfinal_answer(E.fromstring('<a/>').tag)",
    ]
    agent = code_agent(replies, additional_authorized_imports=["xml"])

    assert agent.run("Parse.") == "a"
    assert "sqlite3" in agent.logs[0].error
    assert "you may import: xml" in agent.system_prompt


def test_additional_args_are_variables_and_long_ones_stay_out_of_the_prompt(code_agent):
    agent = code_agent(["final_answer((day.year, sum(numbers)))"])
    values = {"day": datetime.date(2020, 1, 2), "numbers": list(range(10_000))}

    assert agent.run("Sum.", additional_args=values) == (2020, 49_995_000)
    assert "day = datetime.date(2020, 1, 2)" in last_message(agent)
    assert len(last_message(agent)) < 1000


def test_a_value_that_cannot_cross_is_refused_before_the_model_is_asked(code_agent):
    agent = code_agent(["final_answer(1)"])

    with pytest.raises(ExecutorError, match="`lock`"):
        agent.run("Use it.", additional_args={"lock": threading.Lock()})
    assert agent.model.requests == []


def test_reset_false_keeps_the_conversation_and_variables_and_a_new_run_forgets_both(code_agent):
    agent = code_agent(
        ["n = 4\nfinal_answer(n)", "final_answer(n + 1)", "final_answer(n)", "final_answer('gone')"]
    )

    assert agent.run("First.") == 4
    assert agent.run("Second.", reset=False) == 5
    assert [step.action_output for step in agent.logs] == [4, 5]
    assert [m["role"] for m in agent.model.requests[1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
    ]
    assert agent.run("Third.") == "gone"
    assert "NameError" in agent.logs[0].error
    assert agent.memory.return_full_code() == "final_answer(n)\n\nfinal_answer('gone')"
    assert "First." not in json.dumps(agent.model.requests[2])


def test_a_tool_added_between_runs_can_be_called_and_the_model_hears_that_variables_are_gone(
    code_agent,
):
    agent = code_agent(["final_answer(1)", "final_answer(price('milk'))"])
    agent.run("First.")

    agent.tools[price.name] = price

    assert agent.run("Second.", reset=False) == 1.25
    assert "variables of earlier steps are gone" in last_message(agent)


def test_an_import_that_is_authorized_between_runs_works(code_agent):
    agent = code_agent(["final_answer(1)", "import os\nfinal_answer(os.sep)"])
    agent.run("First.")

    agent.additional_authorized_imports.append("os")

    assert agent.run("Second.", reset=False) == "/"


@pytest.mark.parametrize("flag", ["structured", "use_structured_outputs_internally"])
def test_a_structured_agent_asks_for_thought_and_code_by_schema(code_agent, flag):
    agent = code_agent(
        ["Just prose.", {"thought": "Look.", "code": "final_answer(price('milk'))"}],
        [price],
        **{flag: True},
    )

    assert agent.run("Price the milk.") == 1.25
    assert agent.model.requests[0]["response_format"]["json_schema"]["schema"]["required"] == [
        "thought",
        "code",
    ]
    assert [(step.error_kind, step.thought) for step in agent.logs] == [
        ("parse", ""),
        (None, "Look."),
    ]


def test_code_that_was_cut_off_is_not_run_even_though_it_parses(code_agent):
    cut, whole = (
        "```python\nfinal_answer('half')",
        "```python\nfinal_answer('whole')\n```\nThis code wi",
    )
    agent = code_agent([Reply(cut, finish="length"), Reply(whole, finish="length")])

    assert agent.run("Answer.") == "whole"
    assert "cut off" in last_message(agent)


def test_a_long_observation_keeps_its_ends_and_a_marker(code_agent):
    agent = code_agent(
        ["print('start' + 'x' * 5000 + 'end')", "final_answer(1)"], max_print_outputs_length=100
    )

    agent.run("Print.")

    assert re.search(r"startx+\n\[... 4908 characters left out ...\]\nx+end", last_message(agent))


def test_with_many_tools_the_prompt_stays_small_and_the_code_finds_the_rest(code_agent):
    replies = [
        "print(search_tools('high water'))",
        "help(high_tide)",
        "final_answer(high_tide('Brest'))",
    ]
    agent = code_agent(replies, many_tools(500))

    assert agent.run("Read a ledger, and say when we can sail.") == "high_tide:Brest"
    assert "high_tide" not in agent.system_prompt
    assert "high_tide" in agent.logs[0].observations
    assert "high_tide(key: str)" in agent.logs[1].observations
    assert len(agent.system_prompt) < 1.5 * len(code_agent([], many_tools(3)).system_prompt)


def test_a_step_that_runs_too_long_is_an_error_and_the_run_goes_on(code_agent):
    answers = ["final_answer('on')"] * 15  # On a busy machine, one may miss the limit too.
    agent = code_agent(
        ["```python\nwhile True: pass\n```", *answers], executor_kwargs={"timeout": 0.3}
    )

    assert agent.run("Loop.") == "on"
    assert "time limit" in agent.logs[0].error


def test_an_interrupt_stops_running_code_and_the_agent_can_be_used_again(code_agent):
    @tool
    def give_up() -> None:
        """Interrupt the agent from another thread."""
        threading.Thread(target=agent.interrupt).start()

    agent = code_agent(["give_up()\nwhile True: pass", "final_answer('again')"], [give_up])

    with pytest.raises(AgentError, match="cancelled"):
        agent.run("Loop.")
    assert agent.logs[0].error_kind == "cancelled"
    assert agent.run("Answer.", reset=False) == "again"


def test_a_managed_agent_is_a_function_whose_time_does_not_count_against_the_step(code_agent):
    def slowly(request):
        threading.Event().wait(2.2)
        return {
            "name": "final_answer",
            "arguments": {"answer": request["messages"][-1]["content"].upper()},
        }

    helper = ToolCallingAgent([], ScriptedModel([slowly]), name="shouter", description="Shouts.")
    agent = code_agent(
        ["final_answer(shouter('hello'))"], managed_agents=[helper], executor_kwargs={"timeout": 2}
    )

    assert agent.run("Delegate.") == "HELLO"


def test_a_wrong_executor_is_refused_when_the_agent_is_made():
    with pytest.raises(ExecutorError, match="modal"):
        CodeAgent([], ScriptedModel([]), executor_type="modal")


@pytest.mark.filterwarnings("ignore:.*sandbox")
def test_an_agent_that_is_dropped_lets_go_of_its_cell():
    agent = CodeAgent(
        [price], ScriptedModel(["final_answer(price('milk'))"]), executor_type="local"
    )
    agent.run("Price the milk.")
    session = weakref.ref(agent._session)

    del agent
    gc.collect()

    assert session() is None


@pytest.mark.docker
def test_code_runs_in_docker_as_another_user_and_reaches_the_hosts_tools():
    need_docker()
    model = ScriptedModel(["import os\nfinal_answer((os.getuid(), price('bread')))"])

    with CodeAgent(
        [price], model, executor_type="docker", additional_authorized_imports=["os"]
    ) as agent:
        assert agent.run("Who are you?") == (65532, 2.5)
