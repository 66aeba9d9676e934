"""Comparing what a docstring says with what a framework takes from it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from toolpen_lint.tools.frameworks.dialect import Reading
from toolpen_sdk.signature.docstrings import Docstring, Entry

# Sections that frameworks leave out by design, and that are written for people.
_FOR_PEOPLE = re.compile(
    r"(?:returns?|yields?|raises?|exceptions?|examples?(?: \w+)?|usage|see also|references"
    r"|attributes|todo)\b[^:]{0,20}:|>>>|```|:\w+[^:]*:",
    re.IGNORECASE,
)


class Loss(NamedTuple):
    kind: str
    """An entry is "unread" if none of it reaches the model, and "cut" if only its start does.
    Other text is "dropped" if it is left out, and "glued" if it is taken for part of an entry."""
    line: int
    name: str = ""


def squeezed(text: str) -> str:
    return " ".join(text.split())


def losses(written: Docstring, reading: Reading, names: Collection[str]) -> list[Loss]:
    """Return what the model will not be told of the parameters `names`, or of the tool."""
    shown = squeezed(reading.shown)
    entries = [entry for entry in written.parameters if entry.name in names and entry.description]
    found = list(filter(None, (_entry_loss(written, entry, reading, shown) for entry in entries)))
    if any(loss.kind == "unread" for loss in found):
        return found
    taken = {name: squeezed(text) for name, text in reading.arguments.items() if name in names}
    for index in _paragraphs(written):
        text = squeezed(written.lines[index])
        own = {entry.name for entry in entries if text in squeezed(entry.description)}
        holders = [name for name in taken if text in taken[name] and name not in own]
        if holders:
            return [*found, Loss("glued", index, holders[0])]
        if text not in shown and not _FOR_PEOPLE.match(text):
            return [*found, Loss("dropped", index)]
    return found


def _entry_loss(written: Docstring, entry: Entry, reading: Reading, shown: str) -> Loss | None:
    meant, taken = squeezed(entry.description), reading.arguments.get(entry.name)
    if taken is None:
        return None if meant in shown else Loss("unread", entry.lines.start, entry.name)
    taken = squeezed(taken)
    if meant in taken:
        return None
    missing = (index for index in entry.lines[1:] if squeezed(written.lines[index]) not in taken)
    first_line = squeezed(entry.description.partition("\n")[0])
    line = next(missing, entry.lines.start) if first_line in taken else entry.lines.start
    return Loss("cut", line, entry.name)


def _paragraphs(written: Docstring) -> Iterator[int]:
    """Yield the first line of each paragraph or section, less the summary and the entries."""
    if written.style not in ("google", None):
        return
    inside = {index for section in written.sections for index in section.lines}
    heading = written.lines[written.sections[0].lines.start] if written.sections else ""
    margin = len(heading) - len(heading.lstrip())
    is_for_people = False
    for index in range(2, len(written.lines)):
        line = written.lines[index].lstrip()
        is_for_people = is_for_people and index not in inside
        if index in inside or not written.lines[index][: margin + 1].strip():
            continue
        is_heading = bool(re.match(r"\w[\w ]{0,30}:", line))
        starts_paragraph = index - 1 in inside or not written.lines[index - 1]
        if is_heading or (starts_paragraph and not is_for_people):
            yield index
        if is_heading or line.startswith((">>>", "```")):
            is_for_people = bool(_FOR_PEOPLE.match(line))
