"""What a final answer has to pass before it is returned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from toolpen_runtime.agents.arguments import call_with_what_it_takes
from toolpen_runtime.agents.errors import AgentSetupError
from toolpen_runtime.agents.prompts import render
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.spec import ToolSpec


class RejectedAnswerError(Exception):
    """The message tells the model why."""


class AnswerRules:
    """The type and the checks of an agent's answers."""

    def __init__(self, output_type: Any, checks: Sequence[Callable[..., object]]) -> None:
        self._checks = checks
        self._shape = None
        if output_type is not None:
            from toolpen_sdk.signature.shapes import Shape

            try:
                self._shape = Shape(output_type)
            except (ToolpenError, TypeError) as error:
                raise AgentSetupError(
                    f"`output_type` cannot be described to a model: {error}"
                ) from error

    @property
    def schema(self) -> dict[str, Any]:
        return dict(self._shape.schema) if self._shape else {}

    @cached_property
    def spec(self) -> ToolSpec:
        """`final_answer` as a tool."""
        return self._describe({})

    @cached_property
    def offered_spec(self) -> ToolSpec:
        """`final_answer` for a provider, several of which refuse a parameter with no type."""
        return self._describe(
            {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean")]}
        )

    def _describe(self, untyped: dict[str, Any]) -> ToolSpec:
        answer = self.schema or untyped
        definitions = {"$defs": answer.pop("$defs")} if "$defs" in answer else {}
        schema = {
            "type": "object",
            "properties": {"answer": answer},
            "required": ["answer"],
            **definitions,
            "additionalProperties": False,
        }
        return ToolSpec("final_answer", render("final-answer"), schema)

    def accept(self, answer: object, memory: object, agent: object) -> Any:
        """Return the answer as its type, or raise RejectedAnswerError."""
        if self._shape:
            from toolpen_sdk.signature.arguments import check_arguments

            try:
                checked = check_arguments(self.spec, {"answer": answer})
                answer = self._shape.convert(checked["answer"])
            except (ValueError, TypeError) as error:
                raise RejectedAnswerError(str(error)) from error
        for check in self._checks:
            name = getattr(check, "__name__", type(check).__name__)
            try:
                passed = bool(call_with_what_it_takes(check, answer, memory, agent=agent))
            except AgentSetupError:
                raise
            except Exception as error:
                reason = str(error) or type(error).__name__
                raise RejectedAnswerError(f"The check `{name}` failed: {reason}") from error
            if not passed:
                raise RejectedAnswerError(f"The check `{name}` failed.")
        return answer
