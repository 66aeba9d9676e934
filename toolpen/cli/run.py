"""`toolpen run`: give an agent a task. The steps go to stderr as they happen, and the answer to stdout."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from toolpen.cli.agent_options import add_agent_arguments, agent_options, check_writable, make_model
from toolpen_runtime.agents.kinds import KINDS, make_agent
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", help="what to do, or - to read it from stdin")
    parser.add_argument("--agent", choices=KINDS, default="code", help="how the model acts (default: code)")
    add_agent_arguments(parser)
    parser.add_argument("--trace", type=Path, metavar="FILE", help="save the steps as JSON Lines, however the run ends")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run a trace's replies again, in place of a model")
    parser.add_argument("--stream", action="store_true", help="show the model's text as it is written")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no steps")


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.loading import open_packs
    from toolpen_runtime.agents.steps import LogLevel
    from toolpen_runtime.agents.trace import as_text
    from toolpen_runtime.models.scripted import ScriptedModel

    if arguments.replay and arguments.model:
        raise ToolpenError("--replay takes the place of a model. Leave out --model.")
    check_writable("--trace", arguments.trace)
    tasks = _tasks(arguments)
    model = ScriptedModel.from_trace(arguments.replay) if arguments.replay else make_model(arguments)
    level = LogLevel.OFF if arguments.quiet else LogLevel.INFO
    options = agent_options(arguments, model=model, stream_outputs=arguments.stream, verbosity_level=level)
    with open_packs(arguments, arguments.pack) as tools, make_agent(arguments.agent, tools=tools, **options) as agent:
        try:
            answers = [as_text(agent.run(task, reset=False)) for task in tasks]
        finally:
            if arguments.trace and agent.logs:
                agent.logs.save(arguments.trace)
    for answer in answers:
        print(printable(answer) if sys.stdout.isatty() else answer)
    return 0


def _tasks(arguments: argparse.Namespace) -> list[str]:
    """Give the task on the command line, or else those of the trace to replay."""
    from toolpen_runtime.agents.steps import TaskStep
    from toolpen_runtime.agents.trace import read_trace

    if arguments.task is not None:
        tasks = [sys.stdin.read() if arguments.task == "-" else arguments.task]
    else:
        steps = read_trace(arguments.replay) if arguments.replay else []
        tasks = [step.task for step in steps if isinstance(step, TaskStep)]
    if not "".join(tasks).strip():
        raise ToolpenError('Give a task, as in: toolpen run "What is 2 to the 20th?" --model openai/gpt-5')
    return tasks
