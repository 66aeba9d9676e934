"""A pack's tool, as whoever loaded the pack sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.approvals import current_consent, require_approval
from toolpen_runtime.broker.audit import current_entry
from toolpen_runtime.broker.calls import CellTool
from toolpen_runtime.broker.stops import clock_paused
from toolpen_runtime.cell.values import BoundaryError, unpacked
from toolpen_sdk.errors import ToolResultError

if TYPE_CHECKING:
    from toolpen_runtime.packs.tool_group import ToolGroup
    from toolpen_sdk.manifest import ToolEntry


class PackTool(CellTool):
    """Calling it runs the tool in its cell. Any number of threads may do so at once."""

    group: ToolGroup

    def __init__(self, entry: ToolEntry, group: ToolGroup) -> None:
        super().__init__(entry.spec, self._run_and_unpack)
        self._entry, self.group = entry, group
        self.redactor, self.approver = group.settings.redactor, group.settings.approver

    @property
    def is_async(self) -> bool:
        return self._entry.is_async

    def warm(self, wait: bool = False) -> None:
        """Start the tool's cell. With `wait`, also import the tool, and raise if that fails."""
        if wait:
            self.group.import_tool(self._entry)
        else:
            self.group.start()

    def _run_and_unpack(self, arguments: dict[str, Any]) -> object:
        try:
            return unpacked(self.run(arguments))
        except BoundaryError as error:
            raise ToolResultError(f"`{self.name}` ran, but its result holds {error}.") from None

    def run(self, arguments: dict[str, Any]) -> object:
        log, outer = self.group.settings.log, current_entry.get()
        if log and outer and (outer[0].path, outer[1]) == (log.path, self.name):
            log = None  # An agent is writing this call to the same file.
        outer_log = outer[0] if outer else None
        if not log:
            self._seek_approval(arguments)
            return self.group.call(self._entry, arguments, outer_log)
        with log.call(self.name, arguments) as log_start:
            self._seek_approval(arguments)
            log_start()
            return self.group.call(self._entry, arguments, outer_log)

    def _seek_approval(self, arguments: dict[str, Any]) -> None:
        approved_tool, approver = current_consent.get()
        if self.spec.approval and approved_tool != self.name:
            with clock_paused():
                require_approval(approver or self.approver, self.name, arguments)
