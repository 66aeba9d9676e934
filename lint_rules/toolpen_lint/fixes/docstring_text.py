"""Rewriting a docstring's entries. This works on the literal's source, so its escapes stay."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping

from toolpen_sdk.signature.docstrings import Docstring, Entry, Section, read_docstring

_LATER_SECTIONS = ("Returns:", "Raises:")
_GOOGLE_TYPE = re.compile(r"[^(:]*\((.*?)\)\s*(?::|--?\s)")


class DocstringText:
    """A docstring's lines, less the space before its closing quotes. `margin` is its indent."""

    def __init__(self, text: str, margin: str) -> None:
        self.lines = text.rstrip().split("\n")
        self._tail, self._margin = text[len(text.rstrip()) :], margin
        self._was_one_line = "\n" not in text
        self._step = "\t" if "\t" in margin else "    "

    def __str__(self) -> str:
        has_grown = self._was_one_line and len(self.lines) > 1
        touches_quotes = self.lines[-1].endswith(("'", '"', "\\"))
        needs_own_line = (has_grown or touches_quotes) and not self._tail
        return "\n".join(self.lines) + (f"\n{self._margin}" if needs_own_line else self._tail)

    def _read(self) -> Docstring:
        return read_docstring("\n".join(self.lines))

    def _indent(self, index: int) -> str:
        line = self.lines[index]
        return line[: len(line) - len(line.lstrip())] if index else self._margin

    def rename(self, names: Mapping[str, str]) -> None:
        # The first such word on a line is the name, but for the field's own, as in `:param param:`.
        words = re.compile(rf"(?<![\w:])(?:{'|'.join(map(re.escape, names))})\b")
        for section in self._read().sections:
            starts = [entry.lines.start for entry in section.entries if entry.name in names]
            if not section.entries:  # As in `:type name:`.
                starts = [section.lines.start]
            for index in starts:
                self.lines[index] = words.sub(lambda word: names[word[0]], self.lines[index], 1)

    def remove(self, names: Collection[str]) -> None:
        dropped: set[int] = set()
        for section in self._read().sections:
            kept = {i for entry in section.entries if entry.name not in names for i in entry.lines}
            gone = {i for entry in section.entries for i in entry.lines} - kept
            if section.style == "sphinx":
                types = tuple(f":type {name}:" for name in names)
                if gone or self.lines[section.lines.start].lstrip().startswith(types):
                    dropped.update(section.lines)
            elif gone and not kept and not self._has_strays(section):
                dropped |= {*section.lines, *self._blank_above(section.lines.start)}
            elif section.lines.start not in gone:
                dropped |= gone
        opening = [""] if 0 in dropped else []  # That line holds the quotes.
        self.lines = opening + [line for i, line in enumerate(self.lines) if i not in dropped]
        while len(self.lines) > 1 and not self.lines[-1].strip():
            self.lines.pop()

    def relay(self, *, below_other_text: bool) -> None:
        """Write all entries as one plain `Args:` block: in place, or below the text after them."""
        written = self._read()
        if not written.parameters or any(map(self._has_strays, written.sections)):
            return
        at = written.sections[0].lines.start
        if not at:
            return
        margin = self._margin if written.style == "google" else self._indent(at)
        block = [f"{margin}Args:"]
        for section in written.sections:
            for entry in section.entries:
                first, *rest = _entry_lines(entry, section, written)
                block.append(margin + self._step + first)
                block += [margin + self._step * 2 + line for line in rest]
        for section in reversed(written.sections):
            start = section.lines.start
            if start > at:
                start = min([start, *self._blank_above(start)])
            del self.lines[start : section.lines.stop]
        if below_other_text:
            if at < len(self.lines) and not self.lines[at].strip():
                del self.lines[at]
            while at < len(self.lines) and not self.lines[at].strip().startswith(_LATER_SECTIONS):
                at += 1
        above = [""] if self.lines[at - 1].strip() else []
        below = [""] if at < len(self.lines) and self.lines[at].strip() else []
        self.lines[at:at] = [*above, *block, *below]

    def _blank_above(self, index: int) -> list[int]:
        return [index - 1] if index > 1 and not self.lines[index - 1].strip() else []

    def _has_strays(self, section: Section) -> bool:
        """Tell whether a section holds words outside its entries, which a rewrite would lose."""
        taken = {index for entry in section.entries for index in entry.lines}
        body = section.lines[_heading_length(section) :] if section.style != "sphinx" else ()
        return any(
            self.lines[index].strip(" \t.()").lower() not in ("", "none")
            for index in body
            if index not in taken
        )


def _heading_length(section: Section) -> int:
    return 2 if section.style == "numpy" else 1


def _entry_lines(entry: Entry, section: Section, written: Docstring) -> list[str]:
    head = written.lines[entry.lines.start].strip()
    type_name = entry.type_name
    match = _GOOGLE_TYPE.match(head)
    if section.style == "google" and match:
        type_name = match[1]
    elif section.style == "numpy" and type_name:
        type_name = head.partition(":")[2].strip()
    bracketed = f" ({type_name.replace('(', '[').replace(')', ']')})" if type_name else ""
    lines = [f"{entry.name}{bracketed}:"]
    for index, line in enumerate(filter(str.strip, entry.description.split("\n"))):
        # A continuation that starts like an entry is taken for one by smolagents.
        if index == 0 or re.match(r"\s*\w+\s*(?:\([^)]*\))?:", line):
            lines[-1] += f" {line.strip()}"
        else:
            lines.append(line)
    if entry.choices:
        lines[-1] += f" (choices: {json.dumps(list(entry.choices), ensure_ascii=False)})"
    return lines
