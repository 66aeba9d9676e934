"""The record of a run, and the events that it streams. Fields go by smolagents' names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from toolpen_runtime.agents.values import as_data
from toolpen_runtime.models import trace_file
from toolpen_runtime.models.messages import Finish, Json, TokenUsage, ToolCall

ErrorKind = Literal["parse", "execution", "answer", "model", "cancelled"]

TEXT_FIELDS = (
    "model_output",
    "thought",
    "code_action",
    "observations",
    "error",
    "error_kind",
    "finish",
)


class LogLevel(IntEnum):
    """How much of a run is shown on stderr: nothing, errors, steps, or whole replies too."""

    OFF = -1
    ERROR = 0
    INFO = 1
    DEBUG = 2


@dataclass(frozen=True)
class Timing:
    start_time: float = 0.0
    """Seconds since the epoch."""
    duration: float = 0.0

    @property
    def end_time(self) -> float:
        return self.start_time + self.duration


@dataclass(frozen=True)
class TaskStep:
    """A task, as it was given to `run`."""

    task: str
    note: str = ""
    """What the model is told besides, such as the variables that are set for it."""
    images: tuple[bytes, ...] = field(default=(), repr=False)

    def to_json(self) -> Json:
        return {"type": "task", "task": self.task}


@dataclass(slots=True)
class PlanningStep:
    """A plan that the model wrote. What a step callback makes of `plan` is what it then follows."""

    plan: str
    token_usage: TokenUsage = field(default_factory=TokenUsage)
    timing: Timing = field(default_factory=Timing)

    def to_json(self) -> Json:
        costs = {"token_usage": vars(self.token_usage), "timing": vars(self.timing)}
        return {"type": "plan", "plan": self.plan, **costs}


@dataclass(slots=True)
class ActionStep:
    """One reply of the model, and what came of it.

    What a step callback makes of `observations` or `error` is what the model reads next.

    Attributes:
        step_number: Its place in the run, from 1.
        model_output: The reply's text, as it came.
        thought: The words before the action.
        code_action: The code that ran.
        tool_calls: The calls that the model or its code made. Each has a `name`, `arguments`, an
            `error` and, if it was a native call, an `observation`.
        observations: What came back.
        observations_images: Pillow images that a callback wants the model to see.
        error: What went wrong.
        error_kind: "parse", "execution", "answer", "model" or "cancelled".
        action_output: The answer, or the code's last value. A large last value is cut, as text.
        is_final_answer: Whether `action_output` is the answer.
        token_usage: Its `input_tokens` and `output_tokens`.
        timing: Its `start_time` and `duration`.
    """

    step_number: int
    model_output: str = ""
    thought: str = ""
    code_action: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    observations: str = ""
    observations_images: Sequence[Any] | None = field(default=None, repr=False)
    error: str | None = None
    error_kind: ErrorKind | None = None
    action_output: Any = None
    is_final_answer: bool = False
    token_usage: TokenUsage = field(default_factory=TokenUsage)
    timing: Timing = field(default_factory=Timing)
    finish: Finish = field(default="stop", repr=False)
    imagined: str = field(default="", repr=False)
    """The end of the reply, if it makes up a result. The model is not shown that again."""
    reminder: str = field(default="", repr=False)
    """What the agent adds to the observation, such as that the steps are running out."""
    carried: Json = field(default_factory=dict, repr=False)

    @property
    def has_reply(self) -> bool:
        """Whether there is a turn to show the model again, as there is not after a refusal."""
        if self.error_kind in ("parse", "model"):
            return self.error_kind == "parse"
        return bool(self.model_output or self.tool_calls)

    def fail(self, kind: ErrorKind, error: str) -> None:
        self.error_kind, self.error, self.is_final_answer = kind, error, False

    def to_json(self) -> Json:
        calls = [
            {name: as_data(getattr(call, name)) for name in trace_file.CALL_FIELDS}
            for call in self.tool_calls
        ]
        return {
            "type": "step",
            "step_number": self.step_number,
            **{name: getattr(self, name) for name in TEXT_FIELDS},
            "tool_calls": calls,
            "action_output": as_data(self.action_output),
            "is_final_answer": self.is_final_answer,
            "token_usage": vars(self.token_usage),
            "timing": vars(self.timing),
        }


@dataclass(frozen=True)
class TextDelta:
    """A piece of the reply that the model is writing. Only with `stream_outputs=True`."""

    content: str


@dataclass(frozen=True)
class Action:
    """What is about to be run."""

    step_number: int
    thought: str
    code: str | None
    tool_calls: tuple[ToolCall, ...]

    @classmethod
    def of(cls, step: ActionStep) -> Action:
        return cls(step.step_number, step.thought, step.code_action, tuple(step.tool_calls))


@dataclass(frozen=True)
class FinalAnswerStep:
    """The last event of a run that has an answer."""

    output: Any


Step = TaskStep | PlanningStep | ActionStep
Event = TextDelta | Action | PlanningStep | ActionStep | FinalAnswerStep


@dataclass(frozen=True)
class RunResult:
    """How a run went.

    `state` is "success", or that of the AgentError that ended it. Then `output` is None, and
    `error` is the message. `steps.save(path)` writes this run's trace.
    """

    output: Any
    state: str
    steps: Logs
    token_usage: TokenUsage
    timing: Timing
    error: str | None = None


@dataclass
class Memory:
    """The conversation: each task, followed by its plans and steps."""

    steps: list[Step] = field(default_factory=list)

    def reset(self) -> None:
        self.steps.clear()

    def get_full_steps(self) -> list[Json]:
        """Return the conversation as JSON data, as a trace holds it."""
        return [step.to_json() for step in self.steps]

    get_succinct_steps = get_full_steps

    def return_full_code(self) -> str:
        return "\n\n".join(step.code_action for step in Logs(self.steps) if step.code_action)

    @property
    def system_prompt(self) -> str:
        raise AttributeError("The memory does not hold the prompt. Read `agent.system_prompt`.")


class Logs(list[ActionStep]):
    """The steps of a conversation in which the model acted."""

    def __init__(self, conversation: Iterable[Step] = ()) -> None:
        self._conversation = list(conversation)
        super().__init__(step for step in self._conversation if isinstance(step, ActionStep))

    @property
    def token_usage(self) -> TokenUsage:
        """The sum over the steps and the plans."""
        paid = [step for step in self._conversation if not isinstance(step, TaskStep)]
        return sum((step.token_usage for step in paid), TokenUsage())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tasks, plans and steps as JSON Lines."""
        trace_file.write_records(path, [step.to_json() for step in self._conversation])
