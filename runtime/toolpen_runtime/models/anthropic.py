"""Anthropic's Messages API."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any

from toolpen_runtime.models.api import ApiModel, checked_address
from toolpen_runtime.models.chat import result_text, sendable_arguments, sendable_name
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.messages import Finish, Message, Reply, Request, TokenUsage, ToolCall
from toolpen_sdk.errors import MissingExtraError

Json = dict[str, Any]

MOST_STRICT_TOOLS = 20
_FINISHES: dict[str | None, Finish] = {"max_tokens": "length", "refusal": "refusal", None: "length"}


class AnthropicModel(ApiModel):
    """A model reached through the `anthropic` SDK.

    Args:
        model_id: Anthropic's name for the model.
        api_base: The server's address. Defaults to `ANTHROPIC_BASE_URL`, then Anthropic.
        api_key: Defaults to `ANTHROPIC_API_KEY`.
        client_kwargs: Further arguments for `anthropic.Anthropic`.
        base_url: The SDK's name for `api_base`.
        client: A ready client, such as `anthropic.AnthropicBedrock(...)`, in place of all the above.
        **options: `max_retries`, `requests_per_minute`, and what goes with each request (`max_tokens`, `thinking`).
    """

    provider_name = "anthropic"
    key_variable = "ANTHROPIC_API_KEY"
    dispensable = ("stop_sequences", "tool_choice", "cache_control", "strict")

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
        given = {"base_url": checked_address(api_base or base_url), "api_key": api_key}
        self.client = client or self._connect(
            {**(client_kwargs or {}), **{k: v for k, v in given.items() if v}}
        )
        super().__init__(model_id, options, accepted_by=self.client.messages.create)

    def _connect(self, settings: Json) -> Any:
        try:
            import anthropic
        except ImportError as error:
            raise MissingExtraError("AnthropicModel", "anthropic", "anthropic") from error

        client = anthropic.Anthropic(**{"max_retries": 0, **settings})
        if not (client.api_key or client.auth_token or getattr(client, "credentials", None)):
            raise ModelError("AnthropicModel needs a key: set ANTHROPIC_API_KEY or pass `api_key`.")
        return client

    def _send(self, request: Request) -> Reply:
        parameters = self._parameters(self._write_request(request))
        if request.schema:
            output_format = {"type": "json_schema", "schema": request.schema}
            parameters["output_config"] = {
                **parameters.get("output_config", {}),
                "format": output_format,
            }
        # Always streamed, since the SDK refuses a plain request whose `max_tokens` could take over ten minutes.
        with self.client.messages.stream(model=self.model_id, **parameters) as stream:
            event = None
            for event in stream:
                if request.abandoned.is_set():
                    return Reply(finish="length")
                if event.type == "text" and request.on_text:
                    request.on_text(event.text)
            if event is None:
                raise ModelError(
                    f"{self} got something other than a stream of messages. Check the server's address."
                )
            return _read_reply(stream.get_final_message())

    def _write_request(self, request: Request) -> Json:
        thinking = self.kwargs.get("thinking") or {}
        body: Json = {
            "max_tokens": 8192
            + thinking.get("budget_tokens", 0),  # The limit counts the thinking too.
            "system": "\n\n".join(
                message.text for message in request.messages if message.role == "system"
            )
            or None,
            "messages": [turn for message in request.messages for turn in _write_message(message)],
            "stop_sequences": list(request.stop) or None,
            "cache_control": {
                "type": "ephemeral"
            },  # Each step sends the last one's whole request again.
        }
        if request.tools:
            from toolpen_sdk.providers import can_be_strict, export

            strict = len(request.tools) <= MOST_STRICT_TOOLS and "strict" not in self._rejected
            body["tools"] = [
                export(spec, "anthropic", strict=strict and can_be_strict(spec, "anthropic"))
                for spec in request.tools
            ]
            # A model that thinks cannot be made to call a tool.
            thinks = thinking.get("type", "disabled") != "disabled"
            body["tool_choice"] = {"type": "auto" if thinks else "any"}
        return body


def _write_message(message: Message) -> Iterator[Json]:
    if message.role == "system":
        return
    sources = [
        {"type": "base64", "media_type": "image/png", "data": b64encode(png).decode()}
        for png in message.images
    ]
    blocks = [
        *message.carried.get("thinking", ()),
        *({"type": "image", "source": source} for source in sources),
    ]
    if message.text.strip():  # The API refuses a blank text block.
        blocks.append({"type": "text", "text": message.text})
    for call in message.calls:
        blocks.append(
            {
                "type": "tool_use",
                "id": call.id,
                "name": sendable_name(call),
                "input": sendable_arguments(call),
            }
        )
    yield {"role": message.role, "content": blocks}
    if message.calls:
        results = [
            {
                "type": "tool_result",
                "tool_use_id": c.id,
                "content": result_text(c),
                "is_error": c.error is not None,
            }
            for c in message.calls
        ]
        yield {"role": "user", "content": results}


def _read_reply(message: Any) -> Reply:
    if message.stop_reason == "model_context_window_exceeded":
        raise ContextOverflowError("The model's context filled up before its reply ended.")
    usage = message.usage
    cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    tokens = TokenUsage(usage.input_tokens + cached, usage.output_tokens)
    if (
        message.stop_reason == "schema_enforcement_failed"
    ):  # Anthropic says to discard it, and run none of its calls.
        return Reply(usage=tokens)
    thinking = [
        block.to_dict()
        for block in message.content
        if block.type in ("thinking", "redacted_thinking")
    ]
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        calls=tuple(
            ToolCall(b.name, b.input, b.id) for b in message.content if b.type == "tool_use"
        ),
        usage=tokens,
        finish=_FINISHES.get(message.stop_reason, "stop"),
        carried={"thinking": thinking} if thinking else {},
    )
