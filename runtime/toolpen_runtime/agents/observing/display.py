"""A run on a terminal. What a model or a tool wrote is shown as text, never as markup."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace

from rich.console import Console
from rich.padding import Padding
from rich.rule import Rule
from rich.syntax import Syntax
from rich.text import Text

from toolpen_runtime.agents.prompts import truncate
from toolpen_runtime.agents.steps import (
    Action,
    ActionStep,
    Event,
    FinalAnswerStep,
    LogLevel,
    PlanningStep,
    Step,
    TaskStep,
    TextDelta,
)
from toolpen_runtime.agents.values import as_data, as_repr
from toolpen_runtime.models.messages import ToolCall
from toolpen_sdk.text import printable

MAX_SHOWN = 2000
"""Characters of a result, below the DEBUG level."""


class Display:
    def __init__(self, level: int, name: str | None = None, *, stderr: bool = True) -> None:
        self._level = level
        # Managed agents share their manager's terminal.
        self._whose = f" of {printable(name)}" if name else ""
        self._console = Console(stderr=stderr, highlight=False)
        self._has_heading = False
        self._number = 1
        self._is_streaming = False
        self._unfinished_line = ""

    def replay(self, conversation: Iterable[Step]) -> None:
        for step in conversation:
            if isinstance(step, ActionStep) and (step.code_action or step.tool_calls):
                self.show(Action.of(step))
            self.show(step)
            if isinstance(step, ActionStep) and step.is_final_answer:
                self.show(FinalAnswerStep(step.action_output))

    def show(self, event: Event | TaskStep) -> None:
        if self._level < LogLevel.INFO:
            if isinstance(event, ActionStep) and event.error:
                self._line(f"Step {event.step_number}{self._whose}: ", event.error, "red")
            return
        was_streamed, self._is_streaming = self._is_streaming, isinstance(event, TextDelta)
        if was_streamed and not self._is_streaming:
            self._stream("\n")
        match event:
            case TaskStep():
                self._has_heading, self._number = False, 1
                self._line(f"Task{self._whose}: ", event.task, "cyan")
            case TextDelta():
                self._heading(self._number)
                self._stream(event.content.replace("\r", ""))
            case PlanningStep() if not was_streamed:
                self._line(f"Plan{self._whose}: ", event.plan, "magenta")
            case Action():
                self._show_action(replace(event, thought="") if was_streamed else event)
            case ActionStep():
                self._show_outcome(event)
                self._has_heading, self._number = False, event.step_number + 1
            case FinalAnswerStep():
                self._line(f"Answer{self._whose}: ", as_repr(event.output), "green")

    def _stream(self, piece: str) -> None:
        """Show text as it comes. A log gets whole lines, so that no escape is split in two."""
        text, self._unfinished_line = self._unfinished_line + piece, ""
        if not self._console.file.isatty():
            lines, end, self._unfinished_line = text.rpartition("\n")
            text = lines + end
        self._console.print(Text(printable(text), "dim"), end="", soft_wrap=True)

    def _show_action(self, action: Action) -> None:
        self._heading(action.step_number)
        if action.thought:
            thought = Text(printable(self._cut(action.thought)), "italic")
            self._console.print(thought, soft_wrap=True)
        code = action.code or "\n".join(map(format_call, action.tool_calls))
        code = printable(code.replace("\r\n", "\n"))
        syntax = Syntax(
            code, "python", theme="ansi_dark", background_color="default", word_wrap=True
        )
        self._console.print(Padding(syntax, (0, 0, 0, 2), expand=False))

    def _show_outcome(self, step: ActionStep) -> None:
        self._heading(step.step_number)
        if step.model_output and (step.error_kind == "parse" or self._level >= LogLevel.DEBUG):
            self._line("Reply: ", step.model_output, "yellow")
        if step.observations:
            self._line("Out: ", step.observations, "blue")
        if step.error:
            self._line("Error: ", step.error, "red")
        cost, usage = f"{step.timing.duration:.2f} s", step.token_usage
        if usage.total_tokens:
            cost += f", {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        self._console.print(Text(cost, "dim"))

    def _heading(self, number: int) -> None:
        if not self._has_heading:
            self._has_heading = True
            title = Text(f"Step {number}{self._whose}", "bold")
            self._console.print(Rule(title, align="left", style="dim"))

    def _line(self, label: str, text: str, colour: str) -> None:
        text = printable(self._cut(text).replace("\r\n", "\n").rstrip())
        if "\n" in text:
            label = f"{label.rstrip()}\n"
        self._console.print(Text.assemble((label, f"bold {colour}"), text), soft_wrap=True)

    def _cut(self, text: str) -> str:
        return text if self._level >= LogLevel.DEBUG else truncate(text, MAX_SHOWN)


def format_call(call: ToolCall) -> str:
    """Return a call as it would be written in Python."""
    if not isinstance(call.arguments, dict):
        return f"{call.name}({json.dumps(as_data(call.arguments))})"
    arguments = [f"{name}={as_data(value)!r}" for name, value in call.arguments.items()]
    return f"{call.name}({', '.join(arguments)})"
