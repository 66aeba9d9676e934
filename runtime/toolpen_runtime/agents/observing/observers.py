"""Who is told of a run's events: the user's callbacks, and the terminal."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolpen_runtime.agents.arguments import call_with_what_it_takes, functions
from toolpen_runtime.agents.errors import AgentSetupError
from toolpen_runtime.agents.steps import (
    ActionStep,
    Event,
    FinalAnswerStep,
    LogLevel,
    PlanningStep,
    TaskStep,
)

if TYPE_CHECKING:
    from toolpen_runtime.agents.observing.display import Display


_STEP_CLASSES = (TaskStep, PlanningStep, ActionStep, FinalAnswerStep)


class Observers:
    def __init__(self, step_callbacks: Any, verbosity_level: int | None, name: str | None) -> None:
        if not isinstance(step_callbacks, Mapping):
            step_callbacks = {ActionStep: step_callbacks}
        self._callbacks = {}
        for kind, given in step_callbacks.items():
            if kind not in _STEP_CLASSES:
                raise AgentSetupError(
                    f"`step_callbacks` has the key {kind!r}. Use toolpen's TaskStep, PlanningStep, "
                    "ActionStep or FinalAnswerStep."
                )
            self._callbacks[kind] = functions("step_callbacks", given)
        self._display: Display | None = None
        if verbosity_level is None:
            verbosity_level = LogLevel.INFO if _is_watched() else LogLevel.OFF
        if not isinstance(verbosity_level, int):
            raise AgentSetupError(
                f"`verbosity_level` must be a LogLevel, or -1, 0, 1 or 2, not {verbosity_level!r}."
            )
        if verbosity_level > LogLevel.OFF:
            from toolpen_runtime.agents.observing.display import Display

            self._display = Display(verbosity_level, name)

    def see(self, event: Event | TaskStep, agent: object) -> None:
        if self._display:
            self._display.show(event)
        for callback in self._callbacks.get(type(event), ()):
            call_with_what_it_takes(callback, event, agent=agent)


def _is_watched() -> bool:
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    return is_terminal or "ipykernel" in sys.modules
