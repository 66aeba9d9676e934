"""How griffe reads a Google docstring. FastMCP, OpenAI Agents and pydantic-ai all leave that to it."""

from __future__ import annotations

import re

from toolpen_lint.frameworks.dialect import Reading

_PLAIN = r"(?:args|arguments|params|parameters):"
PLAIN_HEADING = re.compile(rf"{_PLAIN}(?:\s+\S.*)?", re.IGNORECASE)
ANY_HEADING = re.compile(rf"(?:keyword |other )?{_PLAIN}(?:\s+\S.*)?", re.IGNORECASE)
_OTHER_STYLE = re.compile(r"^(?::param\s|Parameters\s*\n\s*---)", re.MULTILINE)


def read_as_griffe(
    docstring: str, heading: re.Pattern[str], *, needs_blank_line: bool = True, shows_later_text: bool = False
) -> Reading | None:
    """A section that griffe does not take for one stays in the description, so nothing of it is lost."""
    if _OTHER_STYLE.search(docstring):
        return None  # NumPy and Sphinx entries are read as they are written.
    lines = [line.rstrip() for line in docstring.split("\n")]
    arguments: dict[str, str] = {}
    shown = []
    index = 0
    while index < len(lines):
        stands_apart = not needs_blank_line or index == 0 or not lines[index - 1]
        if stands_apart and ANY_HEADING.fullmatch(lines[index]) and "".join(lines[index + 1 : index + 2])[:1] == " ":
            is_read = heading.fullmatch(lines[index])
            entries, index = _entries(lines, index + 1)
            arguments |= entries if is_read else {}
        else:
            shown += [lines[index]] if shows_later_text or not arguments else []
            index += 1
    return Reading(arguments, "\n".join(shown))


def _entries(lines: list[str], index: int) -> tuple[dict[str, str], int]:
    margin = lines[index][: len(lines[index]) - len(lines[index].lstrip())]
    items: list[list[str]] = []
    while index < len(lines) and (not lines[index] or lines[index].startswith(margin)):
        if lines[index][len(margin) :][:1].strip():
            items.append([])
        items[-1].append(lines[index].strip())
        index += 1
    entries = {}
    for first, *rest in items:
        head, colon, text = first.partition(":")
        if colon:
            name = head.partition("(")[0] if head.rstrip().endswith(")") else head
            entries[name.strip().lstrip("*")] = " ".join([text, *rest]).strip()
    return entries, index
