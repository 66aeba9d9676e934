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


def write_trace(path: str | os.PathLike[str], conversation: Iterable[TaskStep | ActionStep]) -> None:
    records = [{"type": "trace", "format": FORMAT}, *map(step_to_json, conversation)]
    write_atomically(path, "".join(f"{json.dumps(record)}\n" for record in records))


def read_trace(path: str | os.PathLike[str]) -> list[TaskStep | ActionStep]:
    conversation = []
    lines = [(n, line) for n, line in enumerate(Path(path).read_bytes().splitlines(), start=1) if line.strip()]
    for index, (number, line) in enumerate(lines or [(1, b"")]):
        try:
            record = json.loads(line)
            if index:
                conversation.append(step_from_json(record))
            elif record["type"] != "trace":
                raise ValueError("the header is missing")
            elif record["format"] > FORMAT:
                raise ToolpenError(f"{path} is a trace of format {record['format']}. Upgrade toolpen to read it.")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ToolpenError(f"{path}:{number}: this is not a line of a toolpen trace: {problem}") from None
    return conversation


def read_replies(path: str | os.PathLike[str]) -> list[Reply]:
    """Give what the model said in a trace. Calls that its code made are left for the code to make again."""
    return [
        Reply(
            text=step.model_output,
            calls=tuple(ToolCall(c.name, c.arguments, c.id) for c in step.tool_calls if step.code_action is None),
            usage=step.token_usage,
            finish=step.finish,
        )
        for step in read_trace(path)
        if isinstance(step, ActionStep) and (step.finish == "refusal" or step.error_kind != "model")
    ]


def step_to_json(step: TaskStep | ActionStep) -> dict[str, Any]:
    if isinstance(step, TaskStep):
        return {"type": "task", "task": step.task}
    return {
        "type": "step",
        "step_number": step.step_number,
        **{name: getattr(step, name) for name in _TEXTS},
        "tool_calls": [
            {
                "name": c.name,
                "arguments": plain(c.arguments),
                "id": c.id,
                "observation": c.observation,
                "error": c.error,
            }
            for c in step.tool_calls
        ],
        "action_output": plain(step.action_output),
        "is_final_answer": step.is_final_answer,
        "token_usage": vars(step.token_usage),
        "timing": vars(step.timing),
    }


def step_from_json(record: dict[str, Any]) -> TaskStep | ActionStep:
    if record["type"] == "task":
        return TaskStep(str(record["task"]))
    if wrong := [name for name in _TEXTS if not isinstance(record[name], str | None)]:
        raise ValueError(f"`{wrong[0]}` is not a string")
    usage, timing = record["token_usage"], record["timing"]
    return ActionStep(
        step_number=int(record["step_number"]),
        **{name: record[name] for name in _TEXTS if record[name] is not None},
        tool_calls=[ToolCall(**call) for call in record["tool_calls"]],
        action_output=record["action_output"],
        is_final_answer=bool(record["is_final_answer"]),
        token_usage=TokenUsage(int(usage["input_tokens"]), int(usage["output_tokens"])),
        timing=Timing(float(timing["start_time"]), float(timing["duration"])),
    )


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
