"""The tools of a pack that share a cell: whose turn it is, and when the cell is replaced."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.audit import CallRefused
from toolpen_runtime.broker.host import abandon
from toolpen_runtime.broker.stops import Stop, current_stop
from toolpen_runtime.broker.turns import Turns
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, encode
from toolpen_runtime.packs.tool_cell import Request, ToolCell
from toolpen_sdk.errors import PackError, ToolArgumentError, ToolError
from toolpen_sdk.progress import waiting

if TYPE_CHECKING:
    from toolpen_runtime.broker.audit import AuditLog
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.packs.settings import PackSettings
    from toolpen_sdk.access.grants import Grants
    from toolpen_sdk.manifest import ToolEntry

_LOAD_SECONDS = 120.0
"""For importing a tool and setting it up, which the limit of one call is too short for."""


class ToolGroup:
    """Tools that have the same hosts, secrets, variables and folders, and so share a cell.

    An import or a sync call has the cell's main thread to itself. Async calls share that thread.
    The sync calls of a `parallel` tool each have a thread of their own.
    """

    def __init__(self, settings: PackSettings, grants: Grants) -> None:
        self.settings, self.image = settings, settings.image
        self._grants = grants
        self._cells: list[ToolCell] = []  # At most one. The finalizer needs something to hold.
        self._is_closed = False
        self._lock = threading.RLock()
        self._main_thread = Turns(settings.parallel_calls, settings.max_wait)
        self._other_threads = Turns(settings.parallel_calls, settings.max_wait)
        weakref.finalize(self, abandon, self._cells).atexit = False

    def call(self, entry: ToolEntry, arguments: Mapping[str, Any], log: AuditLog | None) -> object:
        """Return the result of a call. Its connections go to `log` as well as to the pack's."""
        name = entry.spec.name
        overlaps = entry.is_async or entry.spec.parallel
        try:
            message = {"op": "call", "arguments": encode(dict(arguments)), "overlaps": overlaps}
            return self._in_turn(entry, message, log)
        except BoundaryError as error:
            raise ToolArgumentError(f"`{name}` was not called: {error}.") from None
        except frames.FrameError as error:
            problem = f"`{name}` was not called: its arguments make {error}."
            raise ToolArgumentError(problem) from None

    def start(self) -> None:
        with self._lock:
            if not self._is_closed and all(cell.is_gone and cell.is_spent for cell in self._cells):
                self._cells[:] = [ToolCell(self.settings, self._grants)]
                self._cells[0].start()

    def import_tool(self, entry: ToolEntry) -> None:
        try:
            self._in_turn(entry, None, None)
        except ToolError as error:
            raise PackError(str(error)) from error

    def stop_calls(self) -> list[ToolCell]:
        """Refuse all further calls, and return the cells that are left to close."""
        with self._lock:
            self._is_closed = True
            return list(self._cells)

    def _in_turn(self, entry: ToolEntry, call: Message | None, log: AuditLog | None) -> object:
        """Make a call, preparing its tool first if need be. With no call, only import the tool."""
        name, outer = entry.spec.name, current_stop.get()
        alone = self._main_thread, self._main_thread.slots
        wanted = alone
        if entry.is_async:
            wanted = self._main_thread, 1
        elif entry.spec.parallel:
            wanted = self._other_threads, 1

        while True:
            is_prepared = self._cells and name in self._cells[0].prepared
            turns, slots = turn = wanted if is_prepared and call else alone
            turns.take(slots, name, outer)
            cell = None
            try:
                cell = self._enter_cell(name, outer)
                if name not in cell.prepared and turn == alone:
                    self._prepare(cell, entry, "prepare" if call else "import", outer, log)
                if call is None:
                    return None
                if name in cell.prepared and turn == wanted:
                    _refuse_if_cancelled(name, outer)
                    timeout = entry.spec.timeout or self.settings.timeout
                    return cell.ask(Request(entry, timeout, outer, log), call)
            finally:
                turns.give_back(slots)
                if cell:
                    cell.leave()

    def _prepare(
        self, cell: ToolCell, entry: ToolEntry, op: str, outer: Stop | None, log: AuditLog | None
    ) -> None:
        cell.wait_until_ready(outer)
        self._refuse_if_closed()
        _refuse_if_cancelled(entry.spec.name, outer)
        cell.check_mounts_are_open()
        limit = max(_LOAD_SECONDS, entry.spec.timeout or 0)
        with waiting(f"Loading the tool {entry.spec.name}"):
            cell.ask(Request(entry, limit, outer, log), {"op": op, "entry": entry.to_json()})
        if op == "prepare":
            cell.prepared.add(entry.spec.name)

    def _enter_cell(self, name: str, stop: Stop | None) -> ToolCell:
        """Return the cell. A new one waits for the last to go, which may hold locks or files."""
        cell = self._cells[0] if self._cells else None
        if cell and not self._is_closed and cell.enter():
            return cell
        while True:
            with self._lock:
                self._refuse_if_closed()
                self.start()
                cell = self._cells[0]
                if cell.enter():
                    return cell
            cell.wait_until_gone(stop, self.settings.max_wait)
            _refuse_if_cancelled(name, stop)
            if not cell.is_gone:
                raise CallRefused(
                    f"`{name}` was not called: its process must be restarted, and other calls "
                    f"kept it busy for {self.settings.max_wait:g} s. Try again later."
                )

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise PackError(
                "The pack is closed. Call its tools inside the `with load_pack(...)` block."
            )


def _refuse_if_cancelled(name: str, stop: Stop | None) -> None:
    if stop and stop.reason:
        raise CallRefused(f"`{name}` was not called: it was cancelled.")
