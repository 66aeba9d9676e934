"""`toolpen run`: the steps go to stderr as they happen, and the answer to stdout."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen.cli.agent_options import (
    add_agent_arguments,
    agent_options,
    check_writable,
    ending_on_sigterm,
    make_model,
)
from toolpen_runtime.agents.kinds import KINDS, make_agent
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.text import escape_commands, printable

if TYPE_CHECKING:
    from toolpen_runtime.agents.steps import Step
    from toolpen_runtime.models.base import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", help="what to do, or - to read it from stdin")
    parser.add_argument(
        "--agent",
        choices=KINDS,
        help="how the model acts (default: code, or as in the trace to replay)",
    )
    add_agent_arguments(parser)
    parser.add_argument(
        "--trace",
        type=Path,
        metavar="FILE",
        help="save the steps as JSON Lines, however the run ends",
    )
    parser.add_argument(
        "--replay",
        type=Path,
        metavar="FILE",
        help="run a trace's replies again, in place of a model",
    )
    parser.add_argument(
        "--stream", action="store_true", help="show the model's text as it is written"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no steps")


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.loading import open_packs
    from toolpen_runtime.agents.steps import ActionStep, LogLevel
    from toolpen_runtime.agents.trace import read_trace
    from toolpen_runtime.agents.values import as_text
    from toolpen_runtime.models.scripted import ScriptedModel, recorded_reply

    _check_usage(arguments)
    recorded = read_trace(arguments.replay) if arguments.replay else []
    tasks = _tasks(arguments, recorded)
    kind = arguments.agent or _kind_of(recorded)
    if kind == "tool-calling" and (arguments.allow_import or arguments.step_timeout):
        flag = "--allow-import" if arguments.allow_import else "--step-timeout"
        raise ToolpenError(
            f"{flag} has no effect on a tool-calling agent, which runs no code. Leave it out."
        )
    if arguments.replay:
        recorded_steps = max(getattr(step, "step_number", 1) for step in recorded)
        arguments.max_steps = arguments.max_steps or recorded_steps
        actions = [step.to_json() for step in recorded if isinstance(step, ActionStep)]
        model: Model = ScriptedModel(filter(None, map(recorded_reply, actions)))
    else:
        model = make_model(arguments)
    level = LogLevel.OFF if arguments.quiet else LogLevel.INFO
    options = agent_options(
        arguments, model=model, stream_outputs=arguments.stream, verbosity_level=level
    )
    with (
        ending_on_sigterm(),
        open_packs(arguments, arguments.pack) as tools,
        make_agent(kind, tools=tools, **options) as agent,
    ):
        try:
            answers = [agent.run(task, reset=False) for task in tasks]
        finally:
            if arguments.trace and agent.logs:
                agent.logs.save(arguments.trace)
    for answer in answers:
        text = as_text(answer)
        if sys.stdout.isatty():
            print(printable(text))
        else:
            print(escape_commands(text, is_json=text.startswith(("{", "[")) and text is not answer))
    return 0


def _check_usage(arguments: argparse.Namespace) -> None:
    check_writable("--trace", arguments.trace)
    if not arguments.replay:
        return
    for flag in ("--model", "--api-base", "--model-option"):
        if getattr(arguments, flag[2:].replace("-", "_")):
            raise ToolpenError(f"--replay takes the place of a model. Leave out {flag}.")
    if arguments.trace and arguments.trace.resolve() == arguments.replay.resolve():
        raise ToolpenError(
            f"--trace {arguments.trace} would overwrite the trace to replay. Choose another name."
        )


def _kind_of(recorded: list[Step]) -> str:
    """Tell which kind of agent made a trace, from the first step that acted."""
    from toolpen_runtime.agents.steps import ActionStep

    for step in recorded:
        if isinstance(step, ActionStep) and step.code_action:
            return "structured" if step.model_output.lstrip().startswith("{") else "code"
        if isinstance(step, ActionStep) and step.tool_calls:
            return "tool-calling"
    return "code"


def _tasks(arguments: argparse.Namespace, recorded: list[Step]) -> list[str]:
    """Return the task on the command line, or else those of the trace to replay."""
    from toolpen_runtime.agents.steps import TaskStep

    if arguments.replay and all(isinstance(step, TaskStep) for step in recorded):
        raise ToolpenError(f"{arguments.replay} holds no step to replay.")
    if arguments.task is None:
        tasks = [step.task for step in recorded if isinstance(step, TaskStep)]
    else:
        tasks = [_read_stdin() if arguments.task == "-" else arguments.task]
    if not "".join(tasks).strip():
        raise ToolpenError(
            'Give a task, as in: toolpen run "What is 2 to the 20th?" --model openai/gpt-5'
        )
    return tasks


def _read_stdin() -> str:
    try:
        return sys.stdin.read()
    except UnicodeDecodeError as error:
        raise ToolpenError(f"The task on stdin is not {error.encoding} text.") from None
