"""OpenAI's Responses format. Nothing is stored at OpenAI: reasoning comes back encrypted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from toolpen_runtime.models.failures import ReplyError
from toolpen_runtime.models.formats import chat
from toolpen_runtime.models.messages import (
    Finish,
    Json,
    Message,
    Reply,
    Request,
    TokenUsage,
    ToolCall,
)

# Where the options of chat completions go here.
RENAMED = {
    "max_tokens": ("max_output_tokens",),
    "max_completion_tokens": ("max_output_tokens",),
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
}


def write_options(options: Json) -> Json:
    written = {name: value for name, value in options.items() if name not in RENAMED}
    for name in RENAMED:
        if options.get(name) is None:
            continue
        outer, *inner = RENAMED[name]
        if inner:
            written[outer] = {**written.get(outer, {}), inner[0]: options[name]}
        else:
            written[outer] = options[name]
    return written


def write_request(request: Request, *, strict: bool) -> Json:
    body: Json = {
        "input": [item for message in request.messages for item in _write_message(message)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if request.tools:
        from toolpen_runtime.models.formats.tool_schemas import write_tool

        functions = [
            write_tool(spec, "openai", strict=strict)["function"] for spec in request.tools
        ]
        # Here a tool is strict unless it says otherwise.
        body["tools"] = [{"type": "function", "strict": False, **each} for each in functions]
        body["tool_choice"] = "none" if request.wants_text else "required"
    if request.on_text:
        body["stream"] = True
    return body


def text_format(schema: Json) -> Json:
    return {"type": "json_schema", **chat.response_format(schema)["json_schema"]}


def _write_message(message: Message) -> Iterator[Json]:
    output = message.carried.get("output")
    if output and _is_as_written(message, output):
        yield from output  # Reasoning is taken back only with the very items that followed it.
    else:
        if message.images:
            urls = map(chat.image_url, message.images)
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            content = [{"type": "input_text", "text": message.text}, *images]
            yield {"role": message.role, "content": content}
        elif message.text:
            yield {"role": message.role, "content": message.text}
        for call in message.calls:
            yield {"type": "function_call", "call_id": call.id, **chat.write_function(call)}
    for call in message.calls:
        yield {"type": "function_call_output", "call_id": call.id, "output": chat.result_text(call)}


def _is_as_written(message: Message, output: list[Json]) -> bool:
    written = [(item.get("call_id"), item.get("name")) for item in _items(output, "function_call")]
    kept = [(call.id, chat.sendable_name(call)) for call in message.calls]
    return written == kept and _text(output).strip() == message.text.strip()


def join_events(events: Iterable[Json], request: Request) -> Json:
    """Return the response that a stream ends with, passing its text on as it arrives."""
    response: Json = {}
    done = []
    for event in events:
        if request.abandoned.is_set():
            break
        kind = event.get("type")
        if kind == "error":
            raise ReplyError(event)
        if kind == "response.output_text.delta" and request.on_text:
            request.on_text(event.get("delta") or "")
        if kind == "response.output_item.done":
            done.append(event["item"])
        response = event.get("response") or response
    return response and {**response, "output": done or response.get("output") or []}


def read_reply(response: Json, request: Request, *, strict: bool) -> Reply:
    output = response["output"]
    calls = [
        ToolCall(*chat.read_function(item, request, strict=strict), item.get("call_id") or "")
        for item in _items(output, "function_call")
    ]
    refusal = _text(output, "refusal")
    reasoning = _items(output, "reasoning")
    can_go_back = response.get("store") or all(item.get("encrypted_content") for item in reasoning)
    return Reply(
        text=_text(output) or refusal,
        calls=tuple(calls),
        usage=TokenUsage.read(response.get("usage"), ["input_tokens"], "output_tokens"),
        finish="refusal" if refusal else _finish(response),
        carried={"output": output} if can_go_back else {},
    )


def _finish(response: Json) -> Finish:
    if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
        return "refusal"
    return "stop" if response.get("status", "completed") == "completed" else "length"


def _items(output: list[Json], kind: str) -> list[Json]:
    return [item for item in output if item.get("type") == kind]


def _text(output: list[Json], field: str = "text") -> str:
    texts = (
        "".join(part.get(field) or "" for part in item.get("content") or ())
        for item in _items(output, "message")
    )
    return "\n".join(filter(None, texts))
