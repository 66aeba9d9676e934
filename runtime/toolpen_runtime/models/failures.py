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
            "maximum context length",  # OpenAI, vLLM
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


@dataclass(frozen=True)
class Failure:
    message: str
    status: int | None
    unanswered: bool
    retry_after: float | None

    @classmethod
    def of(cls, error: Exception) -> Failure:
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
        unanswered = any(_NO_ANSWER.search(kind.__name__) for kind in type(error).__mro__)
        # LiteLLM passes off the failures of its own OpenAI client as the server's 500.
        unanswered |= "OpenAIException - Connection error" in str(error)
        if "OpenAIException - Missing credentials" in str(error):
            status = 401
        return cls(
            message=shorten(" ".join(str(error).split()), 1000) or type(error).__name__,
            status=status if isinstance(status, int) else None,
            unanswered=unanswered,
            retry_after=_seconds(headers.get("retry-after")),
        )

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(_OVERFLOW.search(self.message))

    @property
    def is_passing(self) -> bool:
        """Whether the same request may work later. OpenAI gives 429 for an empty account too, which no wait mends."""
        if "insufficient_quota" in self.message or "exceeded your current quota" in self.message:
            return False
        if self.status in (None, 200):  # An error in the middle of a stream has no status of its own.
            return self.unanswered or "overloaded_error" in self.message
        return self.status in (408, 409, 429) or (self.status or 0) >= 500

    def rejects(self, parameter: str) -> bool:
        return self.status in (400, 422) and bool(re.search(rf"\b{parameter}\b", self.message))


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
