"""Traces, the terminal and spans."""

import json
import subprocess
import sys
import textwrap

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_module
from tests.support.scripts import answer, call, price
from toolpen import ToolCallingAgent, ToolpenError
from toolpen_runtime.models.messages import Reply, TokenUsage
from toolpen_runtime.models.scripted import ScriptedModel


def outline(agent):
    return [
        (step.code_action, step.tool_calls, step.observations, step.error, step.token_usage)
        for step in agent.logs
    ]


def test_a_trace_holds_every_step_and_runs_again_to_the_same_end(code_agent, tmp_path):
    replies = [
        Reply("No code\u2028here.", usage=TokenUsage(5, 2)),
        "print(price('milk'))\n1 / 0",
        "final_answer({2.5})",
    ]
    first = code_agent(replies, [price])
    first.run("Price it.")
    first.logs.save(tmp_path / "trace.jsonl")

    header, task, *steps = map(json.loads, (tmp_path / "trace.jsonl").read_text().splitlines())
    assert (header, task["task"]) == ({"type": "trace", "format": 1}, "Price it.")
    assert steps[0]["token_usage"] == {"input_tokens": 5, "output_tokens": 2}
    assert (steps[1]["observations"], steps[2]["action_output"]) == ("1.25", [2.5])
    assert steps[1]["timing"]["duration"] > 0

    again = code_agent([], [price])
    again.model = ScriptedModel.from_trace(tmp_path / "trace.jsonl")
    assert again.run("Price it.") == {2.5}
    assert outline(again) == outline(first)


def test_native_calls_run_again_and_a_trace_can_be_shown_without_running(tmp_path, capsys):
    first = ToolCallingAgent(
        [price], ScriptedModel([[call("price", item="milk"), call("price", item="tea")], answer(3)])
    )
    first.run("Price them.")
    first.logs.save(tmp_path / "trace.jsonl")
    again = ToolCallingAgent([price], ScriptedModel.from_trace(tmp_path / "trace.jsonl"))

    again.replay(tmp_path / "trace.jsonl")
    shown = capsys.readouterr().out
    assert all(
        part in shown
        for part in ("Task: Price them.", "price(item='tea')", "price: 1.25", "Answer: 3")
    )
    assert again.run("Price them.") == 3
    assert outline(again) == outline(first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "trace.jsonl:1: this is not a line of a toolpen trace"),
        ('{"type": "trace", "format": 3}', "format 3. Upgrade toolpen"),
        ('{"type": "trace", "format": 1}\n\n{"type": "step"}', "trace.jsonl:3: .* is missing"),
        ('{"type": "trace", "format": 1}\n' + "[" * 100_000, "trace.jsonl:2"),
        (
            '{"type": "trace", "format": 1}\n{"type": "task", "task": "Pri',
            "trace.jsonl:2: .* cut off",
        ),
        ("[1, 2]", "trace.jsonl:1: .* the header is missing"),
        (
            '{"type": "trace", "format": 1}\n{"type": "task", "task": null}',
            "`task` has the wrong type",
        ),
    ],
    ids=["empty", "newer", "incomplete", "nested", "cut off", "foreign", "wrong type"],
)
def test_a_broken_or_newer_trace_is_refused_at_its_line(tmp_path, content, message):
    (tmp_path / "trace.jsonl").write_text(content)

    with pytest.raises(ToolpenError, match=message):
        ScriptedModel.from_trace(tmp_path / "trace.jsonl")


def test_a_results_steps_are_saved_with_their_task_and_saved_traces_can_be_joined(tmp_path, capsys):
    agent = ToolCallingAgent(
        [], ScriptedModel([answer(1), answer("x" * 3000)]), return_full_result=True
    )
    for task in ("First", "Second"):
        agent.run(task, reset=False).steps.save(tmp_path / task)
    (tmp_path / "both").write_text(
        (tmp_path / "First").read_text() + (tmp_path / "Second").read_text()
    )

    agent.replay(tmp_path / "both", detailed=True)

    shown = [
        line for line in capsys.readouterr().out.splitlines() if line.startswith(("Task", "Answer"))
    ]
    assert shown == ["Task: First", "Answer: 1", "Task: Second", f"Answer: {'x' * 3000}"]


def test_streamed_text_stands_under_its_step_and_a_named_agent_is_named(code_agent, capsys):
    reply = "Let me see.\n```python\nfinal_answer(1)\n```"
    code_agent(["Hm.", reply], name="clerk", stream_outputs=True, verbosity_level=1).run("Count.")

    shown = capsys.readouterr().err
    assert (
        shown.index("Step 1 of clerk")
        < shown.index("Hm.")
        < shown.index("Step 2 of clerk")
        < shown.index("Let me")
    )
    assert shown.count("Let me see.") == 1


def test_the_terminal_shows_markup_and_escapes_as_text(code_agent, capsys):
    code_agent(
        ["print('[bold]a[/red]\\x1b[2J')", "final_answer('\\x1b]0;b')"], verbosity_level=1
    ).run("[/task]")

    shown = capsys.readouterr()
    assert shown.out == ""
    assert "Out: [bold]a[/red]\\x1b[2J" in shown.err
    assert "\x1b" not in shown.err


def test_nothing_is_shown_when_nobody_watches(capsys):
    ToolCallingAgent([], ScriptedModel([answer(1)])).run("Quietly.")

    assert tuple(capsys.readouterr()) == ("", "")


@pytest.mark.slow
def test_spans_follow_the_genai_conventions_and_hold_no_content():
    need_module("opentelemetry.sdk")
    # A process can set its tracer provider only once, so this gets its own.
    script = """
        import json
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        from tests.support.scripts import answer, call, price
        from toolpen import CodeAgent, ToolCallingAgent
        from toolpen_runtime.models.messages import Reply, TokenUsage
        from toolpen_runtime.models.scripted import ScriptedModel

        exporter, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        trace.set_tracer_provider(provider)
        replies = [call("price", item="private"), answer(1)]
        model = ScriptedModel(replies)
        clerk = ToolCallingAgent([price], model, name="clerk", description="Prices.")
        model = ScriptedModel([Reply("final_answer(clerk('private'))", usage=TokenUsage(5, 2))])
        boss = CodeAgent([], model, name="boss", managed_agents=[clerk], executor_type="local")
        boss.run("private")
        spans = exporter.get_finished_spans()
        names = {span.context.span_id: span.name for span in spans}
        rows = [[s.name, s.parent and names[s.parent.span_id], dict(s.attributes)] for s in spans]
        print(json.dumps(rows))
    """
    ran = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stderr
    spans = json.loads(ran.stdout)
    assert [(name, parent) for name, parent, _ in spans] == [
        ("chat scripted", "invoke_agent boss"),
        ("chat scripted", "invoke_agent clerk"),
        ("execute_tool price", "invoke_agent clerk"),
        ("chat scripted", "invoke_agent clerk"),
        ("invoke_agent clerk", "execute_tool clerk"),
        ("execute_tool clerk", "invoke_agent boss"),
        ("invoke_agent boss", None),
    ]
    assert spans[2][2]["error.type"] == "ToolError"
    assert (
        spans[0][2]["gen_ai.usage.input_tokens"] == spans[-1][2]["gen_ai.usage.input_tokens"] == 5
    )
    assert "private" not in ran.stdout

    from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

    known = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert {key for _, _, attributes in spans for key in attributes} - {"error.type"} <= known
