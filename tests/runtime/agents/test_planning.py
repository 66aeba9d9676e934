from tests.support.scripts import answer, call, last_message, price
from toolpen import PlanningStep, ToolCallingAgent
from toolpen.testing import ScriptedModel
from toolpen_runtime.models.messages import Reply, TokenUsage

MILK = call("price", item="milk")


def planner(replies, **options):
    return ToolCallingAgent([price], ScriptedModel(replies), planning_interval=2, **options)


def test_the_model_plans_first_and_then_at_each_interval():
    agent = planner([Reply("Plan A", usage=TokenUsage(5, 1)), MILK, MILK, "Plan B", answer(1)])
    result = agent.run("Price it.", return_full_result=True)

    kinds = [type(step).__name__[0] for step in agent.memory.steps]
    assert "".join(kinds) == "TPAAPA"
    choices = [request["tool_choice"] for request in agent.model.requests]
    assert choices == ["none", "required", "required", "none", "required"]
    assert (len(result.steps), result.token_usage) == (3, TokenUsage(5, 1))


def test_a_callback_can_change_the_plan():
    def rewrite(step):
        step.plan = "Ask for bread."

    agent = planner(["Ask for milk.", answer(1)], step_callbacks={PlanningStep: rewrite})
    agent.run("Price it.")

    assert agent.model.requests[1]["messages"][2] == {
        "role": "assistant",
        "content": "Ask for bread.",
    }
    assert "carry out" in last_message(agent)


def test_a_run_can_be_stopped_at_its_plan():
    stop = {PlanningStep: lambda step, agent: agent.interrupt()}
    agent = planner(["Plan A"], step_callbacks=stop, return_full_result=True)

    assert agent.run("Price it.").state == "cancelled"


def test_a_trace_keeps_plans_and_replays_them(tmp_path, capsys):
    agent = planner(["Plan A", MILK, answer(1)])
    agent.run("Price it.")
    agent.logs.save(tmp_path / "trace.jsonl")

    again = planner([])
    again.model = ScriptedModel.from_trace(tmp_path / "trace.jsonl")
    assert again.run("Price it.") == 1
    again.replay(tmp_path / "trace.jsonl")
    assert "Plan: Plan A" in capsys.readouterr().out
