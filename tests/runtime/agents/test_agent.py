"""What all agents do alike, shown on the one that needs no cell."""

import asyncio
import datetime
import json
import threading
import warnings

import pydantic
import pytest

from tests.support.needs import need_module
from tests.support.scripts import answer, call, last_message, price
from toolpen import (
    ActionStep,
    AgentError,
    AgentMaxStepsError,
    FinalAnswerStep,
    ToolCallingAgent,
    tool,
)
from toolpen_runtime.models.errors import ContextOverflowError
from toolpen_runtime.models.messages import Reply, TokenUsage
from toolpen_runtime.models.scripted import ScriptedModel

Image = need_module("PIL.Image")

MILK = call("price", item="milk")


def scripted(replies, tools=(price,), **options):
    return ToolCallingAgent(tools, ScriptedModel(replies), **options)


class Stop(pydantic.BaseModel):
    town: str
    day: datetime.date


class Trip(pydantic.BaseModel):
    stops: list[Stop]


def test_at_the_step_limit_there_is_an_error_and_no_further_request():
    agent = scripted([MILK, MILK, answer("late")], max_steps=2)

    with pytest.raises(AgentMaxStepsError, match="No answer after 2 steps"):
        agent.run("Dawdle.")
    assert (len(agent.logs), agent.model.remaining) == (2, 1)
    assert "next step is your last" in last_message(agent)


def test_a_full_result_states_the_outcome_and_never_holds_a_refused_answer():
    refused = Reply(
        '{"name": "final_answer", "arguments": {"answer": "bad"}}', usage=TokenUsage(10, 2)
    )
    agent = scripted([refused, refused], final_answer_checks=[lambda given: given == "good"])

    result = agent.run("Try.", max_steps=2, return_full_result=True)

    assert (result.state, result.output, len(result.steps)) == ("max_steps_error", None, 2)
    assert result.token_usage.total_tokens == 24


def test_an_answer_is_validated_and_converted_to_the_output_type(code_agent):
    wrong, right = ({"stops": [{"town": "Oslo", "day": day}]} for day in ("soon", "2020-01-02"))
    calling = scripted([answer(wrong), answer(json.dumps(right))], output_type=Trip)
    coding = code_agent([f"final_answer({wrong})", f"final_answer({right})"], output_type=Trip)

    for agent in (calling, coding):
        assert agent.run("Plan.") == Trip(stops=[Stop(town="Oslo", day=datetime.date(2020, 1, 2))])
        assert "day" in agent.logs[0].error
        assert not agent.logs[0].is_final_answer
        assert "town" in json.dumps(agent.model.requests[0])


def test_an_objects_fields_are_taken_in_place_of_the_answer():
    agent = scripted([call("final_answer", town="Oslo", day="2020-01-02")], output_type=Stop)

    assert agent.run("Plan.").town == "Oslo"


def raising(given, memory):
    assert given > 1, "it must be above 1"
    return True


@pytest.mark.parametrize(
    "check",
    [
        raising,
        lambda given: given > 1,
        lambda given, memory, agent: given > 1 and agent.memory is memory,
        lambda given, memory, owner: given > 1 and owner.memory is memory,
        lambda given, agent_memory=None, **more: given > 1 and agent_memory is more["agent"].memory,
        lambda given, floor=1: given > floor,
    ],
)
def test_a_check_of_any_usual_signature_sends_the_model_back_to_work(check):
    agent = scripted([answer(1), answer(2)], final_answer_checks=[check])

    assert agent.run("Count.") == 2
    assert ("above 1" if check is raising else "not accepted") in last_message(agent)


def test_step_callbacks_see_each_step_and_may_be_given_by_class():
    seen, ends = [], []
    scripted(
        [MILK, answer(1)],
        step_callbacks=[seen.append, lambda step, agent: seen.append(len(agent.logs))],
    ).run("Go.")
    scripted([answer(7)], step_callbacks={FinalAnswerStep: ends.append}).run("Go.")

    assert [each.step_number if isinstance(each, ActionStep) else each for each in seen] == [
        1,
        1,
        2,
        2,
    ]
    assert ends == [FinalAnswerStep(7)]


