"""Anthropic's Messages API."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from toolpen_runtime.models.api import (
    ApiModel,
    as_json,
    checked_address,
    client_settings,
    import_sdk,
    parameters_of,
)
from toolpen_runtime.models.deadline import note_response
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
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

MAX_STRICT_TOOLS = 20
REPLY_TOKENS = 8192

_FINISHES: dict[str | None, Finish] = {"max_tokens": "length", "refusal": "refusal", None: "length"}
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicModel(ApiModel):
    """A model reached through the `anthropic` SDK.

    Unless told otherwise, it asks for prompt caching and for a `max_tokens` of 8,192 plus any
    thinking budget.

    Args:
        model_id: Anthropic's name for the model.
        api_base: The server's address. By default `ANTHROPIC_BASE_URL`, then Anthropic.
        api_key: By default `ANTHROPIC_API_KEY`.
        client_kwargs: Further arguments for `anthropic.Anthropic`.
        base_url: The SDK's name for `api_base`.
        client: A ready client, such as `anthropic.AnthropicBedrock(...)`, in place of the above.
        **options: `timeout`, `max_retries`, `requests_per_minute`, and what goes with each
            request, such as `max_tokens` and `thinking`.
    """

    provider_name = "anthropic"
    key_variable = "ANTHROPIC_API_KEY"
    optional_parameters = ("stop_sequences", "tool_choice", "cache_control", "strict")

    def __init__(
        self,
        model_id: str,
        api_base: str | None = None,
        api_key: str | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        *,
        base_url: str | None = None,
        client: Any = None,
        **options: Any,
    ) -> None:
        address = checked_address(api_base or base_url)
        settings = client_settings(client_kwargs, base_url=address, api_key=api_key)
        self.client = client or self._connect(settings)
        super().__init__(
            model_id,
            options,
            known=parameters_of(self.client.messages.create),
            timeout=client.timeout if client else settings.get("timeout"),
        )

    def _connect(self, settings: Json) -> Any:
        anthropic = import_sdk("AnthropicModel", "anthropic", "anthropic")
        if "http_client" not in settings:
            hooks = {"response": [note_response]}
            settings["http_client"] = anthropic.DefaultHttpxClient(event_hooks=hooks)
        client = anthropic.Anthropic(**{"max_retries": 0, **settings})
        if not (client.api_key or client.auth_token or getattr(client, "credentials", None)):
            raise ModelError("Anthropic needs a key: set ANTHROPIC_API_KEY.")
        return client

    def _send(self, request: Request) -> Reply:
        parameters = self._parameters(self._write_request(request), self.kwargs)
        if request.schema:
            config = parameters.get("output_config", {})
            output_format = {"type": "json_schema", "schema": request.schema}
            parameters["output_config"] = {**config, "format": output_format}
        # Always streamed: the SDK refuses a plain request that could take over ten minutes.
        with self.client.messages.create(model=self.model_id, stream=True, **parameters) as stream:
            message = _join_events(map(as_json, stream), request)
        if not message:
            raise ModelError(
                f"{self} got something other than a stream of messages. Check the server's address."
            )
        return _read_reply(message)

    def _write_request(self, request: Request) -> Json:
        thinking = self.kwargs.get("thinking") or {}
        system = [message.text for message in request.messages if message.role == "system"]
        turns = [message for message in request.messages if message.role != "system"]
        body: Json = {
            "max_tokens": REPLY_TOKENS + thinking.get("budget_tokens", 0),
            "system": "\n\n".join(system) or None,
            "messages": [turn for message in turns for turn in _write_message(message)],
            "stop_sequences": list(request.stop) or None,
            "cache_control": {"type": "ephemeral"},  # Each step repeats the last one's request.
        }
        if request.tools:
            from toolpen_runtime.models.formats.tool_schemas import write_tool

            strict = len(request.tools) <= MAX_STRICT_TOOLS and "strict" not in self._rejected
            body["tools"] = [write_tool(spec, "anthropic", strict=strict) for spec in request.tools]
            # A model that thinks cannot be made to call a tool.
            choice = "any" if thinking.get("type", "disabled") == "disabled" else "auto"
            body["tool_choice"] = {"type": "none" if request.wants_text else choice}
        return body


def _write_message(message: Message) -> Iterator[Json]:
    blocks = list(message.carried.get("thinking", ())) if message.calls else []
    for png in message.images:
        source = {"type": "base64", "media_type": "image/png", "data": b64encode(png).decode()}
        blocks.append({"type": "image", "source": source})
    if message.text.strip():  # The API refuses a blank text block.
        blocks.append({"type": "text", "text": message.text})
    results = []
    for call in message.calls:
        name, arguments = chat.sendable_name(call), chat.sendable_arguments(call)
        blocks.append({"type": "tool_use", "id": call.id, "name": name, "input": arguments})
        outcome = {"content": chat.result_text(call), "is_error": call.error is not None}
        results.append({"type": "tool_result", "tool_use_id": call.id, **outcome})
    yield {"role": message.role, "content": blocks}
    if results:
        yield {"role": "user", "content": results}


def _join_events(events: Iterable[Json], request: Request) -> Json:
    """The SDK's own way of doing this raises over a garbled call or a missing `usage`."""
    message: Json = {}
    blocks: dict[int, Json] = {}
    usage: Json = {}
    for event in events:
        if request.abandoned.is_set():
            break
        delta = event.get("delta") or {}
        match event.get("type"):
            case "message_start":
                message = event["message"]
                event = message
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block = blocks[event["index"]]
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    block[key] = block.get(key, "") + delta[key]
                if delta.get("text") and request.on_text:
                    request.on_text(delta["text"])
            case "message_delta":
                message |= delta
        if isinstance(event.get("usage"), dict):
            usage |= event["usage"]
    return message and {**message, "content": list(blocks.values()), "usage": usage}


def _read_reply(message: Json) -> Reply:
    reason, blocks = message.get("stop_reason"), message["content"]
    if reason == "model_context_window_exceeded":
        raise ContextOverflowError("The model's context filled up before its reply ended.")
    usage = TokenUsage.read(message["usage"], _INPUT_COUNTS, "output_tokens")
    if reason == "schema_enforcement_failed":  # Anthropic says to run none of its calls.
        return Reply(usage=usage)
    thinking = [block for block in blocks if block["type"] in ("thinking", "redacted_thinking")]
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        calls=tuple(_read_call(block) for block in blocks if block["type"] == "tool_use"),
        usage=usage,
        finish=_FINISHES.get(reason, "stop"),
        carried={"thinking": thinking} if thinking else {},
    )


def _read_call(block: Json) -> ToolCall:
    arguments = chat.read_arguments(block.get("partial_json") or block.get("input"))
    return ToolCall(block.get("name", ""), arguments, block.get("id", ""))
