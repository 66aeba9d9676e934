"""Reading a provider's error: whether to wait, to send less, to leave a parameter out, or to give up."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass

from toolpen_sdk.text import shorten

_OVERFLOW = re.compile(
    "|".join(
        (
            "context_length_exceeded",  # OpenAI
            "maximum context (?:length|limit)",  # OpenAI, vLLM, Mistral
            "exceeds the context window",  # OpenAI, in a stream, where the code is not shown
            "longer than the (?:model's context|maximum model) length",  # SGLang, vLLM
            "input tokens exceed the configured limit",  # OpenAI
            r"current length is \d+ while limit is",  # Cerebras
            "prompt is too long",  # Anthropic
            "exceed context limit",  # Anthropic, counting max_tokens
            "exceeds the available context size",  # llama.cpp
            r"`inputs` tokens \+ `max_new_tokens` must be",  # Text Generation Inference
            "exceeds the maximum number of tokens",  # Gemini
            "ContextWindowExceeded",  # LiteLLM, for any provider
        )
    ),
    re.IGNORECASE,
)
# Each SDK has exception classes of its own, over one of two HTTP libraries. Their names agree.
_NO_ANSWER = re.compile("Timeout|Connect|TransportError")
# An error in the middle of a stream has no status of its own, only one of these types.
_PASSING_TYPE = re.compile(
    "overloaded_?error|server_error|api_error|rate_limit|timeout_error", re.IGNORECASE
)
# How servers speak of a parameter, when not by its name.
_ALIASES = {
    "stop": "stop(?:_?sequences)?",
    "strict": "strict|compilation|invalid schema for function",
}


class ReplyError(Exception):
    """An error that came with status 200, as some gateways send them."""

    def __init__(self, body: object) -> None:
        super().__init__(body)
        self.body = body


@dataclass(frozen=True)
class Failure:
    message: str
    status: int | None
    unanswered: bool
    retry_after: float | None
    kind: str = ""
    """The error's class, and the type that its body gives."""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        response = getattr(error, "response", None)
        body = body if isinstance(body := getattr(error, "body", None), dict) else {}
        status = (
            getattr(error, "status_code", None)
            or getattr(response, "status_code", None)
            or body.get("code")
        )
        headers = (
            getattr(error, "litellm_response_headers", None)
            or getattr(response, "headers", None)
            or {}
        )
        unanswered = any(_NO_ANSWER.search(kind.__name__) for kind in type(error).__mro__)
        # LiteLLM passes off the failures of its own OpenAI client as the server's 500.
        unanswered |= "OpenAIException - Connection error" in str(error)
        if "OpenAIException - Missing credentials" in str(error):
            status = 401
        milliseconds = _seconds(headers.get("retry-after-ms"))
        return cls(
            message=shorten(" ".join(str(error).split()), 1000) or type(error).__name__,
            status=status if isinstance(status, int) else None,
            unanswered=unanswered,
            retry_after=_seconds(headers.get("retry-after"))
            if milliseconds is None
            else milliseconds / 1000,
            kind=f"{type(error).__name__} {body.get('type')} {body.get('code')}",
        )

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(_OVERFLOW.search(f"{self.kind} {self.message}"))

    @property
    def is_passing(self) -> bool:
        """Whether the same request may work later. OpenAI gives 429 for an empty account too, which no wait mends."""
        if "insufficient_quota" in self.message or "exceeded your current quota" in self.message:
            # Gemini has the same words for a limit on requests a minute, and then says when to come back.
            return "retryDelay" in self.message or "Please retry in" in self.message
        if self.status in (None, 200):
            return self.unanswered or bool(_PASSING_TYPE.search(f"{self.kind} {self.message}"))
        return self.status in (408, 409, 429) or (self.status or 0) >= 500

    def rejects(self, parameter: str) -> bool:
        words = _ALIASES.get(parameter, parameter)
        return self.status in (400, 422) and bool(
            re.search(rf"\b(?:{words})\b", self.message, re.IGNORECASE)
        )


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