def test_what_a_callback_changes_is_what_the_model_reads(code_agent):
    def censor(step):
        step.observations = step.observations.replace("secret", "******")

    agent = code_agent(["print('a ' + 'sec' + 'ret')", "final_answer(1)"], step_callbacks=[censor])
    agent.run("Print.")

    assert "a ******" in last_message(agent)


def test_a_callback_may_prune_the_memory_and_add_images(code_agent):
    def prune(step, agent):
        agent.memory.steps[:] = agent.memory.steps[-1:]
        step.observations, step.observations_images = None, [Image.new("RGB", (1, 1))]

    calling = scripted([MILK, answer(1)], step_callbacks=[prune])
    for agent in (
        calling,
        code_agent(["price('milk')", "final_answer(1)"], [price], step_callbacks=[prune]),
    ):
        assert agent.run("Price the milk.") == 1
        assert "1.25" not in str(agent.model.requests[1])
        assert last_message(agent)[1]["type"] == "image_url"


def test_a_callback_cannot_pass_an_answer_that_a_check_refused():
    def insist(step):
        step.is_final_answer = True

    agent = scripted([answer(0), answer(1)], final_answer_checks=[bool], step_callbacks=[insist])

    assert agent.run("Count.") == 1


def test_an_agent_is_free_as_soon_as_a_stream_has_given_its_answer():
    agent = scripted([answer(1), answer(2)])
    events = agent.run("First.", stream=True)

    assert next(event for event in events if isinstance(event, FinalAnswerStep)).output == 1
    assert agent.run("Second.") == 2


def test_a_stream_tells_of_each_action_before_it_is_run():
    agent = scripted([json.dumps(MILK), answer(1.25)], stream_outputs=True)

    events = list(agent.run("Price the milk.", stream=True))

    names = [type(event).__name__ for event in events]
    assert names == ["TextDelta", "Action", "ActionStep", "Action", "ActionStep", "FinalAnswerStep"]
    assert (events[1].tool_calls[0].observation, events[2].observations, events[-1].output) == (
        None,
        "1.25",
        1.25,
    )


def test_an_agent_refuses_a_second_run_at_once_and_is_free_when_a_stream_is_dropped():
    agent = scripted([MILK, answer("free")])
    events = agent.run("First.", stream=True)
    next(events)

    with pytest.raises(AgentError, match="already running"):
        agent.run("Second.")
    del events
    assert agent.run("Second.") == "free"


def test_a_reply_repeated_after_an_error_is_noticed():
    agent = scripted([call("price", item="tea"), call("price", item="tea"), answer(0)])

    agent.run("Price the tea.")

    assert ["this very reply" in last_message(agent, number) for number in (1, 2)] == [False, True]


def test_an_empty_reply_is_asked_for_again_and_a_refusal_ends_the_run():
    agent = scripted(["", Reply("I will not.", finish="refusal")])

    with pytest.raises(AgentError, match=r"refused the task\. I will not\.") as raised:
        agent.run("Do it.")
    assert raised.value.state == "refused"
    assert "was empty" in last_message(agent)


@tool
def page() -> str:
    """Give a long page."""
    return "word " * 1000


def fitting(size, reply):
    return lambda request: (
        ContextOverflowError("too long") if len(json.dumps(request["messages"])) > size else reply
    )


def test_a_history_that_overflows_is_shortened_and_keeps_the_task():
    agent = scripted([call("page")] * 6 + [fitting(2000, answer("fits"))] * 4, [page])

    assert agent.run("Read all.") == "fits"
    sent = agent.model.requests[-1]["messages"]
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "tool"]
    assert sent[1]["content"] == "Read all.\n\n[5 earlier steps are left out to save room.]"
    assert len(agent.logs[0].observations) == 5000


