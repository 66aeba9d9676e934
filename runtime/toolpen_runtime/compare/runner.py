"""Giving each task to each contender, and keeping every outcome as soon as it is known."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from toolpen_runtime.agents.agent import Agent
from toolpen_runtime.agents.values import as_data
from toolpen_runtime.compare.results import Comparison, Outcome
from toolpen_runtime.compare.tasks import Task
from toolpen_runtime.models.errors import ModelError
from toolpen_sdk.storage import write_atomically

Contender = Callable[[Task], Outcome]


def attempt(name: str, make_agent: Callable[[], Agent], task: Task) -> Outcome:
    with make_agent() as agent:
        result = agent.run(task.prompt, return_full_result=True)
    return Outcome(
        name, task, result.state, as_data(result.output), result.timing.duration, result.steps
    )


def run_comparison(
    comparison: Comparison,
    contenders: Mapping[str, Contender],
    tasks: Sequence[Task],
    *,
    output: Path | None,
    progress: Callable[[str], None],
) -> None:
    """Add the outcomes that are missing, have a new prompt, or failed at the provider."""
    current = {(task.name, task.prompt): task for task in tasks}
    earlier, comparison.outcomes = comparison.outcomes, []
    for outcome in earlier:
        task = current.get((outcome.task.name, outcome.task.prompt))
        if task and not (outcome.state == "model_error" and outcome.agent in contenders):
            # The expected answer may have been corrected.
            comparison.outcomes.append(replace(outcome, task=task))
    # The reports keep their order, whatever is run again.
    agents = list(dict.fromkeys([*(outcome.agent for outcome in earlier), *contenders]))
    places = {task.name: place for place, task in enumerate(tasks)}
    done = {(outcome.agent, outcome.task.name) for outcome in comparison.outcomes}
    # By agent, so that a server can keep one system prompt in its cache.
    due = [(name, task) for name in contenders for task in tasks if (name, task.name) not in done]
    for number, (name, task) in enumerate(due, start=1):
        progress(f"[{number}/{len(due)}] {name}: {task.name}")
        outcome = contenders[name](task)
        if number == 1 and outcome.state == "model_error" and len(outcome.steps) == 1:
            # A wrong key or address would fail every other task too.
            raise ModelError(outcome.steps[0].error)
        comparison.outcomes.append(outcome)
        comparison.outcomes.sort(
            key=lambda each: (agents.index(each.agent), places[each.task.name])
        )
        if output:
            write_atomically(output, comparison.to_json())
    if output and not due and comparison.outcomes != earlier:
        write_atomically(output, comparison.to_json())
