"""The chat completions format, which OpenAI, Hugging Face, LiteLLM and local servers all speak."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from toolpen_runtime.models.messages import Finish, Message, Reply, Request, TokenUsage, ToolCall

Json = dict[str, Any]

_FINISHES: dict[str | None, Finish] = {
    **dict.fromkeys(
        ("length", "model_length", "error", "abort", "insufficient_system_resource"), "length"
    ),
    "content_filter": "refusal",
}
# Reasoning models refuse the results of tool calls unless these come back with the calls.
CARRIED_BY_TURN = ("reasoning_content", "reasoning_details", "thinking_blocks")
CARRIED_BY_CALL = ("extra_content", "provider_specific_fields")


def write_request(request: Request, *, strict: bool) -> Json:
    """Give the body of a request, less the model's name. `strict` asks for strict schemas where they can be had."""
    body: Json = {
        "messages": [part for message in request.messages for part in _write_message(message)]
    }
    if request.tools:
        from toolpen_sdk.providers import can_be_strict, export

        body["tools"] = [
            export(t, "openai", strict=strict and can_be_strict(t, "openai")) for t in request.tools
        ]
        body["tool_choice"] = "required"
    if request.stop:
        body["stop"] = list(request.stop)
    if request.schema:
        schema = {"name": "step", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _write_message(message: Message) -> Iterator[Json]:
    written: Json = {"role": message.role, "content": message.text}
    if message.images:
        urls = [f"data:image/png;base64,{b64encode(image).decode()}" for image in message.images]
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        written["content"] = [{"type": "text", "text": message.text}, *images]
    if message.calls:
        calls = [_write_call(call) for call in message.calls]
        written |= {"content": message.text or None, "tool_calls": calls, **message.carried}
    yield written
    for call in message.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": result_text(call)}


def _write_call(call: ToolCall) -> Json:
    arguments = json.dumps(sendable_arguments(call), ensure_ascii=False, default=str)
    function = {"name": sendable_name(call), "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function, **call.carried}


def sendable_name(call: ToolCall) -> str:
    """A name that the model made up, such as `functions.price`, would have every later request refused."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"


def sendable_arguments(call: ToolCall) -> Json:
    """Servers parse the calls in a history, and refuse the whole request over one that the model had garbled."""
    return call.arguments if isinstance(call.arguments, dict) else {}


def result_text(call: ToolCall) -> str:
    return f"Error: {call.error}" if call.error is not None else call.observation or "(empty)"


def read_reply(response: Json, request: Request, *, strict: bool) -> Reply:
    """Read a response. Compatible servers leave out much that OpenAI sends, so every part is optional."""
    choice = (response.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    usage = response.get("usage") or {}
    return Reply(
        text=read_text(message.get("content") or message.get("refusal")),
        calls=tuple(_read_call(call, request, strict) for call in message.get("tool_calls") or ()),
        usage=TokenUsage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0),
        finish="refusal" if message.get("refusal") else read_finish(choice.get("finish_reason")),
        carried={key: message[key] for key in CARRIED_BY_TURN if message.get(key)},
    )


def read_text(content: str | list[Json] | None) -> str:
    return (
        content
        if isinstance(content, str)
        else "".join(part.get("text") or "" for part in content or ())
    )


def read_finish(reason: str | None) -> Finish:
    return _FINISHES.get(reason, "stop")


def _read_call(call: Json, request: Request, strict: bool) -> ToolCall:
    from toolpen_sdk.providers import can_be_strict, drop_strict_nulls

    function = call.get("function") or {}
    name, arguments = function.get("name") or "", read_arguments(function.get("arguments"))
    spec = next((spec for spec in request.tools if spec.name == name), None)
    if strict and spec and isinstance(arguments, dict) and can_be_strict(spec, "openai"):
        arguments = drop_strict_nulls(spec, arguments)
    carried = {key: call[key] for key in CARRIED_BY_CALL if call.get(key)}
    return ToolCall(name, arguments, call.get("id") or "", carried=carried)


def read_arguments(arguments: object) -> Any:
    """Give a call's arguments as a dict, or as they came if they are no JSON object."""
    if arguments is None or arguments == "":
        return {}
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments, strict=False)
        if isinstance(parsed, str):  # Encoded twice.
            parsed = json.loads(parsed, strict=False)
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments
