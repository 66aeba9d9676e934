"""The outcomes of a comparison, their sums, and the file that keeps them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from toolpen_runtime.agents.steps import ActionStep
from toolpen_runtime.agents.trace import step_from_json
from toolpen_runtime.compare.tasks import ALL, Task
from toolpen_sdk.errors import ToolpenError

FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    """How one agent did on one task."""

    agent: str
    task: Task
    state: str
    answer: Any
    seconds: float
    steps: Sequence[ActionStep]

    @property
    def solved(self) -> bool:
        return self.answer is not None and self.task.accepts(self.answer)


@dataclass(frozen=True)
class Summary:
    """The sums of one agent over a group of tasks."""

    agent: str
    group: str
    tasks: int
    solved: int
    steps: int
    input_tokens: int
    output_tokens: int
    parse_errors: int
    seconds: float

    @classmethod
    def of(cls, agent: str, group: str, outcomes: Sequence[Outcome]) -> Summary:
        steps = [step for outcome in outcomes for step in outcome.steps]
        return cls(
            agent,
            group,
            tasks=len(outcomes),
            solved=sum(outcome.solved for outcome in outcomes),
            steps=len(steps),
            input_tokens=sum(step.token_usage.input_tokens for step in steps),
            output_tokens=sum(step.token_usage.output_tokens for step in steps),
            parse_errors=sum(step.error_kind == "parse" for step in steps),
            seconds=round(sum(outcome.seconds for outcome in outcomes), 3),
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass
class Comparison:
    settings: dict[str, Any]
    """What must stay the same for outcomes to be comparable: the model, options and tools."""
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(outcome.agent for outcome in self.outcomes))

    def summaries(self) -> list[Summary]:
        """Return each agent's sums over all tasks, then over each group if there are several."""
        groups: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            groups.setdefault(outcome.task.group or "other", []).append(outcome)
        if len(groups) == 1:
            groups.clear()
        summaries = []
        for group, outcomes in [(ALL, self.outcomes), *groups.items()]:
            for agent in self.agents:
                own = [outcome for outcome in outcomes if outcome.agent == agent]
                if own:
                    summaries.append(Summary.of(agent, group, own))
        return summaries

    def to_json(self) -> str:
        runs = [
            {
                "agent": outcome.agent,
                "task": asdict(outcome.task),
                "solved": outcome.solved,
                "state": outcome.state,
                "answer": outcome.answer,
                "seconds": round(outcome.seconds, 3),
                "steps": [step.to_json() for step in outcome.steps],
            }
            for outcome in self.outcomes
        ]
        summary = [asdict(each) for each in self.summaries()]
        data = {"format": FORMAT, "settings": self.settings, "summary": summary, "runs": runs}
        return json.dumps(data, indent=1) + "\n"

    @classmethod
    def read(cls, path: Path) -> Comparison:
        try:
            data = json.loads(path.read_bytes())
            if data["format"] > FORMAT:
                raise ToolpenError(
                    f"{path} holds results of format {data['format']}. Upgrade toolpen to read it."
                )
            return cls(dict(data["settings"]), [_read_outcome(run) for run in data["runs"]])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ToolpenError(
                f"{path} does not hold the results of `toolpen compare` ({problem}). "
                "Choose another --output."
            ) from None


def _read_outcome(run: dict[str, Any]) -> Outcome:
    given = run["task"]
    texts = {name: str(given[name]) for name in ("name", "prompt")}
    task = Task(**{**given, **texts, "contains": tuple(given["contains"])})
    steps = [step for step in map(step_from_json, run["steps"]) if isinstance(step, ActionStep)]
    return Outcome(
        str(run["agent"]), task, str(run["state"]), run["answer"], float(run["seconds"]), steps
    )
