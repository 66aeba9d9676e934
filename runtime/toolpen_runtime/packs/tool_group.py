"""The tools of a pack that share a cell, and the cells that they have one after another."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.audit import current_log
from toolpen_runtime.broker.host import abandon
from toolpen_runtime.broker.stops import Stop, current_stop
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, encode
from toolpen_runtime.packs.tool_cell import PackSettings, ToolCell
from toolpen_sdk.errors import PackError, ToolArgumentError, ToolError

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_sdk.grants import Grants
    from toolpen_sdk.manifest import ToolEntry

_LOAD_PATIENCE = 120.0


class ToolGroup:
    """The tools of a pack that have the same grants, and so share a cell."""

    def __init__(self, settings: PackSettings, grants: Grants) -> None:
        self.image, self.redactor = settings.image, settings.redactor
        self._settings, self._grants = settings, grants
        self._cells: list[ToolCell] = []
        self._closed = False
        self._lock = threading.RLock()
        self._turns = threading.Semaphore(settings.parallel_calls)
        weakref.finalize(self, abandon, self._cells).atexit = False

    def call(self, entry: ToolEntry, arguments: Mapping[str, Any]) -> object:
        name = entry.spec.name
        log, outer = self._settings.log, current_log.get()
        with (
            log.call(name, arguments)
            if log and not (outer and outer.path == log.path)
            else nullcontext()
        ):
            try:
                message = {"op": "call", "name": name, "arguments": encode(dict(arguments))}
                return self._use_cell(entry, "prepare", message)
            except BoundaryError as error:
                raise ToolArgumentError(f"`{name}` was not called: {error}.") from None
            except frames.FrameError as error:
                raise ToolArgumentError(
                    f"`{name}` was not called: its arguments make {error}."
                ) from None

    def warm(self, entry: ToolEntry, wait: bool) -> None:
        if not wait:
            if not self._closed:
                self._living_cell()
            return
        try:
            self._use_cell(entry, "import", None)
        except ToolError as error:
            raise PackError(str(error)) from None

    def close(self, wait: bool = True) -> None:
        with self._lock:
            self._closed = True
        for cell in self._cells:
            cell.kill("its pack was closed")
        for cell in self._cells if wait else ():
            cell.close()

    def _use_cell(self, entry: ToolEntry, first: str, call: Message | None) -> object:
        name, outer = entry.spec.name, current_stop.get()
        while not self._turns.acquire(timeout=0.1):
            if outer and outer.reason:
                raise ToolError(f"The tool `{name}` was cancelled.")
        cell = None
        try:
            with self._lock:
                cell = self._living_cell()
                cell.users += 1
            if name not in cell.prepared:
                # Importing a tool and setting it up are not held to the time limit of one call.
                with Stop(max(_LOAD_PATIENCE, entry.spec.timeout or 0), outer) as stop:
                    cell.wait_until_ready(stop)
                    cell.check_mounts_are_open()
                    cell.ask({"op": first, "name": name, "entry": entry.to_json()}, stop)
            if call is None:
                return None
            cell.prepared.add(name)
            with Stop(entry.spec.timeout or self._settings.timeout, outer) as stop:
                return cell.ask(call, stop)
        finally:
            self._turns.release()
            if cell:
                self._release(cell)

    def _living_cell(self) -> ToolCell:
        with self._lock:
            if self._closed:
                raise PackError(
                    "The pack is closed. Call its tools inside the `with load_pack(...)` block."
                )
            if not self._cells or self._cells[-1].is_spent or self._cells[-1].retired:
                cell = ToolCell(self._settings, self._grants)
                self._cells[:] = [*(old for old in self._cells if not old.is_gone), cell]
                cell.start()
            return self._cells[-1]

    def _release(self, cell: ToolCell) -> None:
        with self._lock:
            cell.users -= 1
            if cell.retired and not cell.users:
                cell.kill("it was retired")
