"""The record of a run, and the events that it streams. Fields that smolagents also has go by its names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from toolpen_runtime.models.messages import Finish, TokenUsage, ToolCall

ErrorKind = Literal["parse", "execution", "answer", "model", "cancelled"]


class LogLevel(IntEnum):
    """How much of a run is shown on stderr."""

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
    task: str
    note: str = ""
    """What the model is told besides, such as the variables that are set for it."""
    images: tuple[bytes, ...] = field(default=(), repr=False)


@dataclass(slots=True)
class ActionStep:
    """One reply of the model and what came of it. What a step callback changes here is what the model reads next."""

    step_number: int
    model_output: str = ""
    thought: str = ""
    code_action: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    """The calls that the model asked for, or that its code made."""
    observations: str = ""
    observations_images: Sequence[Any] | None = field(default=None, repr=False)
    """Pillow images that a callback wants the model to see after this step."""
    error: str | None = None
    error_kind: ErrorKind | None = None
    action_output: Any = None
    is_final_answer: bool = False
    token_usage: TokenUsage = field(default_factory=TokenUsage)
    timing: Timing = field(default_factory=Timing)
    finish: Finish = field(default="stop", repr=False)
    imagined: str = field(default="", repr=False)
    """The end of the reply, if it makes up a result. The model is not shown that again, lest it believe it."""
    reminder: str = field(default="", repr=False)
    """What the agent adds to the observation, such as that the steps are running out."""
    carried: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def has_reply(self) -> bool:
        """Whether the model said something that it is shown again, which a refusal or a failed request is not."""
        return self.error_kind == "parse" or (
            self.error_kind != "model" and bool(self.model_output or self.tool_calls)
        )

    def fail(self, kind: ErrorKind, error: str) -> None:
        self.error_kind, self.error, self.is_final_answer = kind, error, False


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


@dataclass(frozen=True)
class FinalAnswerStep:
    output: Any


Event = TextDelta | Action | ActionStep | FinalAnswerStep


@dataclass(frozen=True)
class RunResult:
    """How a run went. `state` is "success", or that of the AgentError that ended it, and then `output` is None."""

    output: Any
    state: str
    steps: Logs
    token_usage: TokenUsage
    timing: Timing
    error: str | None = None


@dataclass
class Memory:
    """The conversation: each task, followed by its steps."""

    steps: list[TaskStep | ActionStep] = field(default_factory=list)

    def reset(self) -> None:
        self.steps.clear()

    def get_full_steps(self) -> list[dict[str, Any]]:
        """Give the tasks and steps as JSON data, as a trace holds them."""
        from toolpen_runtime.agents.trace import step_to_json

        return [step_to_json(step) for step in self.steps]

    get_succinct_steps = get_full_steps

    def return_full_code(self) -> str:
        return "\n\n".join(step.code_action for step in Logs(self.steps) if step.code_action)


class Logs(list[ActionStep]):
    """The steps of a conversation."""

    def __init__(self, conversation: Iterable[TaskStep | ActionStep] = ()) -> None:
        self._conversation = list(conversation)
        super().__init__(step for step in self._conversation if isinstance(step, ActionStep))

    @property
    def token_usage(self) -> TokenUsage:
        return sum((step.token_usage for step in self), TokenUsage())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tasks and their steps as JSON Lines."""
        from toolpen_runtime.agents.trace import write_trace

        write_trace(path, self._conversation)
