"""What an agent sends to a model and gets back, in a form that belongs to no provider."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

Finish = Literal["stop", "length", "refusal"]


@dataclass(frozen=True)
class TokenUsage:
    """Tokens as the provider counted them. Cached tokens count as input."""

    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: TokenUsage) -> TokenUsage:
        return TokenUsage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for and, once it has been made, how it went."""

    name: str
    arguments: Any
    """A dict, or what the model wrote if that was no JSON object."""
    id: str = ""
    observation: str | None = None
    error: str | None = None
    carried: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """What the provider wants back with this call, such as a thought signature."""


@dataclass(frozen=True)
class Message:
    """One turn. An assistant's calls hold their own results, so neither can be sent without the other."""

    role: Literal["system", "user", "assistant"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    images: tuple[bytes, ...] = ()
    """PNG files."""
    carried: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    stop: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    """The JSON Schema that the reply's text must follow."""
    on_text: Callable[[str], None] | None = field(default=None, compare=False)
    """When given, the reply is streamed, and each piece of its text comes here."""
    abandoned: Event = field(default_factory=Event, compare=False)
    """Set when nobody waits for the reply any more."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: TokenUsage = TokenUsage()
    finish: Finish = "stop"
    carried: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What the provider wants back with this turn, such as signed thinking blocks."""

    @property
    def content(self) -> str:
        """smolagents' name for `text`."""
        return self.text


@runtime_checkable
class Model(Protocol):
    model_id: str
    provider_name: str

    def complete(self, request: Request) -> Reply:
        """Give the model's next turn, or raise ModelError."""
