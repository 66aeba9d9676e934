"""Asking the person at the client to approve a call."""

from __future__ import annotations

import json
import secrets
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolpen_sdk.signature.shapes import to_json
from toolpen_sdk.text import printable

MAX_OPEN_QUESTIONS = 1000
MAX_SHOWN_VALUE = 4000

_KEY = "approval"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}

Context = ServerRequestContext[Any, Any]


@dataclass(frozen=True)
class Question:
    tool: str
    arguments: dict[str, Any]
    reason: str

    @property
    def message(self) -> str:
        lines = [f"Allow this call to `{self.tool}`?", self.reason]
        for name, value in self.arguments.items():
            text = json.dumps(to_json(value), ensure_ascii=False)
            if len(text) > MAX_SHOWN_VALUE:
                hidden = len(text) - MAX_SHOWN_VALUE
                text = f"{text[:MAX_SHOWN_VALUE]} [and {hidden:,} more characters]"
            lines.append(f"{json.dumps(name)[1:-1]} = {text}")
        return printable("\n".join(lines))


def can_ask(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    declared = capabilities.elicitation if capabilities else None
    # A client that names no mode has forms.
    has_forms = declared is not None and (declared.form is not None or declared.url is None)
    return has_forms and (asks_by_result(context) or context.session.can_send_request)


def asks_by_result(context: Context) -> bool:
    """Since 2026-07-28 a server's question is its result, and the client then calls again."""
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


async def ask(context: Context, question: Question) -> bool:
    try:
        answer = await context.session.elicit_form(question.message, _NO_FIELDS, context.request_id)
    except (MCPError, ValueError):
        return False
    return _is_yes(answer)


class OpenQuestions:
    """An answer counts once, for the caller and the very call that it was asked about."""

    def __init__(self) -> None:
        self._calls: OrderedDict[str | None, object] = OrderedDict()

    def pose(self, call: object, question: Question) -> types.InputRequiredResult:
        state = secrets.token_urlsafe()
        self._calls[state] = call
        if len(self._calls) > MAX_OPEN_QUESTIONS:
            self._calls.popitem(last=False)
        form = types.ElicitRequestFormParams(message=question.message, requested_schema=_NO_FIELDS)
        requests: types.InputRequests = {_KEY: types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=requests, request_state=state)

    def answer(self, call: object, params: types.CallToolRequestParams) -> bool | None:
        """Return whether the call was approved, or None if it brings no answer to a question."""
        if self._calls.pop(params.request_state, None) != call:
            return None
        return _is_yes((params.input_responses or {}).get(_KEY))


def _is_yes(answer: object) -> bool:
    if not isinstance(answer, types.ElicitResult):
        return False
    return answer.action == "accept" and False not in (answer.content or {}).values()
