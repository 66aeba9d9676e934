"""The chat completions format, which OpenAI, Hugging Face, LiteLLM and local servers all speak."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from toolpen_runtime.models.formats.numbers import read_float
from toolpen_runtime.models.messages import (
    Finish,
    Json,
    Message,
    Reply,
    Request,
    TokenUsage,
    ToolCall,
)

_CUT_OFF = ("length", "model_length", "error", "abort", "insufficient_system_resource")
# Reasoning models refuse the results of tool calls unless these come back with the calls.
CARRIED_BY_TURN = ("reasoning_content", "reasoning_details", "thinking_blocks")
CARRIED_BY_CALL = ("extra_content", "provider_specific_fields")


def write_request(request: Request, *, strict: bool) -> Json:
    """Return a request's body, less the model's name. `strict` asks for strict tool schemas."""
    body: Json = {"messages": write_messages(request.messages)}
    if request.tools:
        from toolpen_runtime.models.formats.tool_schemas import write_tool

        body["tools"] = [write_tool(spec, "openai", strict=strict) for spec in request.tools]
        body["tool_choice"] = "none" if request.wants_text else "required"
    if request.stop:
        body["stop"] = list(request.stop)
    if request.schema:
        body["response_format"] = response_format(request.schema)
    return body


def response_format(schema: Json) -> Json:
    return {
        "type": "json_schema",
        "json_schema": {"name": "step", "strict": True, "schema": schema},
    }


def write_messages(messages: Iterable[Message]) -> list[Json]:
    return [turn for message in messages for turn in _write_message(message)]


def _write_message(message: Message) -> Iterator[Json]:
    turn: Json = {"role": message.role, "content": message.text}
    if message.images:
        urls = map(image_url, message.images)
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        turn["content"] = [{"type": "text", "text": message.text}, *images]
    if message.calls:
        turn["content"] = message.text or None
        turn["tool_calls"] = [_write_call(call) for call in message.calls]
        turn |= {key: message.carried[key] for key in CARRIED_BY_TURN if key in message.carried}
    yield turn
    for call in message.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": result_text(call)}


def image_url(png: bytes) -> str:
    return f"data:image/png;base64,{b64encode(png).decode()}"


def _write_call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": write_function(call), **call.carried}


def write_function(call: ToolCall) -> Json:
    arguments = json.dumps(sendable_arguments(call), ensure_ascii=False, default=str)
    return {"name": sendable_name(call), "arguments": arguments}


def sendable_name(call: ToolCall) -> str:
    """A made-up name, such as `my.price`, would have every later request refused."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"


def sendable_arguments(call: ToolCall) -> Json:
    """Servers parse the calls in a history, and refuse the whole request over a garbled one."""
    return call.arguments if isinstance(call.arguments, dict) else {}


def result_text(call: ToolCall) -> str:
    if call.error is not None:
        return f"Error: {call.error}"
    return call.observation or "(empty)"


def read_reply(response: Json, request: Request, *, strict: bool) -> Reply:
    """Read a response. Compatible servers leave much out, so every part is optional."""
    choice = (response.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    calls = [call for call in message.get("tool_calls") or () if isinstance(call, dict)]
    return Reply(
        text=read_text(message.get("content") or message.get("refusal")),
        calls=tuple(_read_call(call, request, strict) for call in calls),
        usage=TokenUsage.read(response.get("usage"), ["prompt_tokens"], "completion_tokens"),
        finish="refusal" if message.get("refusal") else read_finish(choice.get("finish_reason")),
        carried={key: message[key] for key in CARRIED_BY_TURN if is_carried(message.get(key))},
    )


def is_carried(value: object) -> bool:
    """DeepSeek wants its reasoning back even if that was empty."""
    return bool(value) or value == ""


def read_text(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or "" for part in content or ())


def read_finish(reason: str | None) -> Finish:
    if reason == "content_filter":
        return "refusal"
    return "length" if reason in _CUT_OFF else "stop"


def _read_call(call: Json, request: Request, strict: bool) -> ToolCall:
    name, arguments = read_function(call.get("function"), request, strict=strict)
    carried = {key: call[key] for key in CARRIED_BY_CALL if call.get(key)}
    return ToolCall(name, arguments, str(call.get("id") or ""), carried=carried)


def read_function(function: object, request: Request, *, strict: bool) -> tuple[str, Any]:
    """Return the name and the arguments of a call."""
    fields = function if isinstance(function, dict) else {}
    name, arguments = str(fields.get("name") or ""), read_arguments(fields.get("arguments"))
    if strict:
        from toolpen_runtime.models.formats.tool_schemas import without_strict_nulls

        arguments = without_strict_nulls(name, arguments, request)
    return name, arguments


def read_arguments(arguments: object) -> Any:
    """Return a call's arguments as a dict, or as they came if they are no JSON object."""
    if arguments is None or arguments == "":
        return {}
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments, strict=False, parse_float=read_float)
        if isinstance(parsed, str):  # Encoded twice.
            parsed = json.loads(parsed, strict=False, parse_float=read_float)
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments
