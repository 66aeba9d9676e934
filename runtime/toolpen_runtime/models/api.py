"""What every model behind an API shares: pacing, retries, and learning what its server refuses."""

from __future__ import annotations

import random
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar

from toolpen_runtime.models.base import Model
from toolpen_runtime.models.deadline import send_within
from toolpen_runtime.models.errors import ContextOverflowError, ModelError, UnsupportedArgumentError
from toolpen_runtime.models.failures import Failure
from toolpen_runtime.models.messages import Json, Reply, Request
from toolpen_sdk.errors import MissingExtraError

DEFAULT_TIMEOUT = 300.0
FIRST_WAIT = 0.5
MAX_WAIT = 120.0
MAX_SECONDS_LOST = 300.0
"""Once failed attempts have taken this long, there is no retry."""

_SET_BY_THE_AGENT = "The agent sets it."
_WRITTEN_CALLS = "A call written as text is found under any of the usual keys."
_REFUSED = {
    "custom_role_conversions": "Only the standard roles are sent.",
    "tool_name_key": _WRITTEN_CALLS,
    "tool_arguments_key": _WRITTEN_CALLS,
    "stream": "Give the agent `stream_outputs=True`.",
    "model": "Pass `model_id`.",
    "messages": _SET_BY_THE_AGENT,
    "input": _SET_BY_THE_AGENT,
    "tools": _SET_BY_THE_AGENT,
    "system": "Give the agent `instructions`.",
    "response_format": "Give the agent `structured=True` or an `output_type`.",
}
# One model may serve several kinds of agent, and servers refuse the first without the second.
_DEPENDS_ON = {"tool_choice": "tools", "parallel_tool_calls": "tools", "stream_options": "stream"}


class ApiModel(Model, ABC):
    """A model behind an SDK, whose own retries are off so that one policy holds."""

    key_variable: ClassVar[str]
    optional_parameters: ClassVar[tuple[str, ...]] = (
        "stop",
        "tool_choice",
        "stream_options",
        "strict",
    )
    """These only help. One that the server rejects is left out from then on."""

    def __init__(
        self,
        model_id: str,
        options: Mapping[str, Any],
        *,
        known: Collection[str] | None,
        timeout: object = None,
    ) -> None:
        """`options` go with every request. `timeout` is the client's, if they hold none."""
        if not isinstance(model_id, str) or not model_id:
            raise ModelError(
                f"{type(self).__name__} needs a `model_id`: the provider's name for the model."
            )
        super().__init__(model_id, **options)
        self.kwargs.pop("flatten_messages_as_text", None)  # Text alone is always sent as text.
        retries = _number("max_retries", self.kwargs.pop("max_retries", None), 4)
        self._max_retries = retries if self.kwargs.pop("retry", True) else 0
        per_minute = _number("requests_per_minute", self.kwargs.pop("requests_per_minute", None), 0)
        self._interval = 60 / per_minute if per_minute else 0.0
        timeout = self.kwargs.get("timeout", timeout)
        timeout = getattr(timeout, "read", timeout)  # An httpx.Timeout.
        self._timeout = _number("timeout", timeout, 0) or DEFAULT_TIMEOUT
        self._next_turn = 0.0
        self._turn_lock = threading.Lock()
        self._rejected: set[str] = set()
        self._refused_tools: list[Json] = []
        self._check_options(known)

    def _check_options(self, known: Collection[str] | None) -> None:
        for name, value in list(self.kwargs.items()):
            if name in _REFUSED and value in (None, False):
                del self.kwargs[name]
            elif name in _REFUSED:
                raise UnsupportedArgumentError(type(self).__name__, name, _REFUSED[name])
            elif known is not None and name not in known:
                advice = "A parameter that only your server knows goes in `extra_body`."
                raise UnsupportedArgumentError(type(self).__name__, name, advice, known)

    @abstractmethod
    def _send(self, request: Request) -> Reply:
        """Make one attempt, raising whatever the SDK raises."""

    def _lessons(self, failure: Failure) -> set[str]:
        """Return what to do without, or to do differently, from now on."""
        return {name for name in self.optional_parameters if failure.rejects(name)}

    def _parameters(self, body: Json, options: Json) -> Json:
        """Lay the user's options over a request's body. One of None takes a parameter away."""
        kept = {
            name: _encodable(value) for name, value in body.items() if name not in self._rejected
        }
        given = {name: value for name, value in (kept | options).items() if value is not None}
        return {
            name: value for name, value in given.items() if _DEPENDS_ON.get(name, name) in given
        }

    def complete(self, request: Request) -> Reply:
        retries, wait, seconds_lost = 0, 0.0, 0.0
        while not request.abandoned.wait(max(wait, self._time_to_turn())):
            tools = [spec for spec in request.tools if spec.input_schema not in self._refused_tools]
            request = replace(request, tools=tuple(tools))
            known, began = frozenset(self._rejected), time.monotonic()
            try:
                return send_within(self._timeout, self._send, request)
            except ModelError:
                raise
            except Exception as error:
                failure = Failure.of(error)
                if failure.is_garbled_reply:
                    return Reply(failure.failed_generation)
                if failure.is_overflow:
                    message = f"The request is too long for {self}: {failure.message}"
                    raise ContextOverflowError(message) from error
                if self._adapt(failure, request, known):
                    wait = 0.0
                    continue
                seconds_lost += time.monotonic() - began
                wait = _wait_before_retry(failure, retries)
                is_spent = retries >= self._max_retries or seconds_lost >= MAX_SECONDS_LOST
                if is_spent or wait > MAX_WAIT or not failure.is_retryable:
                    raise ModelError(self._explain(failure, retries + 1)) from error
                retries += 1
        raise ModelError(f"The request to {self} was cancelled.")

    def _adapt(self, failure: Failure, request: Request, known: frozenset[str]) -> bool:
        """Change what the server objected to, and tell whether there was anything to change."""
        if failure.is_stale_reasoning and any(message.carried for message in request.messages):
            for message in request.messages:
                message.carried.clear()
            return True
        if lessons := self._lessons(failure) - known:
            self._rejected |= lessons
            return True
        index = failure.refused_tool
        if index is None or index >= len(request.tools):
            return False
        spec = request.tools[index]
        if spec.name == "final_answer" or not spec.input_schema.get("properties"):
            return False
        self._refused_tools.append(spec.input_schema)
        warnings.warn(
            f"The tool `{spec.name}` is left out, as {self} refuses its schema: {failure.message}",
            stacklevel=1,
        )
        return True

    def _time_to_turn(self) -> float:
        with self._turn_lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._interval
        return turn - now

    def _explain(self, failure: Failure, attempts: int) -> str:
        advice = ""
        if failure.status in (401, 403):
            advice = f"Check the key. Unless you pass one, set {self.key_variable}."
        elif failure.status == 404:
            advice = "Check the model's name and the server's address."
        elif failure.status == 429 and failure.is_retryable:
            advice = "Try later, or set the model's option `requests_per_minute`."
            if failure.retry_after:
                advice = f"The server asks for a wait of {failure.retry_after:.0f} s. {advice}"
        elif failure.rejects("response_format") or failure.rejects("output_config"):
            advice = "This model may have no structured output: use the plain code agent."
        elif failure.is_unanswered:
            advice = (
                "Check that the server runs at that address. If it is only slow, raise the model's "
                "option `timeout`."
            )
        tries = f" after {attempts} attempts" if attempts > 1 else ""
        return f"{self} failed{tries}: {failure.message}\n{advice}".rstrip()


