"""The audit log: one line of JSON for each call and each connection."""

from __future__ import annotations

import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import islice

from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.cell.values import BoundaryError, decode, encode
from toolpen_sdk.errors import ToolArgumentError, ToolError, ToolpenError
from toolpen_sdk.text import shorten

VERSION = 1
_TEXT_LIMIT = 2000
_ITEM_LIMIT = 100
_ARGUMENTS_LIMIT = 50_000

# The log that has the call now being made, so that a pack's tool can add its connections to it.
current_log: ContextVar[AuditLog | None] = ContextVar("current_log", default=None)


class CallRefused(ToolError):
    """The broker did not let a call through."""


class AuditLog:
    def __init__(self, path: str | os.PathLike[str], redactor: Redactor) -> None:
        self.path = os.path.abspath(path)
        self._redactor = redactor
        self._append(b"")
        self._check_version()

    @contextmanager
    def call(self, tool: str, arguments: object) -> Iterator[None]:
        """Record the call that the block makes, however it ends."""
        self._append(b"")  # A call that cannot be recorded is not made.
        started = time.monotonic()
        shown = self._shown(arguments)
        outcome, message = "ok", None
        token = current_log.set(self)
        try:
            yield
        except BaseException as error:
            outcomes = (
                (ToolArgumentError, "invalid"),
                (CallRefused, "refused"),
                (Exception, "failed"),
            )
            outcome = next(
                (name for kind, name in outcomes if isinstance(error, kind)), "interrupted"
            )
            message = str(error) or None
            raise
        finally:
            current_log.reset(token)
            seconds = round(time.monotonic() - started, 6)
            self._record(
                "call", tool=tool, arguments=shown, outcome=outcome, error=message, seconds=seconds
            )

    def connection(self, tools: list[str], host: str, port: int, refusal: str | None) -> None:
        outcome = "refused" if refusal else "ok"
        self._record(
            "connection", tools=tools, host=host, port=port or None, outcome=outcome, error=refusal
        )

    def _shown(self, arguments: object) -> object:
        try:
            return decode(encode(arguments))
        except BoundaryError:
            return repr(arguments)

    def _record(self, event: str, **fields: object) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        brief = {name: _brief(self._redactor.value(value)) for name, value in fields.items()}
        if len(arguments := json.dumps(brief.get("arguments"))) > _ARGUMENTS_LIMIT:
            brief["arguments"] = shorten(arguments, _ARGUMENTS_LIMIT)
        self._append(
            json.dumps({"version": VERSION, "time": now, "event": event, **brief}).encode() + b"\n"
        )

    def _append(self, line: bytes) -> None:
        # One write to a file opened for appending, so that processes can share a log and it can be rotated.
        try:
            with open(
                self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as stream:
                stream.write(line)
        except OSError as error:
            raise ToolpenError(
                f"The audit log {self.path} cannot be written: {error.strerror}."
            ) from None

    def _check_version(self) -> None:
        if (
            not os.path.isfile(self.path)
            or self.path.startswith("/dev/")
            or not os.access(self.path, os.R_OK)
        ):
            return
        with open(self.path, "rb") as stream:
            first = stream.readline(1 << 24)
        try:
            version = json.loads(first)["version"] if first.strip() else VERSION
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ToolpenError(
                f"{self.path} holds something other than an audit log. Name another file."
            ) from None
        if version != VERSION:
            raise ToolpenError(
                f"The audit log {self.path} has version {version}, and this toolpen writes version {VERSION}. "
                "Name another file, or upgrade toolpen."
            )


def _brief(value: object) -> object:
    """Give strict JSON of a bounded width, so that one call cannot fill the log."""
    if isinstance(value, Mapping):
        return {str(_brief(key)): _brief(item) for key, item in islice(value.items(), _ITEM_LIMIT)}
    if isinstance(value, list | tuple | set | frozenset):
        more = [f"... {len(value) - _ITEM_LIMIT:,} more"] if len(value) > _ITEM_LIMIT else []
        return [*map(_brief, islice(value, _ITEM_LIMIT)), *more]
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, int):
        return value if value.bit_length() < 4096 else "<a huge integer>"
    if value is None or (isinstance(value, float) and math.isfinite(value)):
        return value
    return shorten(str(value), _TEXT_LIMIT)
