"""Reading Google, NumPy and Sphinx docstrings, for `@tool` and the linter alike.

docstring-parser reads each entry. The layout is found here, since that library gives no positions,
drops the sections that it does not know, and refuses a whole docstring for one odd line.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docstring_parser.google import GoogleParser

_PARAMETER_TITLES = r"(?:(?:keyword|other|optional)\s)?(?:args|arguments|parameters|params)|kwargs"
_OTHER_TITLES = (
    r"returns?|yields?|raises?|exceptions?|warns|warnings?|notes?|examples?|usage|attributes"
    r"|see also|references|todo"
)
_HEADING = re.compile(
    rf"(?:#+\s|\*\*)?(?:(?P<parameters>{_PARAMETER_TITLES})|(?P<other>{_OTHER_TITLES}))"
    r"(?:\*\*)?(?:\s?(?P<colon>:)(?:\*\*)?\s*(?P<rest>.*))?",
    re.IGNORECASE,
)
_UNDERLINE = re.compile(r"-{3,}|={3,}")
_NAME = r"(?:\\?\*){0,2}[^\W\d]\w*"
_GOOGLE_ENTRY = re.compile(
    rf"(?:[-*•]\s+)?(?:`+|\*\*(?=\w+\*\*))?(?P<names>{_NAME}(?:,\s?{_NAME})*)(?:`+|\*\*)?\s*"
    r"(?:\((?P<type>.{0,400}?)\)\s*)?(?::(?!//)|(?<=\s)-{1,2}(?=\s))\s*(?P<text>.*)"
)
_NUMPY_ENTRY = re.compile(rf"(?P<names>{_NAME}(?:,\s?{_NAME})*)\s*(?::\s*(?P<type>.*))?")
_SPHINX_FIELD = re.compile(r":(?P<kind>\w+)(?P<head>\s[^:]*)?:(?!`)\s*(?P<text>.*)")
_SPHINX_PARAMETER = ("param", "parameter", "arg", "argument", "key", "keyword")
_NO_PARAMETERS = re.compile(r"\(?(none|n/a|no (arguments|parameters))\)?\.?|", re.IGNORECASE)
_CHOICES = re.compile(r"\(choices:\s*(\[.*\])\s*\)\.?$", re.IGNORECASE | re.DOTALL)
_VALUE = r"""(?P<value>"[^"]*"|'[^']*'|`+[^`]*`+|\[[^\]]*\]|[^\s,;()]+)"""
_DEFAULT = re.compile(
    rf"\bdefault(?:s\s+to\s|\s+(?:value\s+)?is\s|s?\s*[:=])\s*{_VALUE}", re.IGNORECASE
)
_TYPE_DEFAULT = re.compile(rf",\s*defaults?(?:\s+to|\s+is)?[\s:=]+{_VALUE}", re.IGNORECASE)
_MORE_THAN_A_TYPE = re.compile(r"""\w\s+\w|\b\d|["']""")


@dataclass(frozen=True)
class Entry:
    """One documented parameter. `lines` are indexes into the docstring's lines, from 0."""

    name: str  # Without stars.
    type_name: str | None
    description: str
    lines: range
    default: str | None = None  # As written, quotes included.
    choices: tuple[object, ...] | None = None

    @property
    def remark(self) -> str:
        """The documented type, if it says more than an annotation, as `int, in metres` does."""
        written = self.type_name or ""
        return written if _MORE_THAN_A_TYPE.search(_outside_brackets(written)) else ""


@dataclass(frozen=True)
class Section:
    """A block of parameter entries. A Sphinx field is a section of its own, with no heading."""

    heading: str  # The first line as written, such as "Args:".
    style: str  # "google", "numpy" or "sphinx".
    lines: range  # From the heading to the last line that is not blank.
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Problem:
    line: int
    message: str


