"""Who is told of a run's events: the user's callbacks, and the terminal."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolpen_runtime.agents.arguments import call_with_what_it_takes, functions
from toolpen_runtime.agents.errors import AgentSetupError
from toolpen_runtime.agents.steps import ActionStep, Event, FinalAnswerStep, LogLevel, TaskStep

if TYPE_CHECKING:
    from toolpen_runtime.agents.observing.display import Display


class Observers:
    def __init__(self, step_callbacks: Any, verbosity_level: int | None, name: str | None) -> None:
        by_class = (
            step_callbacks if isinstance(step_callbacks, Mapping) else {ActionStep: step_callbacks}
        )
        if unknown := [
            kind for kind in by_class if kind not in (TaskStep, ActionStep, FinalAnswerStep)
        ]:
            raise AgentSetupError(
                f"`step_callbacks` has the key {unknown[0]!r}. Use toolpen's TaskStep, ActionStep or FinalAnswerStep."
            )
        self._callbacks = {
            kind: functions("step_callbacks", given) for kind, given in by_class.items()
        }
        self._display: Display | None = None
        if verbosity_level is None:
            is_watched = (
                sys.stderr is not None and sys.stderr.isatty()
            ) or "ipykernel" in sys.modules
            verbosity_level = LogLevel.INFO if is_watched else LogLevel.OFF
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
