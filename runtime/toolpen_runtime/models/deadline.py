"""A deadline for a whole reply. An SDK's timeout is for one read, and any byte starts it again."""

from __future__ import annotations

import contextvars
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from toolpen_runtime.models.messages import Reply, Request

POLL_SECONDS = 0.1

_responses: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("responses")


def send_within(seconds: float, send: Callable[[Request], Reply], request: Request) -> Reply:
    """Return `send(request)`, or raise TimeoutError once time is up or the request is abandoned."""
    attempt = replace(request, abandoned=threading.Event())
    outcomes: SimpleQueue[Reply | BaseException] = SimpleQueue()
    responses: list[Any] = []

    def work() -> None:
        _responses.set(responses)
        try:
            outcomes.put(send(attempt))
        except BaseException as error:
            outcomes.put(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    due = time.monotonic() + seconds
    try:
        while time.monotonic() < due and not request.abandoned.is_set():
            try:
                outcome = outcomes.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome
        raise TimeoutError(f"no whole reply within {seconds:g} s")
    finally:
        attempt.abandoned.set()
        for response in responses:
            _hang_up(response)


def note_response(response: Any) -> None:
    """An httpx hook, by which a reply that nobody waits for stops being written and paid for."""
    _responses.get([]).append(response)


def _hang_up(response: Any) -> None:
    stream = response.extensions.get("network_stream")
    if stream and not response.is_closed:
        with suppress(OSError):
            stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