@dataclass(frozen=True)
class Docstring:
    lines: tuple[str, ...]  # Less the common margin; as many as the text has.
    sections: tuple[Section, ...]
    problems: tuple[Problem, ...]

    @property
    def style(self) -> str | None:
        return self.sections[0].style if self.sections else None

    @property
    def parameters(self) -> tuple[Entry, ...]:
        return tuple(entry for section in self.sections for entry in section.entries)

    @property
    def summary(self) -> str:
        """The first paragraph, or nothing when the docstring begins with a section."""
        paragraph: list[str] = []
        stop = self.sections[0].lines.start if self.sections else None
        for index, line in enumerate(self.lines[:stop]):
            starts_section = _is_heading(self.lines, index) or _SPHINX_FIELD.match(line)
            if starts_section or (paragraph and not line):
                break
            if line:
                paragraph.append(line)
        return "\n".join(paragraph)

    @property
    def description(self) -> str:
        """Everything but the parameter entries."""
        return self.without([entry.name for entry in self.parameters])

    def without(self, names: Collection[str]) -> str:
        """Return the text without the entries of `names`. Every other line stays."""
        stray = {problem.line for problem in self.problems}
        dropped: set[int] = set()
        for section in self.sections:
            others = [entry for entry in section.entries if entry.name not in names]
            kept = {line for entry in others for line in entry.lines}
            taken = {line for entry in section.entries for line in entry.lines}
            kept |= {line for line in section.lines if line in stray and line not in taken}
            if kept and section.style != "sphinx":
                kept |= set(section.lines[: 2 if section.style == "numpy" else 1])
            dropped |= set(section.lines) - kept
        text = "\n".join(line for index, line in enumerate(self.lines) if index not in dropped)
        return re.sub(r"\n{3,}", "\n\n", text).strip()


def read_docstring(text: str, names: Collection[str] = ()) -> Docstring:
    """Read a docstring, raw or cleaned. What cannot be read stays in the description.

    The parameters' `names` tell an entry that is indented too far from a continuation line.
    """
    lines = _without_margin(text)
    docstring = _read(lines, ())
    missing = set(names) - {entry.name for entry in docstring.parameters}
    return _read(lines, missing) if missing and docstring.sections else docstring


def _read(lines: tuple[str, ...], missing: Collection[str]) -> Docstring:
    sections: list[Section] = []
    problems: list[Problem] = []
    index = 0
    while index < len(lines):
        fence_end = _fence_end(lines, index)
        section = None if fence_end else _section_at(lines, index, missing, problems)
        if fence_end:
            index = fence_end
        elif section:
            sections.append(section)
            index = section.lines.stop
        else:
            index += 1
    return Docstring(lines, _with_sphinx_types(sections), tuple(problems))


def _without_margin(text: str) -> tuple[str, ...]:
    first, *rest = (line.rstrip().expandtabs() for line in text.split("\n"))
    margin = min((_indent(line) for line in rest if line), default=0)
    return (first.lstrip(), *(line[margin:] for line in rest))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _fence_end(lines: tuple[str, ...], start: int) -> int | None:
    """Return the index after a fenced code block, if one starts here."""
    if lines[start].lstrip().startswith("```"):
        for index in range(start + 1, len(lines)):
            if lines[index].strip() == "```":
                return index + 1
    return None


def _is_underlined(lines: tuple[str, ...], index: int) -> bool:
    following = lines[index + 1].strip() if index + 1 < len(lines) else ""
    return bool(lines[index] and _UNDERLINE.fullmatch(following))


def _is_heading(lines: tuple[str, ...], index: int) -> bool:
    heading = _HEADING.fullmatch(lines[index].strip())
    return bool(heading and (heading["colon"] or _is_underlined(lines, index)))


def _section_at(
    lines: tuple[str, ...], start: int, missing: Collection[str], problems: list[Problem]
) -> Section | None:
    line = lines[start].strip()
    field = _SPHINX_FIELD.fullmatch(line)
    if field:
        return _sphinx_field(lines, start, field)
    heading = _HEADING.fullmatch(line)
    if not heading or not heading["parameters"]:
        return None
    if _is_underlined(lines, start):
        return _numpy_section(lines, start, missing, problems)
    rest = heading["rest"] or ""
    if not _NO_PARAMETERS.fullmatch(rest) and not _GOOGLE_ENTRY.fullmatch(rest):
        return None
    found: list[Problem] = []
    section = _google_section(lines, start, rest, missing, found)
    if not heading["colon"]:
        if not section.entries:
            return None
        problems.append(
            Problem(section.entries[0].lines.start, f"the heading `{line}` has no colon")
        )
    problems += found
    return section


