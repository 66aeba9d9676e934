"""A run on a terminal. All that a model or a tool wrote is shown as text, never as markup or escapes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace

from rich.console import Console
from rich.padding import Padding
from rich.rule import Rule
from rich.syntax import Syntax
from rich.text import Text

from toolpen_runtime.agents.prompts import cap
from toolpen_runtime.agents.steps import (
    Action,
    ActionStep,
    Event,
    FinalAnswerStep,
    LogLevel,
    TaskStep,
    TextDelta,
)
from toolpen_runtime.agents.trace import plain, spell
from toolpen_runtime.models.messages import ToolCall
from toolpen_sdk.text import printable

SHOWN = 2000
"""Characters of a result, below the DEBUG level."""


class Display:
    def __init__(self, level: int, name: str | None = None, *, stderr: bool = True) -> None:
        self._level = level
        self._whose = (
            f" of {printable(name)}" if name else ""
        )  # Managed agents share their manager's terminal.
        self._console = Console(stderr=stderr, highlight=False)
        self._is_headed = False
        self._number = 1
        self._is_mid_line = False

    def replay(self, conversation: Iterable[TaskStep | ActionStep]) -> None:
        for step in conversation:
            if isinstance(step, ActionStep) and (step.code_action or step.tool_calls):
                self.show(
                    Action(step.step_number, step.thought, step.code_action, tuple(step.tool_calls))
                )
            self.show(step)
            if isinstance(step, ActionStep) and step.is_final_answer:
                self.show(FinalAnswerStep(step.action_output))

    def show(self, event: Event | TaskStep) -> None:
        if self._level < LogLevel.INFO:
            if isinstance(event, ActionStep) and event.error:
                self._line(f"Step {event.step_number}{self._whose}: ", event.error, "red")
            return
        was_streamed, self._is_mid_line = self._is_mid_line, isinstance(event, TextDelta)
        if was_streamed and not self._is_mid_line:
            self._console.print()
        match event:
            case TaskStep():
                self._is_headed, self._number = False, 1
                self._line(f"Task{self._whose}: ", event.task, "cyan")
            case TextDelta():
                self._head(self._number)
                self._console.print(
                    Text(printable(event.content.replace("\r", "")), "dim"), end="", soft_wrap=True
                )
            case Action():
                self._show_action(replace(event, thought="") if was_streamed else event)
            case ActionStep():
                self._show_outcome(event)
                self._is_headed, self._number = False, event.step_number + 1
            case FinalAnswerStep():
                self._line(f"Answer{self._whose}: ", spell(event.output), "green")

    def _show_action(self, action: Action) -> None:
        self._head(action.step_number)
        if action.thought:
            self._console.print(Text(printable(self._cut(action.thought)), "italic"))
        code = action.code or "\n".join(map(spell_call, action.tool_calls))
        code = printable(code.replace("\r\n", "\n"))
        syntax = Syntax(
            code, "python", theme="ansi_dark", background_color="default", word_wrap=True
        )
        self._console.print(Padding(syntax, (0, 0, 0, 2), expand=False))

    def _show_outcome(self, step: ActionStep) -> None:
        self._head(step.step_number)
        if step.model_output and (step.error_kind == "parse" or self._level >= LogLevel.DEBUG):
            self._line("Reply: ", step.model_output, "yellow")
        if step.observations:
            self._line("Out: ", step.observations, "blue")
        if step.error:
            self._line("Error: ", step.error, "red")
        usage = step.token_usage
        tokens = (
            f", {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
            if usage.total_tokens
            else ""
        )
        self._console.print(Text(f"{step.timing.duration:.2f} s{tokens}", "dim"))

    def _head(self, number: int) -> None:
        if not self._is_headed:
            self._is_headed = True
            self._console.print(
                Rule(Text(f"Step {number}{self._whose}", "bold"), align="left", style="dim")
            )

    def _line(self, label: str, text: str, colour: str) -> None:
        text = printable(self._cut(text).replace("\r\n", "\n").rstrip())
        label = f"{label.rstrip()}\n" if "\n" in text else label
        self._console.print(Text.assemble((label, f"bold {colour}"), text), soft_wrap=True)

    def _cut(self, text: str) -> str:
        return text if self._level >= LogLevel.DEBUG else cap(text, SHOWN)


def spell_call(call: ToolCall) -> str:
    """Write a call as Python would."""
    if not isinstance(call.arguments, dict):
        return f"{call.name}({json.dumps(plain(call.arguments))})"
    return f"{call.name}({', '.join(f'{name}={plain(value)!r}' for name, value in call.arguments.items())})"
