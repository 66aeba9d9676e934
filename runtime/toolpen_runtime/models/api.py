"""What every model behind an API shares: pacing, retries, and learning which parameters its server rejects."""

from __future__ import annotations

import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from toolpen_runtime.models import chat
from toolpen_runtime.models.chunks import join_chunks
from toolpen_runtime.models.errors import ContextOverflowError, ModelError, UnsupportedArgumentError
from toolpen_runtime.models.failures import Failure, ReplyError
from toolpen_runtime.models.messages import Message, Reply, Request

FIRST_WAIT = 0.5
LONGEST_WAIT = 120.0

_SET_BY_THE_AGENT = "The agent sets it."
_REFUSED = {
    "custom_role_conversions": "Only the standard roles are sent.",
    "tool_name_key": "A call written as text is found under any of the usual keys.",
    "tool_arguments_key": "A call written as text is found under any of the usual keys.",
    "stream": "Give the agent `stream_outputs=True`.",
    "model": "Pass `model_id`.",
    "messages": _SET_BY_THE_AGENT,
    "tools": _SET_BY_THE_AGENT,
    "system": "Give the agent `instructions`.",
    "response_format": "Give the agent `structured=True` or an `output_type`.",
}
# One model may serve several kinds of agent, and servers refuse these without the parameter that they qualify.
_QUALIFIES = {"tool_choice": "tools", "parallel_tool_calls": "tools", "stream_options": "stream"}


class ApiModel(ABC):
    """A model behind an SDK. The SDKs' own retries are turned off, so that one policy holds and can be cancelled."""

    provider_name: str
    key_variable: ClassVar[str]
    #: Parameters that only help. When a server rejects one, it is left out from then on.
    dispensable: ClassVar[tuple[str, ...]] = ("stop", "tool_choice", "stream_options", "strict")

    def __init__(
        self, model_id: str, options: Mapping[str, Any], accepted_by: Callable[..., Any] | None
    ) -> None:
        """`options` go with every request, and are checked against the SDK function `accepted_by`."""
        if not isinstance(model_id, str) or not model_id:
            raise ModelError(
                f"{type(self).__name__} needs a `model_id`: the provider's name for the model."
            )
        self.model_id = model_id
        self.kwargs = dict(options)
        self.kwargs.pop(
            "flatten_messages_as_text", None
        )  # A message without images is always sent as plain text.
        retries = self._take_number("max_retries", 4)
        self._retries = retries if self.kwargs.pop("retry", True) else 0
        per_minute = self._take_number("requests_per_minute", 0)
        self._interval: float = 60 / per_minute if per_minute else 0.0
        self._next_turn = 0.0
        self._turn_lock = threading.Lock()
        self._rejected: set[str] = set()
        self._check_options(accepted_by)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model_id!r})"

    def __call__(
        self, messages: Iterable[Any], stop_sequences: Sequence[str] | None = None
    ) -> Reply:
        """Ask the model directly, with dicts of `role` and `content`. The reply's text is its `content`."""
        return self.complete(
            Request(tuple(map(_read_message, messages)), stop=tuple(stop_sequences or ()))
        )

    def _take_number(self, name: str, default: float) -> float:
        value = self.kwargs.pop(name, None)
        if value is not None and (type(value) not in (int, float) or not value >= 0):
            raise ModelError(f"`{name}` must be a number of 0 or more, not {value!r}.")
        return default if value is None else value

    def _check_options(self, accepted_by: Callable[..., Any] | None) -> None:
        import inspect

        known = inspect.signature(accepted_by).parameters if accepted_by else None
        for name, value in list(self.kwargs.items()):
            if name in _REFUSED and value in (None, False):
                del self.kwargs[name]
            elif name in _REFUSED:
                raise UnsupportedArgumentError(type(self).__name__, name, _REFUSED[name])
            elif known is not None and name not in known:
                error = UnsupportedArgumentError(type(self).__name__, name, known=known)
                error.args = (
                    f"{error} A parameter that only your server knows goes in `extra_body`.",
                )
                raise error

    @abstractmethod
    def _send(self, request: Request) -> Reply:
        """Make one attempt, raising whatever the SDK raises."""

    def _parameters(self, body: dict[str, Any]) -> dict[str, Any]:
        """Lay the user's options over a request's body. An option of None takes a parameter away."""
        kept = {name: value for name, value in body.items() if name not in self._rejected}
        kept["messages"] = _encodable(kept["messages"])
        given = {name: value for name, value in (kept | self.kwargs).items() if value is not None}
        return {name: value for name, value in given.items() if _QUALIFIES.get(name, name) in given}

    def complete(self, request: Request) -> Reply:
        retries = 0
        wait = 0.0
        while not request.abandoned.wait(max(wait, self._time_to_turn())):
            rejected_before = frozenset(self._rejected)
            try:
                return self._send(request)
            except ModelError:
                raise
            except Exception as error:
                failure = Failure.of(error)
                if failure.is_overflow:
                    raise ContextOverflowError(
                        f"The request is too long for {self}: {failure.message}"
                    ) from error
                if (
                    rejected := {name for name in self.dispensable if failure.rejects(name)}
                    - rejected_before
                ):
                    self._rejected |= rejected
                    wait = 0.0
                    continue
                backoff = min(FIRST_WAIT * 2**retries, LONGEST_WAIT) * random.uniform(0.75, 1)
                wait = backoff if failure.retry_after is None else failure.retry_after
                if not failure.is_passing or retries >= self._retries or wait > LONGEST_WAIT:
                    raise ModelError(self._explain(failure, retries + 1)) from error
                retries += 1
        raise ModelError(f"The request to {self} was cancelled.")

    def _time_to_turn(self) -> float:
        with self._turn_lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._interval
        return turn - now

    def _explain(self, failure: Failure, attempts: int) -> str:
        advice = ""
        if failure.status in (401, 403):
            advice = f"Check the key: pass `api_key`, or set {self.key_variable}."
        elif failure.status == 404:
            advice = "Check the model's name and the server's address."
        elif failure.status == 429 and failure.is_passing:
            asked = (
                f"The server asks for a wait of {failure.retry_after:.0f} s. "
                if failure.retry_after
                else ""
            )
            advice = f"{asked}Try later, or set `requests_per_minute`."
        elif failure.rejects("response_format") or failure.rejects("output_config"):
            advice = "This model may have no structured output: use CodeAgent without `structured`."
        elif failure.unanswered:
            advice = "Check that the server runs at that address, or raise `timeout` if it is slow."
        tries = f" after {attempts} attempts" if attempts > 1 else ""
        return f"{self} failed{tries}: {failure.message}\n{advice}".rstrip()


