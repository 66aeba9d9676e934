"""A conversation as JSON Lines: a header, then one line for each task and each step."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolpen_runtime.agents.steps import ActionStep, TaskStep, Timing
from toolpen_runtime.models.messages import Reply, TokenUsage, ToolCall
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.storage import write_atomically

FORMAT = 1
_TEXTS = ("model_output", "thought", "code_action", "observations", "error", "error_kind", "finish")
_CALL_FIELDS = {
    "name": str,
    "arguments": object,
    "id": str,
    "observation": str | None,
    "error": str | None,
}


def write_trace(
    path: str | os.PathLike[str], conversation: Iterable[TaskStep | ActionStep]
) -> None:
    records = [{"type": "trace", "format": FORMAT}, *map(step_to_json, conversation)]
    write_atomically(path, "".join(f"{json.dumps(record)}\n" for record in records))


def read_trace(path: str | os.PathLike[str]) -> list[TaskStep | ActionStep]:
    conversation = []
    lines = [
        (n, line)
        for n, line in enumerate(Path(path).read_bytes().splitlines(), start=1)
        if line.strip()
    ]
    for index, (number, line) in enumerate(lines or [(1, b"")]):
        try:
            record = json.loads(line.decode("utf-8-sig"))
            if (
                index and _field(record, "type", str) != "trace"
            ):  # Traces may have been joined into one file.
                conversation.append(step_from_json(record))
            elif not isinstance(record, dict) or record.get("type") != "trace":
                raise ValueError("the header is missing")
            elif _field(record, "format", int) > FORMAT:
                raise ToolpenError(
                    f"{path} is a trace of format {record['format']}. Upgrade toolpen to read it."
                )
        except (ValueError, OverflowError, RecursionError) as error:
            problem = (
                f"it is cut off, or no JSON ({error.msg})"
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            raise ToolpenError(
                f"{path}:{number}: this is not a line of a toolpen trace: {problem}"
            ) from None
    return conversation


def replies_in(conversation: Iterable[TaskStep | ActionStep]) -> list[Reply]:
    """Give what the model said in a trace. Calls that its code made are left for the code to make again."""
    return [
        Reply(
            text=step.model_output,
            calls=tuple(
                ToolCall(c.name, c.arguments, c.id)
                for c in step.tool_calls
                if step.code_action is None
            ),
            usage=step.token_usage,
            finish=step.finish,
        )
        for step in conversation
        if isinstance(step, ActionStep) and (step.finish == "refusal" or step.has_reply)
    ]


def step_to_json(step: TaskStep | ActionStep) -> dict[str, Any]:
    if isinstance(step, TaskStep):
        return {"type": "task", "task": step.task}
    return {
        "type": "step",
        "step_number": step.step_number,
        **{name: getattr(step, name) for name in _TEXTS},
        "tool_calls": [
            {name: plain(getattr(call, name)) for name in _CALL_FIELDS} for call in step.tool_calls
        ],
        "action_output": plain(step.action_output),
        "is_final_answer": step.is_final_answer,
        "token_usage": vars(step.token_usage),
        "timing": vars(step.timing),
    }


def step_from_json(record: object) -> TaskStep | ActionStep:
    """Read what `step_to_json` gave, or raise ValueError."""
    if _field(record, "type", str) == "task":
        return TaskStep(_field(record, "task", str))
    texts = {name: _field(record, name, str | None) for name in _TEXTS}
    usage, timing = _field(record, "token_usage", dict), _field(record, "timing", dict)
    return ActionStep(
        step_number=_field(record, "step_number", int),
        **{name: text for name, text in texts.items() if text is not None},
        tool_calls=[
            ToolCall(**{name: _field(call, name, kind) for name, kind in _CALL_FIELDS.items()})
            for call in _field(record, "tool_calls", list)
        ],
        action_output=_field(record, "action_output", object),
        is_final_answer=_field(record, "is_final_answer", bool),
        token_usage=TokenUsage(
            _field(usage, "input_tokens", int), _field(usage, "output_tokens", int)
        ),
        timing=Timing(
            *(float(_field(timing, name, int | float)) for name in ("start_time", "duration"))
        ),
    )


def _field(record: object, name: str, kind: Any) -> Any:
    """Give a field of a JSON object. One that may be null may be left out."""
    if not isinstance(record, dict):
        raise ValueError(f"an object with `{name}` is expected")
    if not isinstance(value := record.get(name), kind):
        raise ValueError(
            f"`{name}` has the wrong type" if name in record else f"`{name}` is missing"
        )
    return value


def plain(value: object) -> Any:
    """Give a value as JSON data, or its repr if it has no such form."""
    from toolpen_sdk.schemas import to_json

    try:
        return json.loads(json.dumps(to_json(value), allow_nan=False))
    except (ToolpenError, TypeError, ValueError, RecursionError):
        return spell(value)


def as_text(value: object) -> str:
    """Give a result as JSON, or as it is if it is a text."""
    data = plain(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def spell(value: object) -> str:
    """Give a text as it is and anything else as its repr, which the model's code can make fail."""
    try:
        return value if isinstance(value, str) else repr(value)
    except (ValueError, RecursionError):  # An integer of thousands of digits, or endless nesting.
        return f"<{type(value).__name__}, too large to show>"