def test_a_task_that_can_never_fit_is_sent_only_once():
    agent = scripted([fitting(0, None)] * 4)

    result = agent.run("Too much.", return_full_result=True)

    assert (result.state, len(agent.model.requests)) == ("context_overflow", 1)


def test_many_agents_can_be_awaited_at_once():
    everyone = threading.Barrier(16)

    async def main():
        agents = [
            scripted([lambda request, n=n: (everyone.wait(30), answer(n))[1]]) for n in range(16)
        ]
        return await asyncio.gather(*(agent.arun("Count.") for agent in agents))

    assert asyncio.run(main()) == list(range(16))


def test_cancelling_arun_stops_the_run_while_the_model_is_still_thinking():
    asked, released = threading.Event(), threading.Event()
    agent = scripted([lambda request: (asked.set(), released.wait(30), MILK)[2], answer("next")])

    async def main():
        running = asyncio.create_task(agent.arun("Think."))
        await asyncio.to_thread(asked.wait)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        return [step.error_kind for step in agent.logs], await agent.arun("Again.", reset=False)

    assert asyncio.run(main()) == (["cancelled"], "next")
    released.set()


def test_an_interrupt_reaches_a_managed_agent():
    helper = scripted(
        [lambda request: (manager.interrupt(), MILK)[1], MILK], name="helper", description="Helps."
    )
    manager = scripted([call("helper", task="Help."), answer(1)], managed_agents=[helper])

    assert manager.run("Delegate.", return_full_result=True).state == "cancelled"
    assert (helper.model.remaining, manager.model.remaining) == (1, 1)


@pytest.mark.timeout(60)
def test_agents_that_manage_each_other_neither_wait_for_ever_nor_fail_to_clean_up():
    writer = scripted(
        [call("editor", task="Edit."), answer("written")], name="writer", description="Writes."
    )
    shared = writer.as_tool()
    editor = scripted(
        [call("writer", task="Again."), answer("edited")],
        [shared],
        name="editor",
        description="Edits.",
    )
    writer.tools["editor"] = editor.as_tool()

    with scripted([call("writer", task="Write."), answer("done")], [shared]) as boss:
        assert boss.run("Delegate.") == "done"

    assert "`writer` is itself waiting for this task" in last_message(editor)


def test_of_two_agents_that_call_each_other_at_once_one_is_refused():
    both_at_work = threading.Barrier(2, timeout=30)

    def member(name, other):
        replies = [
            lambda request: (both_at_work.wait(), call(other, task="Help."))[1],
            answer(1),
            answer(2),
        ]
        return scripted(replies, name=name, description="Works.")

    writer, editor = member("writer", "editor"), member("editor", "writer")
    editor.tools["writer"], writer.tools["editor"] = shared = writer.as_tool(), editor.as_tool()
    boss = scripted(
        [[call("writer", task="Go."), call("editor", task="Go.")], answer("done")], shared
    )

    assert boss.run("Delegate.") == "done"
    assert sum("is itself waiting" in str(agent.model.requests) for agent in (writer, editor)) == 1


def test_images_go_with_the_task():
    agent = scripted([answer("a dot")])

    agent.run("Look.", images=[Image.new("CMYK", (1, 1))])

    assert last_message(agent)[1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


def test_a_host_tool_with_grants_draws_a_warning_unless_it_is_trusted():
    @tool(network=["rates.example"], secrets=["RATES_TOKEN"])
    def rate() -> float:
        """Give a rate."""
        return 1.0

    with pytest.warns(
        UserWarning, match="`rate` declares network and secrets.*load_pack"
    ) as caught:
        scripted([], [rate])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        scripted([], [rate], trust_host_tools=True)
        scripted([], [price], add_base_tools=True)
