"""A pack's tool as its loader sees it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from toolpen_sdk.tool import SpecTool

if TYPE_CHECKING:
    from toolpen_runtime.packs.tool_group import ToolGroup
    from toolpen_sdk.manifest import ToolEntry


class PackTool(SpecTool):
    """Calling it runs the tool in its cell. Any number of threads may do so at once."""

    def __init__(self, entry: ToolEntry, group: ToolGroup) -> None:
        super().__init__(entry.spec, partial(group.call, entry))
        self._entry, self.group = entry, group

    def warm(self, wait: bool = False) -> None:
        """Start the tool's cell. With `wait`, also import the tool there, and raise if that fails."""
        self.group.warm(self._entry, wait)
