"""A smolagents model object, used as it is."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any

from toolpen_runtime.models.base import Model, generate_options, read_generated
from toolpen_runtime.models.errors import ModelError
from toolpen_runtime.models.formats.chat import result_text, sendable_arguments
from toolpen_runtime.models.messages import Json, Message, Reply, Request


def as_model(model: object) -> Model:
    if isinstance(model, Model):
        return model
    if callable(getattr(model, "generate", None)) and not isinstance(model, type):
        return SmolagentsModel(model)
    raise ModelError(
        "`model` must be a model object, such as OpenAIModel('a-model'), an instance of your own "
        f"subclass of `Model`, or one of smolagents', not {model!r:.80}."
    )


class SmolagentsModel(Model):
    """Retries and rate limits stay the business of the wrapped model."""

    provider_name = "smolagents"

    def __init__(self, model: Any) -> None:
        super().__init__(getattr(model, "model_id", None) or type(model).__name__)
        self._model = model

    def _generate_reply(self, request: Request) -> Reply:
        options = generate_options(request)
        if tools := options.get("tools_to_call_from"):
            options["tools_to_call_from"] = [tool.to_smolagents() for tool in tools]
        messages = [turn for message in request.messages for turn in _write_message(message)]
        if request.on_text and hasattr(self._model, "generate_stream"):
            return read_generated(self._stream(messages, options, request))
        return read_generated(self._model.generate(messages, **options))

    def _stream(self, messages: list[Any], options: Json, request: Request) -> Any:
        from smolagents.models import agglomerate_stream_deltas

        deltas = []
        for delta in self._model.generate_stream(messages, **options):
            if request.abandoned.is_set():
                break
            deltas.append(delta)
            if delta.content and request.on_text:
                request.on_text(delta.content)
        return agglomerate_stream_deltas(deltas)


def _write_message(message: Message) -> Iterator[Any]:
    """smolagents' models take no calls in a history, so calls and their results go as text."""
    from smolagents.models import ChatMessage, MessageRole

    calls = [
        json.dumps({"name": call.name, "arguments": sendable_arguments(call)})
        for call in message.calls
    ]
    content: list[Json] = [{"type": "text", "text": "\n".join([message.text, *calls]).strip()}]
    for png in message.images:
        from PIL import Image

        content.append({"type": "image", "image": Image.open(io.BytesIO(png))})
    yield ChatMessage(role=MessageRole(message.role), content=content)
    if message.calls:
        results = "\n".join(f"Result of {call.name}: {result_text(call)}" for call in message.calls)
        yield ChatMessage(role=MessageRole.USER, content=[{"type": "text", "text": results}])
