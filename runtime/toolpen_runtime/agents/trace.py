"""Reading a saved conversation back."""

from __future__ import annotations

import os

from toolpen_runtime.agents.steps import (
    TEXT_FIELDS,
    ActionStep,
    PlanningStep,
    Step,
    TaskStep,
    Timing,
)
from toolpen_runtime.models.trace_file import field, read_calls, read_records, read_usage


def read_trace(path: str | os.PathLike[str]) -> list[Step]:
    return read_records(path, step_from_json)


def step_from_json(record: object) -> Step:
    """Read what a step's `to_json` returned, or raise ValueError."""
    kind = field(record, "type", str)
    if kind == "task":
        return TaskStep(field(record, "task", str))
    if kind == "plan":
        return PlanningStep(field(record, "plan", str), read_usage(record), _read_timing(record))
    texts = {name: field(record, name, str | None) for name in TEXT_FIELDS}
    return ActionStep(
        token_usage=read_usage(record),
        timing=_read_timing(record),
        step_number=field(record, "step_number", int),
        tool_calls=read_calls(record),
        action_output=field(record, "action_output", object),
        is_final_answer=field(record, "is_final_answer", bool),
        **{name: text for name, text in texts.items() if text is not None},
    )


def _read_timing(record: object) -> Timing:
    timing = field(record, "timing", dict)
    return Timing(*(float(field(timing, name, int | float)) for name in ("start_time", "duration")))
