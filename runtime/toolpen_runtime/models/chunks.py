"""Putting a streamed chat completion together."""

from __future__ import annotations

import json
from collections.abc import Iterable

from toolpen_runtime.models.chat import CARRIED_BY_CALL, CARRIED_BY_TURN, Json, read_text
from toolpen_runtime.models.messages import Request


def join_chunks(chunks: Iterable[Json], request: Request) -> Json:
    """Give the response as it would have come whole, passing its text on as it arrives."""
    message: Json = {}
    calls: list[Json] = []
    finish = usage = chunk = None
    for chunk in chunks:
        if request.abandoned.is_set():
            break
        usage = chunk.get("usage") or usage
        for choice in (chunk.get("choices") or ())[:1]:
            finish = choice.get("finish_reason") or finish
            delta = choice.get("delta") or {}
            text = read_text(delta.get("content"))
            for key in ("content", "refusal", *CARRIED_BY_TURN):
                if piece := text if key == "content" else delta.get(key):
                    message[key] = message[key] + piece if key in message else piece
            if text and request.on_text:
                request.on_text(text)
            for piece in delta.get("tool_calls") or ():
                _add_to_call(calls, piece)
    if chunk is None:
        return {}
    if "thinking_blocks" in message:
        message["thinking_blocks"] = _whole_thoughts(message["thinking_blocks"])
    # A stream that ends with no reason was broken off, and half a program must not be taken for a whole one.
    choice = {"message": {**message, "tool_calls": calls}, "finish_reason": finish or "length"}
    return {"choices": [choice], "usage": usage}


def _add_to_call(calls: list[Json], piece: Json) -> None:
    """Some servers give a piece no index, and some give every call the index 0. A name with a new id begins a call."""
    function, index = piece.get("function") or {}, piece.get("index")
    call = next((call for call in reversed(calls) if index in (None, call["index"])), None)
    is_named_again = call and function.get("name") and call["function"]["name"]
    if call is None or (is_named_again and _begins_another(call, piece)):
        calls.append(call := {"index": index, "function": {"name": "", "arguments": ""}})
    call |= {key: piece[key] for key in ("id", *CARRIED_BY_CALL) if piece.get(key)}
    arguments = function.get("arguments") or ""
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += (
        arguments if isinstance(arguments, str) else json.dumps(arguments)
    )


def _begins_another(call: Json, piece: Json) -> bool:
    return piece["id"] != call.get("id") if piece.get("id") else piece.get("index") is None


def _whole_thoughts(pieces: list[Json]) -> list[Json]:
    """Anthropic takes a block of thinking back only whole, with the signature that LiteLLM streams after its text."""
    blocks, text = [], ""
    for piece in pieces:
        text += piece.get("thinking") or ""
        if piece.get("signature"):
            blocks.append({"type": "thinking", "thinking": text, "signature": piece["signature"]})
            text = ""
        elif piece.get("type") == "redacted_thinking":
            blocks.append(piece)
    return blocks
