"""Ollama cuts a prompt at its context length, and says so only in its own log."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace

from toolpen_runtime.models.errors import ContextOverflowError
from toolpen_runtime.models.formats.chat import result_text
from toolpen_runtime.models.messages import Reply, Request

MIN_CONTEXT = 8192
MAX_CONTEXT = 131_072
REPLY_TOKENS = 4096
MIN_WORDS_MISSED = 100

_ADVICE = (
    "Ollama cut the prompt at its context length. Start it with a larger OLLAMA_CONTEXT_LENGTH, "
    "or reach it through LiteLLM as ollama_chat/NAME, which asks for as much as is needed."
)


def context_for(request: Request) -> int:
    """Return a `num_ctx` with room for the request. It is a power of two, as a change reloads."""
    schemas = [f"{spec.description}{spec.input_schema}" for spec in request.tools]
    size = sum(len(text.encode(errors="replace")) for text in [*_texts(request), *schemas])
    needed = size // 2 + REPLY_TOKENS
    return min(max(MIN_CONTEXT, 1 << needed.bit_length()), MAX_CONTEXT)


def checked(reply: Reply, request: Request) -> Reply:
    """Return the reply, or raise if the server counted too few tokens to have read everything."""
    words = sum(len(re.findall(r"\w+", text)) for text in _texts(request))
    tokens = reply.usage.input_tokens
    counts = [message.carried.get("ollama_count") for message in request.messages]
    earlier_words, earlier_tokens = next(filter(None, reversed(counts)), (0, 0))
    # A word is at least a token. What was added since the last turn shows a small cut sooner.
    added = words - earlier_words
    is_short = tokens < 0.8 * words - MIN_WORDS_MISSED
    has_not_grown = added > MIN_WORDS_MISSED and tokens - earlier_tokens < added / 2
    if tokens and (is_short or has_not_grown):
        warnings.warn(_ADVICE, stacklevel=1)
        raise ContextOverflowError(_ADVICE)
    return replace(reply, carried={**reply.carried, "ollama_count": (words, tokens)})


def _texts(request: Request) -> list[str]:
    results = [result_text(call) for message in request.messages for call in message.calls]
    return [*(message.text for message in request.messages), *results]