def as_json(response: Any) -> Json:
    """Return an SDK's object as a dict, with whatever the server sent in it."""
    if hasattr(response, "model_dump"):
        response = response.model_dump(warnings=False, exclude_none=True)
    return response if isinstance(response, dict) else {}


def import_sdk(model: str, extra: str, distribution: str) -> Any:
    """Import by name, so that a user's type checker need not read every provider's SDK."""
    try:
        return import_module(distribution.replace("-", "_"))
    except ImportError as error:
        raise MissingExtraError(model, extra, distribution) from error


def parameters_of(function: Callable[..., Any]) -> set[str]:
    import inspect

    return set(inspect.signature(function).parameters)


def checked_address(address: str | None) -> str | None:
    """Refuse now what an SDK would report as a server that does not answer."""
    if address and not str(address).lower().startswith(("http://", "https://")):
        raise ModelError(
            "The server's address must begin with http:// or https://, "
            "as in http://localhost:11434/v1."
        )
    return address


def client_settings(client_kwargs: Mapping[str, Any] | None, **given: Any) -> Json:
    return {**(client_kwargs or {}), **{name: value for name, value in given.items() if value}}


def _number(name: str, value: Any, default: float) -> float:
    if value is None:
        return default
    if type(value) not in (int, float) or not value >= 0:
        raise ModelError(f"`{name}` must be a number of 0 or more, not {value!r}.")
    return float(value)


def _wait_before_retry(failure: Failure, retries: int) -> float:
    if failure.retry_after is not None:
        return failure.retry_after
    return min(FIRST_WAIT * 2.0**retries, MAX_WAIT) * random.uniform(0.75, 1)


def _encodable(value: Any) -> Any:
    """Escape lone surrogates, as in a file's name, over which an SDK would send nothing."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return list(map(_encodable, value)) if isinstance(value, list) else value