def _google_section(
    lines: tuple[str, ...],
    start: int,
    inline: str,
    missing: Collection[str],
    problems: list[Problem],
) -> Section:
    body = list(_google_body(lines, start))
    first = _GOOGLE_ENTRY.fullmatch(inline)
    starts = {start: first} if first else {}
    level = None
    for index in body:
        line = lines[index].strip()
        match = _GOOGLE_ENTRY.fullmatch(line)
        is_level = level is None or _indent(lines[index]) <= level + 1
        if match and (is_level or match["names"] in missing):
            starts[index] = match
            level = _indent(lines[index])
        elif not starts and not _NO_PARAMETERS.fullmatch(line):
            problems.append(Problem(index, "this line is not of the form `name: description`"))
    stop = body[-1] + 1 if body else start + 1
    entries = [
        entry
        for span in _spans(lines, list(starts), stop)
        for entry in _entries(starts[span.start].groupdict(), lines, span)
    ]
    return Section(lines[start].strip(), "google", range(start, stop), tuple(entries))


def _google_body(lines: tuple[str, ...], start: int) -> Iterator[int]:
    """Yield the indexes of a section's lines, blank ones apart. Entries need not be indented."""
    margin = _indent(lines[start])
    level = None
    for index in range(start + 1, len(lines)):
        line, indent = lines[index].strip(), _indent(lines[index])
        if not line:
            continue
        level = indent if level is None else level
        # `Returns:` ends the section even when it is misplaced, but `notes:` may be a parameter.
        alone = line.endswith(":") or indent <= margin
        if indent <= level and alone and line[0] != line[0].lower() and _is_heading(lines, index):
            return
        if indent < margin and _follows_escaped_newline(lines, index, start):
            yield index
            continue
        is_flat_entry = level <= margin and _continues_flat(lines, index, start)
        if indent < margin or (indent == margin and not is_flat_entry):
            return
        yield index


def _follows_escaped_newline(lines: tuple[str, ...], index: int, start: int) -> bool:
    r"""A `\n` in a docstring that is not raw puts the rest of its entry at the far left."""
    is_far_left = _indent(lines[index]) <= 1
    return is_far_left and _follows_text(lines, index, start) and not _is_heading(lines, index)


def _continues_flat(lines: tuple[str, ...], index: int, start: int) -> bool:
    line = lines[index].strip()
    if _GOOGLE_ENTRY.fullmatch(line):
        return True
    return _follows_text(lines, index, start) and not _SPHINX_FIELD.match(line)


def _follows_text(lines: tuple[str, ...], index: int, start: int) -> bool:
    return index > start + 1 and bool(lines[index - 1])


def _numpy_section(
    lines: tuple[str, ...], start: int, missing: Collection[str], problems: list[Problem]
) -> Section:
    margin = _indent(lines[start + 1])
    starts: dict[int, re.Match[str]] = {}
    stop = start + 2
    for index in range(start + 2, len(lines)):
        line = lines[index].strip()
        if not line:
            continue
        level = _indent(lines[next(iter(starts))]) if starts else _indent(lines[index])
        match = _NUMPY_ENTRY.fullmatch(line)
        is_missing_entry = match and match["type"] and match["names"] in missing
        if is_missing_entry or _indent(lines[index]) <= max(level, margin):
            is_heading = _is_underlined(lines, index) or line.startswith(("Returns:", "Raises:"))
            if is_heading or (starts and not match):
                break
            if match and not _NO_PARAMETERS.fullmatch(line):
                starts[index] = match
            elif not _NO_PARAMETERS.fullmatch(line):
                problems.append(Problem(index, "this line is not of the form `name : type`"))
        stop = index + 1
    entries: list[Entry] = []
    for span in _spans(lines, list(starts), stop):
        parts = starts[span.start].groupdict()
        if len(span) == 1 and re.search(r"[a-z] [a-z].*\.$", parts["type"] or ""):
            parts |= {"text": parts["type"], "type": None}  # A sentence, where the type belongs.
        entries += _entries(parts, lines, span)
    return Section(lines[start].strip(), "numpy", range(start, stop), tuple(entries))


