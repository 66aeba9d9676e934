"""A model that gives replies written in advance: for tests, demos, and running a saved trace again."""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from toolpen_runtime.models.chat import read_arguments, write_request
from toolpen_runtime.models.errors import ModelError
from toolpen_runtime.models.messages import Reply, Request, ToolCall


class ScriptedModel:
    """Gives its replies in turn, and keeps what it was sent in `requests`, as dicts in OpenAI's chat form.

    A reply is one of:

    - a string: the model's text;
    - `{"name": ..., "arguments": {...}}`, or a list of those: native tool calls;
    - any other dict, such as `{"thought": ..., "code": ...}`: a structured reply;
    - an exception, which is raised;
    - a function that takes the request and gives one of the above.
    """

    model_id = "scripted"
    provider_name = "scripted"

    def __init__(self, replies: Iterable[Any]) -> None:
        if isinstance(replies, str | Mapping):
            raise ModelError("ScriptedModel takes a list of replies. Put a single reply in a list.")
        self._replies = deque(replies)
        self.requests: list[dict[str, Any]] = []

    @classmethod
    def from_trace(cls, path: str | os.PathLike[str]) -> ScriptedModel:
        """Give the replies of a trace that `agent.logs.save(path)` wrote."""
        from toolpen_runtime.agents.trace import read_trace, replies_in

        return cls(replies_in(read_trace(path)))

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
            return Reply(
                calls=tuple(
                    ToolCall(c["name"], read_arguments(c.get("arguments")), c.get("id", ""))
                    for c in calls
                )
            )
    raise ModelError(
        f"A scripted reply is a string, a call, a list of calls or a dict, not {scripted!r:.200}."
    )
