"""Turning what a tool cell says into text that may be shown: redacted, at the author's paths."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

from toolpen_sdk.errors import ToolArgumentError, ToolError, ToolpenError, ToolResultError
from toolpen_sdk.text import shorten

if TYPE_CHECKING:
    from pathlib import Path

    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.packs.settings import PackSettings
    from toolpen_sdk.access.grants import Grants

MAX_ERROR = 10_000
MAX_TRACEBACK = 50_000

_ERRORS: dict[str, type[ToolpenError]] = {"arguments": ToolArgumentError, "result": ToolResultError}


def line_end_warning(name: str, value: str) -> str | None:
    """Name a one-line secret that has kept the line end of the file that it was read from."""
    line = value.rstrip("\r\n")
    if line == value or "\n" in line or line.startswith("{"):
        return None
    return f"The secret {name} ends in a line break, which no header can hold. Remove it."


class Wording:
    def __init__(self, settings: PackSettings, grants: Grants) -> None:
        self.pack_folder = ""
        """Where the cell has the pack's code. It is set when the cell starts."""
        self._settings, self._grants = settings, grants

    def shown(self, text: str, *, for_author: bool = True) -> str:
        """Redact a text. The model is given paths within the pack, and never the host's."""
        text = self._settings.redactor.message(text)
        if not self.pack_folder:
            return text
        root = self._source_root if for_author else None
        folder = f"{root}/" if root else ""
        return re.sub(f"{re.escape(self.pack_folder)}/", lambda _: folder, text)

    def error(self, reply: Message, notes: list[str]) -> ToolpenError:
        """Return the error for a reply that reports one, with `notes` on lines of their own."""
        message = str(reply["error"])
        secrets = self._settings.provisions.secrets
        warnings = [line_end_warning(name, secrets[name]) for name in self._grants.secrets]
        untold = [note for note in (*notes, *warnings) if note and note not in message]
        lines = [
            shorten(self.shown(text, for_author=False), MAX_ERROR) for text in (message, *untold)
        ]
        error = _ERRORS.get(str(reply.get("kind")), ToolError)("\n".join(lines))
        if isinstance(error, ToolError) and reply.get("traceback"):
            error.traceback = self.shown(str(reply["traceback"]))[-MAX_TRACEBACK:]
            error.add_note(f"\nIn the tool:\n{error.traceback}".rstrip())
        return error

    @cached_property
    def _source_root(self) -> Path | None:
        from toolpen_sdk.packs.pack_config import read_pack

        try:
            debugging = self._settings.debugging
            return read_pack(debugging.folder).source_root if debugging else None
        except ToolpenError:
            return None  # The folder has changed since it was loaded.
