"""Rewriting the parameter entries of a docstring. These work on the literal's source, so its escapes stay."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolpen_sdk.docstrings import Docstring, Entry, Section

PLACEHOLDER = "TODO describe this argument."
_LATER_SECTION = re.compile(
    r"(?:Returns?|Yields?|Raises|Examples?)(?::|$)|:(?:returns?|rtype|raises)\b"
)
_GOOGLE_TYPE = re.compile(r"[^(:]*\((.*?)\)\s*(?::|--?\s)")


class DocstringText:
    """The lines of a docstring, less the white space before its closing quotes. `margin` is the docstring's indent."""

    def __init__(self, text: str, margin: str) -> None:
        self.lines = text.rstrip().split("\n")
        self._tail, self._margin = text[len(text.rstrip()) :], margin
        self._was_one_line = "\n" not in text
        self._step = "\t" if "\t" in margin else "    "

    def __str__(self) -> str:
        needs_own_line = (self._was_one_line and len(self.lines) > 1) or self.lines[-1].endswith(
            ("'", '"', "\\")
        )
        return "\n".join(self.lines) + (
            f"\n{self._margin}" if needs_own_line and not self._tail else self._tail
        )

    def _read(self) -> Docstring:
        from toolpen_sdk.docstrings import read_docstring

        return read_docstring("\n".join(self.lines))

    def _indent(self, index: int) -> str:
        line = self.lines[index]
        return line[: len(line) - len(line.lstrip())] if index else self._margin

    def rename(self, names: Mapping[str, str]) -> None:
        for section in self._read().sections:
            starts = [entry.lines.start for entry in section.entries if entry.name in names]
            for index in (
                starts if section.entries else section.lines[:1]
            ):  # `:type name:` has no entry.
                # The first such word on the line is the name, but for the field's own, as in `:param param:`.
                words = rf"(?<![\w:])(?:{'|'.join(map(re.escape, names))})\b"
                self.lines[index] = re.sub(
                    words, lambda word: names[word[0]], self.lines[index], count=1
                )

    def remove(self, names: Collection[str]) -> None:
        dropped: set[int] = set()
        for section in self._read().sections:
            kept = {
                index
                for entry in section.entries
                if entry.name not in names
                for index in entry.lines
            }
            gone = {
                index for entry in section.entries if entry.name in names for index in entry.lines
            } - kept
            if section.style == "sphinx":
                is_type = any(
                    self.lines[section.lines.start].lstrip().startswith(f":type {name}:")
                    for name in names
                )
                dropped |= set(section.lines) if gone or is_type else set()
            elif gone and not kept and not self._strays(section):
                dropped |= {*section.lines, *self._blank_above(section.lines.start)}
            elif section.lines.start not in gone:
                dropped |= gone
        self.lines = [
            line if index not in dropped else ""
            for index, line in enumerate(self.lines)
            if index not in dropped or not index
        ]
        while len(self.lines) > 1 and not self.lines[-1].strip():
            self.lines.pop()

    def add(self, name: str, order: Sequence[str]) -> None:
        """Add a placeholder entry, after that of the nearest parameter before it."""
        written = self._read()
        if any(entry.name == name for entry in written.parameters):
            return
        if not (
            sections := [
                section
                for section in written.sections
                if section.entries or section.style != "sphinx"
            ]
        ):
            self._add_section(name, written)
            return
        placed = [(entry, section) for section in sections for entry in section.entries]
        earlier = [
            (entry, section)
            for entry, section in placed
            if entry.name in order[: order.index(name)]
        ]
        entry, section = earlier[-1] if earlier else placed[0] if placed else (None, sections[0])
        if entry is None or (
            entry.lines.start == section.lines.start and section.style == "google"
        ):
            at = (
                section.lines.stop
                if entry or self._strays(section)
                else section.lines.start + _heading_length(section)
            )
            self.lines[at : section.lines.stop] = []  # Such as "None".
            indent = self._indent(section.lines.start) + (
                self._step if section.style == "google" else ""
            )
            if entry is None and section.style == "google":
                self.lines[section.lines.start] = re.sub(
                    r":.*", ":", self.lines[section.lines.start]
                )
        else:
            at, indent = (
                entry.lines.stop if earlier else max(entry.lines.start, 1),
                self._indent(entry.lines.start),
            )
            at += (
                earlier != []
                and at < len(self.lines)
                and self.lines[at].lstrip().startswith(":type ")
            )
        self.lines[at:at] = self._placeholder(name, section.style, indent)

    def _add_section(self, name: str, written: Docstring) -> None:
        at = next(
            (i for i, line in enumerate(written.lines) if i and _LATER_SECTION.match(line)),
            len(self.lines),
        )
        later = "\n".join(written.lines[at : at + 2])
        style = "sphinx" if later.startswith(":") else "numpy" if "\n---" in later else "google"
        heading = {"sphinx": [], "numpy": ["Parameters", "----------"], "google": ["Args:"]}[style]
        entry = self._placeholder(
            name, style, self._margin + (self._step if style == "google" else "")
        )
        self._insert(
            at, [*(self._margin + line for line in heading), *entry], stands_apart=style != "sphinx"
        )

    def _placeholder(self, name: str, style: str, indent: str) -> list[str]:
        if style == "numpy":
            return [f"{indent}{name}", f"{indent}{self._step}{PLACEHOLDER}"]
        return [
            f"{indent}:param {name}: {PLACEHOLDER}"
            if style == "sphinx"
            else f"{indent}{name}: {PLACEHOLDER}"
        ]

    def _insert(self, at: int, block: list[str], *, stands_apart: bool = True) -> None:
        above = [""] if at and self.lines[at - 1].strip() else []
        below = [""] if stands_apart and at < len(self.lines) and self.lines[at].strip() else []
        self.lines[at:at] = [*above, *block, *below]

    def relay(self, *, below_other_text: bool) -> None:
        """Write all entries as one plain `Args:` block: in their place, or below the text that follows them."""
        written = self._read()
        if (
            not written.parameters
            or any(map(self._strays, written.sections))
            or not written.sections[0].lines.start
        ):
            return
        margin = (
            self._indent(written.sections[0].lines.start)
            if written.style != "google"
            else self._margin
        )
        block = [f"{margin}Args:"]
        for section in written.sections:
            for entry in section.entries:
                first, *rest = _entry_lines(entry, section, written)
                block += [
                    margin + self._step + first,
                    *(margin + self._step * 2 + line for line in rest),
                ]
        at = written.sections[0].lines.start
        for section in reversed(written.sections):
            start, stop = section.lines.start, section.lines.stop
            del self.lines[min([start, *self._blank_above(start)]) if start > at else start : stop]
        if below_other_text:
            del self.lines[at : at + (at < len(self.lines) and not self.lines[at].strip())]
            later = (
                i
                for i in range(at, len(self.lines))
                if self.lines[i].strip().startswith(("Returns:", "Raises:"))
            )
            at = next(later, len(self.lines))
        self._insert(at, block)

    def _blank_above(self, index: int) -> list[int]:
        return [index - 1] if index > 1 and not self.lines[index - 1].strip() else []

    def _strays(self, section: Section) -> bool:
        """Whether a section holds words that belong to no entry, which a rewrite would lose."""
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
    if section.style == "google" and (match := _GOOGLE_TYPE.match(head)):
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
