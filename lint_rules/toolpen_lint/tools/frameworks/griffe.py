"""How griffe reads a Google docstring, as FastMCP, OpenAI Agents and pydantic-ai have it do."""

from __future__ import annotations

import re

from toolpen_lint.tools.frameworks.dialect import Reading

_PLAIN = r"(?:args|arguments|params|parameters):"
PLAIN_HEADING = re.compile(rf"{_PLAIN}(?:\s+\S.*)?", re.IGNORECASE)
ANY_HEADING = re.compile(rf"(?:keyword |other )?{_PLAIN}(?:\s+\S.*)?", re.IGNORECASE)
_OTHER_STYLE = re.compile(r"^(?::param\s|Parameters\s*\n\s*---)", re.MULTILINE)


def read_as_griffe(
    docstring: str,
    heading: re.Pattern[str],
    last: re.Pattern[str] | None,
    *,
    needs_blank_line: bool = True,
) -> Reading | None:
    """Read the entries under `heading`.

    With `last`, the description ends at them, or at a section of that title. A section that griffe
    does not recognise stays in the description, so nothing of it is lost.
    """
    if _OTHER_STYLE.search(docstring):
        return None  # NumPy and Sphinx entries are read as they are written.
    lines = [line.rstrip() for line in docstring.split("\n")]
    arguments: dict[str, str] = {}
    shown, has_ended = [], False
    index = 0
    while index < len(lines):
        line, has_body = lines[index], "".join(lines[index + 1 : index + 2]).startswith(" ")
        stands_apart = index == 0 or not lines[index - 1]
        if has_body and (stands_apart or not needs_blank_line) and ANY_HEADING.fullmatch(line):
            entries, index = _entries(lines, index + 1)
            if heading.fullmatch(line):
                arguments |= entries
            has_ended = last is not None
            continue
        has_ended = has_ended or bool(has_body and stands_apart and last and last.fullmatch(line))
        if not has_ended:
            shown.append(line)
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
