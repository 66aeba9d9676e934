"""A smolagents model object, used as it is."""

from __future__ import annotations

import io
import json
from dataclasses import replace
from typing import Any

from toolpen_runtime.models.chat import (
    read_arguments,
    read_finish,
    read_text,
    result_text,
    sendable_arguments,
    write_request,
)
from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.failures import Failure
from toolpen_runtime.models.messages import Message, Model, Reply, Request, TokenUsage, ToolCall


def as_model(model: object) -> Model:
    if isinstance(model, Model) and not isinstance(model, type):
        return model
    if callable(getattr(model, "generate", None)) and not isinstance(model, type):
        return SmolagentsModel(model)
    raise ModelError(
        f"`model` must be a model object, such as OpenAIModel('a-model') or one of smolagents', not {model!r:.80}."
    )


class SmolagentsModel:
    """Retries and rate limits stay the business of the wrapped model."""

    provider_name = "smolagents"

    def __init__(self, model: Any) -> None:
        self._model = model
        self.model_id: str = getattr(model, "model_id", None) or type(model).__name__

    def complete(self, request: Request) -> Reply:
        from toolpen_sdk.tool import SpecTool

        options: dict[str, Any] = {"stop_sequences": list(request.stop) or None}
        if (
            request.tools
        ):  # The model only reads their descriptions. Approval is still the broker's to ask for.
            specs = (replace(spec, approval=False) for spec in request.tools)
            options["tools_to_call_from"] = [SpecTool(spec, dict).to_smolagents() for spec in specs]
        if request.schema:
            options["response_format"] = write_request(request, strict=False)["response_format"]
        messages = [turn for message in request.messages for turn in _write_message(message)]
        try:
            if request.on_text and hasattr(self._model, "generate_stream"):
                return _read_reply(self._stream(messages, options, request))
            return _read_reply(self._model.generate(messages, **options))
        except Exception as error:
            failure = Failure.of(error)
            kind = ContextOverflowError if failure.is_overflow else ModelError
            raise kind(f"{self.model_id} failed: {failure.message}") from error

    def _stream(self, messages: list[Any], options: dict[str, Any], request: Request) -> Any:
        from smolagents.models import agglomerate_stream_deltas

        deltas = []
        for delta in self._model.generate_stream(messages, **options):
            if request.abandoned.is_set():
                break
            deltas.append(delta)
            if delta.content and request.on_text:
                request.on_text(delta.content)
        return agglomerate_stream_deltas(deltas)


def _write_message(message: Message) -> list[Any]:
    """smolagents' models take no calls in a history, so calls and their results go as text."""
    from smolagents.models import ChatMessage, MessageRole

    calls = [
        json.dumps({"name": call.name, "arguments": sendable_arguments(call)})
        for call in message.calls
    ]
    content: list[dict[str, Any]] = [
        {"type": "text", "text": "\n".join([message.text, *calls]).strip()}
    ]
    if message.images:
        from PIL import Image

        content += [
            {"type": "image", "image": Image.open(io.BytesIO(png))} for png in message.images
        ]
    turns = [ChatMessage(role=MessageRole(message.role), content=content)]
    if message.calls:
        results = "\n".join(f"Result of {call.name}: {result_text(call)}" for call in message.calls)
        turns.append(
            ChatMessage(role=MessageRole.USER, content=[{"type": "text", "text": results}])
        )
    return turns


def _read_reply(message: Any) -> Reply:
    usage = getattr(message, "token_usage", None)
    choices = getattr(getattr(message, "raw", None), "choices", None)
    return Reply(
        text=read_text(message.content),
        calls=tuple(
            ToolCall(call.function.name, read_arguments(call.function.arguments), call.id or "")
            for call in message.tool_calls or ()
        ),
        usage=TokenUsage(usage.input_tokens, usage.output_tokens) if usage else TokenUsage(),
        finish=read_finish(choices[0].finish_reason if choices else None),
    )
