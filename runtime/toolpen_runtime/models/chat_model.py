"""The base of the models that send chat completions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from toolpen_runtime.models import ollama
from toolpen_runtime.models.api import ApiModel, as_json
from toolpen_runtime.models.errors import ModelError
from toolpen_runtime.models.failures import Failure, ReplyError
from toolpen_runtime.models.formats import chat
from toolpen_runtime.models.formats.chunks import join_chunks
from toolpen_runtime.models.messages import Json, Reply, Request


class ChatModel(ApiModel):
    """A model whose SDK speaks chat completions."""

    has_strict_schemas = False
    is_ollama = False

    @abstractmethod
    def _create(self, request: Request, parameters: Json) -> Any:
        """Return the SDK's response, or an iterable of its chunks when `stream` is set."""

    def _lessons(self, failure: Failure) -> set[str]:
        lessons = super()._lessons(failure)
        if failure.rejects("reasoning_content"):
            # DeepSeek wants the field on every turn. Others send it, and then will not take it.
            is_first = "turns_without_reasoning" not in self._rejected
            lessons.add("turns_without_reasoning" if is_first else "reasoning_content")
        return lessons

    def _send(self, request: Request) -> Reply:
        strict = self.has_strict_schemas and "strict" not in self._rejected
        body = chat.write_request(request, strict=strict)
        for turn in body["messages"]:
            if "reasoning_content" in self._rejected:
                turn.pop("reasoning_content", None)
            elif turn["role"] == "assistant" and "turns_without_reasoning" in self._rejected:
                turn.setdefault("reasoning_content", "")
        if request.on_text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        response = self._create(request, self._parameters(body, self.kwargs))
        whole = _join(response, request) if request.on_text else as_json(response)
        if not whole.get("choices") and whole.get("error"):
            raise ReplyError(whole["error"])
        if whole.get("choices") is None:
            form = "stream" if request.on_text else "chat completion"
            raise ModelError(
                f"{self} got something other than a {form}. Does the address end in /v1?"
            )
        reply = chat.read_reply(whole, request, strict=strict)
        if self.is_ollama or whole.get("system_fingerprint") == "fp_ollama":
            return ollama.checked(reply, request)
        return reply


def _join(chunks: Iterable[Any], request: Request) -> Json:
    try:
        return join_chunks(map(as_json, chunks), request)
    finally:
        getattr(chunks, "close", lambda: None)()
