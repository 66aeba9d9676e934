"""What an agent sends to a model and gets back, in a form that belongs to no provider."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

Finish = Literal["stop", "length", "refusal"]
Json = dict[str, Any]


@dataclass(frozen=True)
class TokenUsage:
    """Tokens as the provider counted them. Cached tokens count as input."""

    input_tokens: int = 0
    output_tokens: int = 0

    @classmethod
    def read(cls, usage: object, inputs: Iterable[str], output: str) -> TokenUsage:
        """Add up the named fields of a provider's report. Whatever is no count stands for 0."""
        fields = usage if isinstance(usage, Mapping) else {}
        return cls(sum(_count(fields.get(name)) for name in inputs), _count(fields.get(output)))

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: TokenUsage) -> TokenUsage:
        return TokenUsage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )


def _count(value: object) -> int:
    whole = str(value).removesuffix(".0")
    return int(whole) if whole.isdecimal() and len(whole) < 16 else 0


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
    """One turn. An assistant's calls hold their own results, so that neither is sent alone."""

    role: Literal["system", "user", "assistant"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    images: tuple[bytes, ...] = ()
    """PNG files."""
    carried: Json = field(default_factory=dict, repr=False)
    """The `carried` of the reply. A model empties it once its provider no longer takes it."""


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
    wants_text: bool = False
    """The tools are only there to be read about, as when the model is to write a plan."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: TokenUsage = TokenUsage()
    finish: Finish = "stop"
    carried: Json = field(default_factory=dict, repr=False)
    """What the provider wants back with this turn, such as signed thinking blocks."""

    @property
    def content(self) -> str:
        """smolagents' name for `text`."""
        return self.text
