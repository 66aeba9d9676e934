"""toolpen's three agents and smolagents' two, on the same tasks and tools, with a real model.

    python benchmarks/shop/compare.py http://127.0.0.1:8080/v1 [--model NAME] [--executor E]

Any OpenAI-compatible server will do. The results are saved task by task, so running it again goes
on where it stopped. smolagents' CodeAgent runs the model's code in this process, with its default
imports and only the shop's tools.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import smolagents

from toolpen import load_pack
from toolpen.cli import main as toolpen
from toolpen_runtime.agents.steps import ActionStep, Timing
from toolpen_runtime.agents.values import as_data
from toolpen_runtime.compare.results import Comparison, Outcome
from toolpen_runtime.compare.runner import run_comparison
from toolpen_runtime.compare.tasks import read_tasks
from toolpen_runtime.models.messages import TokenUsage, ToolCall

HERE = Path(__file__).parent
OPTIONS = {"temperature": 0, "max_tokens": 160, "timeout": 1800}
PEERS = {
    "smolagents tool-calling": smolagents.ToolCallingAgent,
    "smolagents code": smolagents.CodeAgent,
}


def attempt(name, tools, model, max_steps, task):
    """Run a smolagents agent. The answer that it asks for at its limit counts if it is right."""
    agent = PEERS[name](tools=tools, model=model, max_steps=max_steps, verbosity_level=-1)
    began = time.monotonic()
    try:
        result = agent.run(task.prompt, return_full_result=True)
        state, answer = result.state, as_data(result.output)
    except smolagents.AgentGenerationError:
        state, answer = "model_error", None
    steps = [
        convert(step) for step in agent.memory.steps if isinstance(step, smolagents.ActionStep)
    ]
    return Outcome(name, task, state, answer, time.monotonic() - began, steps)


def convert(step):
    usage, message = step.token_usage, step.model_output_message
    calls = (message and message.tool_calls) or []
    ours = ActionStep(
        step.step_number,
        model_output=step.model_output or "",
        code_action=step.code_action,
        tool_calls=[
            ToolCall(call.function.name, call.function.arguments, call.id) for call in calls
        ],
        observations=step.observations or "",
        is_final_answer=step.is_final_answer,
        token_usage=TokenUsage(usage.input_tokens, usage.output_tokens) if usage else TokenUsage(),
        timing=Timing(step.timing.start_time, step.timing.duration or 0.0),
        finish="length" if message and message.raw.choices[0].finish_reason == "length" else "stop",
    )
    if step.error:
        ours.fail(
            "parse" if isinstance(step.error, smolagents.AgentParsingError) else "execution",
            str(step.error),
        )
    return ours


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("address", help="the server's address, ending in /v1")
    parser.add_argument("--model", default="local", help="the server's name for the model")
    parser.add_argument("--executor", default="auto")
    parser.add_argument(
        "--output", type=Path, default=HERE.parents[1] / ".cache" / "shop" / "results.json"
    )
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)

    command = ["compare", str(HERE / "tasks.toml"), "--model", f"openai/{arguments.model}"]
    command += ["--api-base", arguments.address, "--executor", arguments.executor]
    command += [f"--model-option={name}={value}" for name, value in OPTIONS.items()]
    command += ["--output", str(arguments.output), "--resume"]
    if code := toolpen(command):
        return code

    file = read_tasks(HERE / "tasks.toml")
    key = os.environ.get("OPENAI_API_KEY", "none")
    model = smolagents.OpenAIModel(
        arguments.model, api_base=arguments.address, api_key=key, **OPTIONS
    )
    with load_pack(HERE, executor_type=arguments.executor) as pack:
        tools = [tool.to_smolagents() for tool in pack.tools]
        peers = {name: partial(attempt, name, tools, model, file.max_steps) for name in PEERS}
        report = partial(print, flush=True)
        run_comparison(
            Comparison.read(arguments.output),
            peers,
            file.tasks,
            output=arguments.output,
            progress=report,
        )

    page = arguments.output.with_suffix(".html")
    print(f"Every trace is in {page}")
    return toolpen([*command, "--html", str(page)])


if __name__ == "__main__":
    raise SystemExit(main())
