"""A model whose replies are written in advance: for tests, demos, and replaying a trace."""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from toolpen_runtime.models.base import Model
from toolpen_runtime.models.errors import ModelError
from toolpen_runtime.models.formats.chat import read_arguments, write_request
from toolpen_runtime.models.messages import Json, Reply, Request, ToolCall
from toolpen_runtime.models.trace_file import field, read_calls, read_records, read_usage


class ScriptedModel(Model):
    """Returns its replies in turn, and keeps what it was sent in `requests`, in OpenAI's chat form.

    A reply is one of:

    - a string: the model's text;
    - `{"name": ..., "arguments": {...}}`, or a list of those: native tool calls;
    - any other dict, such as `{"thought": ..., "code": ...}`: a structured reply;
    - an exception, which is raised;
    - a function that takes the request and returns one of the above.
    """

    provider_name = "scripted"

    def __init__(self, replies: Iterable[Any]) -> None:
        if isinstance(replies, str | Mapping):
            raise ModelError("ScriptedModel takes a list of replies. Put a single reply in a list.")
        super().__init__("scripted")
        self._replies = deque(replies)
        self.requests: list[dict[str, Any]] = []

    @classmethod
    def from_trace(cls, path: str | os.PathLike[str]) -> ScriptedModel:
        """Return a model with the replies of a trace that `agent.logs.save(path)` wrote."""
        return cls(filter(None, read_records(path, recorded_reply)))

    @property
    def remaining(self) -> int:
        """How many replies have not been given yet."""
        return len(self._replies)

    def complete(self, request: Request) -> Reply:
        sent = write_request(request, strict=False)
        self.requests.append(sent)
        if not self._replies:
            raise ModelError(
                f"ScriptedModel has no reply left for request {len(self.requests)}, "
                f"which ends with: {sent['messages'][-1]['content']!s:.500}"
            )
        scripted = self._replies.popleft()
        reply = as_reply(scripted(sent) if callable(scripted) else scripted)
        if request.on_text and reply.text:
            request.on_text(reply.text)
        return reply


def as_reply(scripted: Any) -> Reply:
    match scripted:
        case Reply():
            return scripted
        case BaseException():
            raise scripted
        case str():
            return Reply(scripted)
        case {"name": str()}:
            return as_reply([scripted])
        case Mapping():
            return Reply(json.dumps(scripted))
        case [*calls] if all(isinstance(call, Mapping) and "name" in call for call in calls):
            return Reply(calls=tuple(map(_as_call, calls)))
    raise ModelError(
        f"A scripted reply is a string, a call, a list of calls or a dict, not {scripted!r:.200}."
    )


def _as_call(call: Mapping[str, Any]) -> ToolCall:
    return ToolCall(call["name"], read_arguments(call.get("arguments")), call.get("id", ""))


def recorded_reply(record: Json) -> Reply | None:
    """Return what the model said in a record. Calls that its code made are left to the code."""
    kind = field(record, "type", str)
    if kind == "plan":
        return Reply(field(record, "plan", str), usage=read_usage(record))
    if kind == "task":
        field(record, "task", str)
        return None
    text = field(record, "model_output", str | None) or ""
    finish: Any = field(record, "finish", str | None) or "stop"
    made = [] if record.get("code_action") is not None else read_calls(record)
    calls = tuple(ToolCall(call.name, call.arguments, call.id) for call in made)
    was_answered = text or calls or finish == "refusal" or record.get("error_kind") == "parse"
    return Reply(text, calls, read_usage(record), finish) if was_answered else None
