"""Putting a streamed chat completion together."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from toolpen_runtime.models.formats.chat import (
    CARRIED_BY_CALL,
    CARRIED_BY_TURN,
    is_carried,
    read_arguments,
    read_text,
)
from toolpen_runtime.models.messages import Json, Request


def join_chunks(chunks: Iterable[Json], request: Request) -> Json:
    """Return the response as it would have come whole, passing its text on as it arrives."""
    response: Json = {}
    message: Json = {}
    calls: list[_Call] = []
    finish = chunk = None
    for chunk in chunks:
        if request.abandoned.is_set():
            break
        response |= {key: chunk[key] for key in ("usage", "system_fingerprint") if chunk.get(key)}
        for choice in (chunk.get("choices") or ())[:1]:
            finish = choice.get("finish_reason") or finish
            delta = choice.get("delta") or {}
            text = read_text(delta.get("content"))
            _add_to_message(message, {**delta, "content": text})
            if text and request.on_text:
                request.on_text(text)
            for piece in delta.get("tool_calls") or ():
                _add_to_calls(calls, piece)
    if chunk is None:
        return {}
    if "thinking_blocks" in message:
        message["thinking_blocks"] = _whole_thoughts(message["thinking_blocks"])
    message["tool_calls"] = [call.to_json() for call in calls if call.is_real]
    # A stream that ends with no reason was broken off, and half a program must not be run.
    return {**response, "choices": [{"message": message, "finish_reason": finish or "length"}]}


def _add_to_message(message: Json, delta: Json) -> None:
    for key in ("content", "refusal", *CARRIED_BY_TURN):
        piece = delta.get(key)
        if piece and message.get(key):
            message[key] += piece
        elif is_carried(piece) and not message.get(key):
            message[key] = piece


@dataclass
class _Call:
    index: int | None
    name: str = ""
    arguments: str = ""
    fields: Json = field(default_factory=dict)
    may_be_a_repeat: bool = False
    """It began as the name of the call before, which some servers send once more at its end."""

    @property
    def is_whole(self) -> bool:
        is_closed = self.arguments.rstrip().endswith("}")
        return is_closed and isinstance(read_arguments(self.arguments), dict)

    @property
    def is_real(self) -> bool:
        return bool(self.arguments) or not self.may_be_a_repeat

    def to_json(self) -> Json:
        return {**self.fields, "function": {"name": self.name, "arguments": self.arguments}}


def _add_to_calls(calls: list[_Call], piece: Json) -> None:
    """Some servers give a piece no index, some give every call the index 0, and some no id."""
    function, index = piece.get("function") or {}, piece.get("index")
    name, arguments = function.get("name") or "", function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments)
    call = next((call for call in reversed(calls) if index in (None, call.index)), None)
    if call is None or (name and call.name and _is_another(call, name, piece)):
        call = _Call(index)
        calls.append(call)
    elif call.arguments.strip() == "{}" and arguments.lstrip().startswith("{"):
        call.arguments = ""  # That was a placeholder.
    elif call.is_whole and arguments == call.arguments and not name:
        return
    elif call.is_whole and (name or arguments.lstrip().startswith("{")):
        call = _Call(index, call.name, may_be_a_repeat=True)
        calls.append(call)
    call.fields |= {key: piece[key] for key in ("id", *CARRIED_BY_CALL) if piece.get(key)}
    call.name = name or call.name
    call.arguments += arguments


def _is_another(call: _Call, name: str, piece: Json) -> bool:
    if name != call.name:
        return True
    if piece.get("id"):
        return bool(piece["id"] != call.fields.get("id"))
    return piece.get("index") is None


def _whole_thoughts(pieces: list[Json]) -> list[Json]:
    """Anthropic takes thinking back only whole, with the signature that is streamed after it."""
    blocks, text = [], ""
    for piece in pieces:
        text += piece.get("thinking") or ""
        if piece.get("signature"):
            blocks.append({"type": "thinking", "thinking": text, "signature": piece["signature"]})
            text = ""
        elif piece.get("type") == "redacted_thinking":
            blocks.append(piece)
    return blocks
