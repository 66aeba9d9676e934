"""A list of changes as text."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterator, Sequence

from toolpen.releases.changes import Change
from toolpen_sdk.text import printable


def render_changes(changes: Sequence[Change]) -> str:
    return "".join(f"{printable(line)}\n" for change in changes for line in _lines(change))


def how_to_accept(change: Change) -> str:
    advice = f"If it is meant, pass --accept {shlex.quote(change.name or '')}"
    if change.is_spent:
        return f"{advice}. That entry of `accept` was used up by the earlier release."
    return f"{advice}, or add that name to the pack's `accept`."


def _lines(change: Change) -> Iterator[str]:
    label = "accepted" if change.accepted else "note"
    if change.blocks:
        label = "BLOCKS"
    yield f"{label:<9}{change.sentence}".replace("\n", "\\n")
    if change.blocks:
        yield f"{'':<9}{how_to_accept(change)}".replace("\n", "\\n")
    old, new = (text.split("\n") if text else [] for text in (change.old, change.new))
    for line in list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]:
        if not line.startswith("@@"):
            yield f"{'':<9}{line[0]} {line[1:]}"
