"""Reading a provider's error: whether to retry, to send less, or to give up.

An error's class, code and `param` are read first. Its prose decides only where a server has none.
"""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toolpen_sdk.text import shorten

_OVERFLOW_CODES = {
    "context_length_exceeded",  # OpenAI, Groq
    "exceed_context_size_error",  # llama.cpp
    "request_too_large",  # Anthropic
    "ContextWindowExceededError",  # LiteLLM
}
_OVERFLOW_WORDS = (
    "context_length_exceeded",
    "maximum context (?:length|limit)",  # vLLM, Mistral
    "exceeds the context (?:window|length)",  # OpenAI in a stream, Ollama
    "longer than the (?:model's context|maximum model|context) length",  # SGLang, vLLM, Ollama
    "input tokens exceed the configured limit",  # OpenAI
    r"current length is \d+ while limit is",  # Cerebras
    "prompt is too long",  # Anthropic
    "exceed context limit",  # Anthropic, counting max_tokens
    "exceeds the available context size",  # llama.cpp behind a gateway
    r"`inputs` tokens \+ `max_new_tokens` must be",  # Text Generation Inference
    "exceeds the maximum number of tokens",  # Gemini
)
_GARBLED_CODES = {"tool_use_failed", "output_parse_failed", "json_validate_failed"}  # Groq
_GARBLED_WORDS = (*_GARBLED_CODES, "error parsing tool call", "failed to parse tool call")
# An error in the middle of a stream has no status of its own, only one of these.
_RETRYABLE_CODES = {
    *("overloaded_error", "api_error", "timeout_error", "rate_limit_error"),  # Anthropic
    *("server_error", "rate_limit_exceeded"),  # OpenAI
    *("OverloadedError", "RetryableError"),
}
# Each SDK has exception classes of its own, over one of two HTTP libraries. Their names agree.
_NO_ANSWER = re.compile("Timeout|Connect|TransportError")
# How servers speak of a parameter, when not by its name.
_ALIASES = {
    "stop": "stop(?:_?sequences)?",
    "strict": "strict|compilation|invalid schema for function|invalid_function_parameters",
    "include": r"include|encrypted content",
}
_TOOL_INDEX = re.compile(r"\b(?:tools|function_declarations)[.\[](\d{1,4})\b")


class ReplyError(Exception):
    """An error that came with status 200, as in a stream or from some gateways."""

    def __init__(self, body: object) -> None:
        super().__init__(body)
        self.body = body


@dataclass(frozen=True)
class Failure:
    message: str
    status: int | None
    codes: frozenset[str]
    """The names of the error's classes, and the `type` and `code` of its body."""
    body: Mapping[str, Any]
    headers: Mapping[str, str]

    @classmethod
    def of(cls, error: Exception) -> Failure:
        response, body = getattr(error, "response", None), _read_body(error)
        statuses = (
            getattr(error, "status_code", None),
            getattr(response, "status_code", None),
            body.get("code"),
        )
        status = next((status for status in statuses if isinstance(status, int)), None)
        codes = {kind.__name__ for kind in type(error).__mro__}
        codes |= {str(body[key]) for key in ("type", "code") if body.get(key)}
        # LiteLLM passes off the failures of its own OpenAI client as the server's 500.
        if "OpenAIException - Connection error" in str(error):
            codes.add("APIConnectionError")
        if "OpenAIException - Missing credentials" in str(error):
            status = 401
        headers = getattr(error, "litellm_response_headers", None)
        headers = headers or getattr(response, "headers", None) or {}
        message = shorten(" ".join(str(error).split()), 1000) or type(error).__name__
        return cls(message, status, frozenset(codes), body, headers)

    @property
    def is_unanswered(self) -> bool:
        return any(map(_NO_ANSWER.search, self.codes))

    @property
    def is_overflow(self) -> bool:
        has_code = self.status == 413 or bool(self.codes & _OVERFLOW_CODES)
        return has_code or self._says(*_OVERFLOW_WORDS)

    @property
    def is_garbled_reply(self) -> bool:
        """Whether the fault is in what the model wrote, which the server could not read."""
        return bool(self.codes & _GARBLED_CODES) or self._says(*_GARBLED_WORDS)

    @property
    def failed_generation(self) -> str:
        text = self.body.get("failed_generation")
        return text if isinstance(text, str) else ""

    @property
    def is_stale_reasoning(self) -> bool:
        """Whether reasoning that was sent back belongs to a history that has since changed."""
        if "invalid_encrypted_content" in self.codes:
            return True
        return self.status == 400 and self._says(
            r"(?:signature|data)\W+ in \W+(?:redacted_)?thinking",
            "thinking.{0,60}cannot be modified",
            "required .{0,20}(?:following|reasoning).{0,5} item",
        )

    @property
    def is_retryable(self) -> bool:
        if self.headers.get("x-should-retry") in ("true", "false"):
            return self.headers["x-should-retry"] == "true"
        if "insufficient_quota" in self.codes or self._says("exceeded your current quota"):
            # An empty account gives 429 too. Gemini uses these words for a limit that soon lifts.
            return self._says("retryDelay", "Please retry in")
        if self.status in (None, 200):
            return self.is_unanswered or bool(self.codes & _RETRYABLE_CODES)
        return self.status in (408, 409, 429) or (self.status or 0) >= 500

    @property
    def retry_after(self) -> float | None:
        milliseconds = _seconds(self.headers.get("retry-after-ms"))
        if milliseconds is None:
            return _seconds(self.headers.get("retry-after"))
        return milliseconds / 1000

    @property
    def refused_tool(self) -> int | None:
        """The index of the tool whose schema the server would not take."""
        found = _TOOL_INDEX.search(f"{self.body.get('param')} {self.message}")
        return int(found[1]) if found and self.status in (400, 422) else None

    def rejects(self, parameter: str) -> bool:
        if self.status not in (400, 422):
            return False
        pattern = rf"\b(?:{_ALIASES.get(parameter, parameter)})\b"
        blamed = str(self.body.get("param") or "")
        if blamed and not blamed.startswith(("tools", "messages")):
            return bool(re.search(pattern, blamed))
        return self._says(pattern)

    def _says(self, *patterns: str) -> bool:
        return bool(re.search("|".join(patterns), self.message, re.IGNORECASE))


def _read_body(error: Exception) -> Mapping[str, Any]:
    """Return the object that describes the error, however the SDK has wrapped it."""
    body = getattr(error, "body", None)
    if not isinstance(body, dict):
        with suppress(Exception):  # No response, a stream that was never read, or no JSON.
            body = error.response.json()  # type: ignore[attr-defined]
    if not isinstance(body, dict):
        return {}
    inner = body.get("error")
    return inner if isinstance(inner, dict) else body


def _seconds(header: str | None) -> float | None:
    """Read a Retry-After header, which holds either seconds or a date."""
    if not header:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None