class ChatModel(ApiModel):
    """A model whose SDK speaks chat completions."""

    @abstractmethod
    def _create(self, **parameters: Any) -> Any:
        """Call the SDK, giving its response, or an iterable of its chunks when `stream` is set."""

    def _has_strict_schemas(self) -> bool:
        return False

    def _send(self, request: Request) -> Reply:
        strict = self._has_strict_schemas() and "strict" not in self._rejected
        body = chat.write_request(request, strict=strict)
        if request.on_text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        response = self._create(model=self.model_id, **self._parameters(body))
        whole = self._join(response, request) if request.on_text else self._plain(response)
        if not whole.get("choices") and whole.get("error"):
            raise ReplyError(whole["error"])
        if whole.get("choices") is None:
            form = "stream" if request.on_text else "chat completion"
            raise ModelError(
                f"{self} got something other than a {form}. Does the address end in /v1?"
            )
        return chat.read_reply(whole, request, strict=strict)

    def _join(self, chunks: Iterable[Any], request: Request) -> dict[str, Any]:
        try:
            return join_chunks(map(self._plain, chunks), request)
        finally:
            getattr(chunks, "close", lambda: None)()

    def _plain(self, response: Any) -> dict[str, Any]:
        plain = response.model_dump(warnings=False) if hasattr(response, "model_dump") else response
        return plain if isinstance(plain, dict) else {}


def checked_address(address: str | None) -> str | None:
    """Refuse now what an SDK would report as a server that does not answer."""
    if address and not str(address).lower().startswith(("http://", "https://")):
        raise ModelError(
            "The server's address must begin with http:// or https://, as in http://localhost:11434/v1."
        )
    return address


def _read_message(given: Any) -> Message:
    match given:
        case {"role": "system" | "user" | "assistant" as role, "content": str(text)}:
            return Message(role, text)
        case {"role": role, "content": [*parts]} if all(
            isinstance(p, dict) and "text" in p for p in parts
        ):
            return _read_message(
                {"role": role, "content": "\n".join(part["text"] for part in parts)}
            )
    raise ModelError(
        f"A message is a dict of `role` (system, user or assistant) and text `content`, not {given!r:.80}."
    )


def _encodable(value: Any) -> Any:
    """Spell out lone surrogates, as in a file's name, over which an SDK would refuse to send the whole request."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return list(map(_encodable, value)) if isinstance(value, list) else value
