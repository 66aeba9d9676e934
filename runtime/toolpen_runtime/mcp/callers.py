"""Each caller has cells of its own: started on demand, capped in number, and closed when idle."""

from __future__ import annotations

import copy
import os
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.flows.guard import FlowGuard
from toolpen_runtime.packs.loading import Pack
from toolpen_sdk.errors import ToolError

MAX_CALLERS = 16
IDLE_SECONDS = 1800.0
MAX_CALLS_PER_CALLER = 256


@dataclass
class Caller:
    pack: Pack
    broker: Broker
    """Its flow facts are for the calls that belong to no MCP session."""
    calls: int = 0
    last_call: float = field(default_factory=time.monotonic)

    def broker_for(self, session_flows: FlowGuard | None) -> Broker:
        broker = copy.copy(self.broker)
        broker.flows = session_flows or broker.flows
        return broker

    def close(self) -> None:
        self.pack.close()
        self.broker.flush_log()


class Callers:
    """Owns a pack and its clones. With `idle_seconds=None`, cells last until `close`."""

    def __init__(
        self,
        pack: Pack,
        *,
        audit_log: str | os.PathLike[str] | None = None,
        check_flows: bool = True,
        max_callers: int = MAX_CALLERS,
        idle_seconds: float | None = IDLE_SECONDS,
    ) -> None:
        self.pack, self._audit_log, self.check_flows = pack, audit_log, check_flows
        self._max_callers, self._idle_seconds = max_callers, idle_seconds
        self._unused = [pack]  # Its cells are warm, so the first caller gets it.
        self._active: dict[Hashable, Caller] = {}
        Broker(pack.tools, audit_log=audit_log)  # An unwritable log should fail now.
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._reaper = threading.Thread(target=self._reap, name="toolpen-callers", daemon=True)
        self._reaper.start()

    def __enter__(self) -> Callers:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def calling(self, identity: Hashable) -> Iterator[Caller]:
        """Keep a caller's cells open during a call, or raise ToolError if there is no room."""
        with self._lock:
            caller = self._active.get(identity) or self._admit(identity)
            if caller.calls >= MAX_CALLS_PER_CALLER:
                raise ToolError(f"You have {caller.calls} calls under way, which is the limit.")
            caller.calls += 1
        try:
            yield caller
        finally:
            with self._lock:
                caller.calls -= 1
                caller.last_call = time.monotonic()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            callers, self._active = self._active.values(), {}
        # Side by side, since each pack may use up its whole deadline.
        closing = [threading.Thread(target=caller.close) for caller in callers]
        for thread in closing:
            thread.start()
        for thread in (*closing, self._reaper):
            thread.join()

    def _admit(self, identity: Hashable) -> Caller:
        if self._closed.is_set():
            raise ToolError("The server is shutting down.")
        # Making room by closing another's cells would wipe that caller's state.
        if len(self._active) >= self._max_callers:
            raise ToolError(
                f"The server is at its limit of {self._max_callers} callers. Try later, or ask its "
                "operator to raise --max-callers."
            )
        pack = self._unused.pop() if self._unused else self.pack.clone()
        broker = Broker(pack.tools, audit_log=self._audit_log, flows=FlowGuard(self.check_flows))
        caller = self._active[identity] = Caller(pack, broker)
        return caller

    def _reap(self) -> None:
        while self._idle_seconds and not self._closed.wait(self._idle_seconds / 10):
            with self._lock:
                limit = time.monotonic() - self._idle_seconds
                idle = [
                    self._active.pop(identity)
                    for identity, caller in list(self._active.items())
                    if not caller.calls and caller.last_call < limit
                ]
            for caller in idle:
                caller.close()
