"""The audit log: lines of JSON for each call, before it runs and after, and for each connection."""

from __future__ import annotations

import atexit
import json
import math
import os
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from toolpen_runtime.broker.alarms import Alarm
from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.cell.values import BoundaryError, decode, encode
from toolpen_sdk.errors import ToolArgumentError, ToolError, ToolpenError
from toolpen_sdk.text import shorten

VERSION = 1
MAX_TEXT = 2000
MAX_ITEMS = 100
MAX_ARGUMENTS = 50_000
MAX_REFUSALS = 20
"""How many refusals in a minute get a line each. The rest are counted."""

_COUNT_SECONDS = 5.0
_LINE_START = b'{"version": %d, ' % VERSION

current_entry: ContextVar[tuple[AuditLog, str] | None] = ContextVar("current_entry", default=None)
"""The log that has the call now being made, and its tool. A pack adds the call's connections."""


class CallRefused(ToolError):
    """A call was not let through, so the tool has not run."""


_OUTCOMES = (
    (ToolArgumentError, "invalid"),
    (CallRefused, "refused"),
    (Exception, "failed"),
    (BaseException, "interrupted"),
)
_counting: set[AuditLog] = set()


class AuditLog:
    def __init__(self, path: str | os.PathLike[str], redactor: Redactor) -> None:
        self.path = os.path.abspath(path)
        self._redactor = redactor
        self._lock = threading.Lock()
        self._minute_ends, self._refusals_left = 0.0, 0
        self._uncounted: Counter[str] = Counter()
        self._check_version()
        self._append(b"")

    @contextmanager
    def call(self, tool: str, arguments: object) -> Iterator[Callable[[], None]]:
        """Record how the block's call ends. Just before the tool runs, call what is yielded."""
        began = time.monotonic()
        about = {"id": os.urandom(8).hex(), "tool": tool, "arguments": self._shown(arguments)}
        has_started = False

        def start() -> None:
            nonlocal has_started
            try:
                self._record("start", about)
            except ToolpenError as error:
                raise CallRefused(f"`{tool}` was not called. {error}") from None
            has_started = True

        outcome, message = "ok", None
        token = current_entry.set((self, tool))
        try:
            yield start
        except BaseException as error:
            outcome = next(name for kind, name in _OUTCOMES if isinstance(error, kind))
            message = str(error) or None
            raise
        finally:
            current_entry.reset(token)
            seconds = round(time.monotonic() - began, 6)
            if has_started:
                self.flush()
            if has_started or self._is_worth_a_line(tool):
                ending = {"outcome": outcome, "error": message, "seconds": seconds}
                self._record_or_warn("call", about | ending)

    def connection(
        self,
        tools: list[str],
        host: str,
        port: int,
        refusal: str | None,
        method: str | None = None,
        path: str | None = None,
    ) -> None:
        """Record a connection or a request. Raise if one that is allowed cannot be recorded."""
        fields: dict[str, object] = {"tools": tools, "host": host, "port": port or None}
        if method:
            fields |= {"method": method, "path": path}
        event = "request" if method else "connection"
        if not refusal:
            self._record(event, fields | {"outcome": "ok", "error": None})
        elif self._is_worth_a_line(host):
            self._record_or_warn(event, fields | {"outcome": "refused", "error": refusal})

    def flush(self) -> None:
        """Write the count of the refusals that got no line of their own."""
        with self._lock:
            counts, self._uncounted = self._uncounted, Counter()
            _counting.discard(self)
        if counts:
            self._record_or_warn("refusals", {"count": counts.total(), "of": counts})

    def _is_worth_a_line(self, subject: str) -> bool:
        """Note a refusal, and tell whether it is one of the few that are written out."""
        with self._lock:
            if time.monotonic() > self._minute_ends:
                self._minute_ends, self._refusals_left = time.monotonic() + 60, MAX_REFUSALS
            if self._refusals_left:
                self._refusals_left -= 1
                return True
            if not self._uncounted:
                _counting.add(self)
                Alarm(_COUNT_SECONDS, self.flush)
            has_room = subject in self._uncounted or len(self._uncounted) < MAX_REFUSALS
            self._uncounted[subject if has_room else "(others)"] += 1
            return False

    def _shown(self, arguments: object) -> object:
        try:
            brief = self._brief(decode(encode(arguments), unpack=False))
        except BoundaryError:
            brief = self._brief(repr(arguments))
        text = json.dumps(brief)
        return shorten(text, MAX_ARGUMENTS) if len(text) > MAX_ARGUMENTS else brief

    def _brief(self, value: Any) -> object:
        """Return strict JSON, redacted and of bounded size, so that no call can fill the log."""
        if isinstance(value, Mapping):
            pairs = islice(value.items(), MAX_ITEMS)
            return {str(self._brief(key)): self._brief(item) for key, item in pairs}
        if isinstance(value, list | tuple | set | frozenset):
            items = [self._brief(item) for item in islice(value, MAX_ITEMS)]
            if len(value) > MAX_ITEMS:
                items.append(f"... {len(value) - MAX_ITEMS:,} more")
            return items
        if isinstance(value, bytes):
            return f"<{len(value):,} bytes>"
        if isinstance(value, int) and value.bit_length() >= 4096:
            return "<a huge integer>"
        text = self._redactor.text(str(value))
        is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        if value is None or (is_number and text == str(value)):
            return value
        return shorten(text, MAX_TEXT)

    def _record(self, event: str, fields: Mapping[str, object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line: dict[str, object] = {"version": VERSION, "time": now, "event": event}
        for name, value in fields.items():
            line[name] = value if name == "arguments" else self._brief(value)
        self._append(json.dumps(line).encode() + b"\n")

    def _record_or_warn(self, event: str, fields: Mapping[str, object]) -> None:
        """For what has already happened, and so must not be reported as failed."""
        try:
            self._record(event, fields)
        except ToolpenError as error:
            import logging

            logging.getLogger("toolpen").warning("%s A line was lost.", error)

    def _append(self, line: bytes) -> None:
        # One write to a file opened for appending, so that a log can be shared and rotated.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        try:
            with open(os.open(self.path, flags, 0o600), "wb") as stream:
                if line and self._ends_torn(os.fstat(stream.fileno())):
                    line = b"\n" + line
                stream.write(line)
        except OSError as error:
            raise ToolpenError(
                f"The audit log {self.path} cannot be written: {error.strerror}."
            ) from None

    def _ends_torn(self, status: os.stat_result) -> bool:
        """Tell whether the last line was cut short, as by a full disk or a crash."""
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            return False
        try:
            with open(self.path, "rb", buffering=0) as stream:
                stream.seek(status.st_size - 1)
                if stream.read(1) == b"\n":
                    return False
                # A line that another writer is adding just now shows by its rest.
                time.sleep(0.01)
                return not stream.read(1)
        except OSError:
            return False  # The log may be open for writing only.

    def _check_version(self) -> None:
        is_readable = os.path.isfile(self.path) and os.access(self.path, os.R_OK)
        if not is_readable or self.path.startswith("/dev/"):
            return
        with open(self.path, "rb") as stream:
            first = stream.readline(1 << 24).strip()
        if first.startswith(_LINE_START) or _LINE_START.startswith(first):
            return  # The line may be torn.
        try:
            version = json.loads(first)["version"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ToolpenError(
                f"{self.path} holds something other than an audit log. Name another file."
            ) from None
        if version != VERSION:
            raise ToolpenError(
                f"The audit log {self.path} has version {version}, and this toolpen writes "
                f"version {VERSION}. Name another file, or upgrade toolpen."
            )


@atexit.register
def _flush_all() -> None:
    for log in _counting.copy():
        log.flush()