def _sphinx_field(lines: tuple[str, ...], start: int, field: re.Match[str]) -> Section | None:
    type_name, _, name = (field["head"] or "").strip().rpartition(" ")
    if field["kind"] not in (*_SPHINX_PARAMETER, "type") or not re.fullmatch(_NAME, name):
        return None
    stop = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index].strip()
        if not line:
            continue
        is_outdented = _indent(lines[index]) <= _indent(lines[start])
        starts_anew = not lines[index - 1] or _is_heading(lines, index)
        if _SPHINX_FIELD.match(line) or (is_outdented and starts_anew):
            break
        stop = index + 1
    span = range(start, stop)
    entries = _entries({"names": name, "type": type_name, "text": field["text"]}, lines, span)
    return Section(":type" if field["kind"] == "type" else "", "sphinx", span, tuple(entries))


def _with_sphinx_types(sections: list[Section]) -> tuple[Section, ...]:
    """Move what each `:type name:` field says into the entry of its parameter."""
    type_fields = [section for section in sections if section.heading == ":type"]
    types = {entry.name: entry.description for field in type_fields for entry in field.entries}

    def typed(entry: Entry) -> Entry:
        if entry.name not in types:
            return entry
        return replace(entry, type_name=types[entry.name].removesuffix(", optional"))

    def moved(section: Section) -> Section:
        if section.heading == ":type":
            return replace(section, heading="", entries=())
        return replace(section, entries=tuple(map(typed, section.entries)))

    return tuple(map(moved, sections))


def _spans(lines: tuple[str, ...], starts: list[int], stop: int) -> Iterator[range]:
    for start, end in zip(starts, [*starts[1:], stop], strict=False):
        while not lines[end - 1]:
            end -= 1
        yield range(start, end)


@cache
def _google_parser() -> GoogleParser:
    from docstring_parser.google import GoogleParser

    return GoogleParser()


def _entries(parts: dict[str, str | None], lines: tuple[str, ...], span: range) -> Iterator[Entry]:
    """Read an entry of any style, which may name several parameters, as a Google one."""
    type_name = (parts["type"] or "").strip()
    type_default = _TYPE_DEFAULT.search(type_name)
    type_name = _TYPE_DEFAULT.sub("", type_name)
    # The library takes a colon for the type's end, and empty brackets for a part of the name.
    head = f" ({type_name.replace(':', ' ')})" if type_name else ""
    body = "\n     ".join([parts.get("text") or "", *lines[span.start + 1 : span.stop]])
    for name in (parts["names"] or "").split(","):
        (parsed,) = _google_parser().parse(f"\nArgs:\n    {name.strip()}{head}: {body}").params
        text = (parsed.description or "").strip()
        default = type_default or _DEFAULT.search(text)
        description, choices = _split_choices(text)
        yield Entry(
            parsed.arg_name.lstrip("*\\"),
            None if parsed.type_name in ("optional", "required") else parsed.type_name,
            description,
            span,
            default["value"].rstrip(".") if default else None,
            choices,
        )


def _outside_brackets(type_name: str) -> str:
    return re.sub(r"\[.*\]|\b(?:of|or|obj|class)\b", "|", type_name)


def _split_choices(description: str) -> tuple[str, tuple[object, ...] | None]:
    """Take smolagents' `(choices: [...])` off the end of a description."""
    match = _CHOICES.search(description)
    if not match:
        return description, None
    import ast
    import json

    for parse in (json.loads, ast.literal_eval):
        try:
            choices = parse(match[1])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if choices and all(isinstance(choice, str | int | float | None) for choice in choices):
            return description[: match.start()].rstrip() or description, tuple(choices)
    return description, None
