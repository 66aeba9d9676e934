"""A Jupyter notebook's code cells as one module, and the way back for a fix."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from itertools import pairwise, starmap
from typing import Any

from toolpen_lint.project.lexing import comments_and_strings

# Cell magics whose cell is still Python.
_PYTHON_CELLS = ("time", "timeit", "capture", "prun", "debug", "python", "python3")
_ESCAPE = re.compile(
    r"(?P<indent>[ \t]*)(?:(?P<target>[\w.,: ]+=[ \t]*)[!%]|[!%?]|[\w.*]+\?\??[ \t]*$"
    r"|(?:pip|conda|uv|cd|ls) +[-\w./~])"
)
_CELL_END = "pass  # toolpen cell end\n"
_MASK = re.compile(r"^.*# toolpen line (\d+)$", re.MULTILINE)


class NotebookError(ValueError):
    pass


class Notebook:
    def __init__(self, document: str) -> None:
        self._document = document
        self._sources = _code_cells(_load(document))
        self._starts: list[int] = []
        lines: list[str] = []
        python: list[str] = []
        for source in self._sources.values():
            self._starts.append(len(lines) + 1)
            lines += source.split("\n")
            python += _as_python(source)
        self._lines, self._python = lines, python
        self.text = "\n".join(lines) + "\n"

    @property
    def python(self) -> str:
        """The lines of `text`, with IPython's `!` and `%` lines replaced by `pass`."""
        return "\n".join(self._python) + "\n"

    def cells(self) -> list[tuple[range, str]]:
        """Return each code cell's lines in `text`, and its Python."""
        spans = starmap(range, pairwise([*self._starts, len(self._lines) + 1]))
        return [
            (lines, "".join(f"{self._python[line - 1]}\n" for line in lines)) for lines in spans
        ]

    def leave_out(self, lines: range) -> None:
        for line in lines:
            self._python[line - 1] = ""

    def locate(self, line: int) -> tuple[int, int]:
        """Return the number of the cell that holds a line of `text`, and the line within it."""
        if not self._starts:
            return 1, line
        index = max(bisect_right(self._starts, line) - 1, 0)
        return list(self._sources)[index] + 1, line - self._starts[index] + 1

    def editable(self) -> str:
        """Return Python to be fixed, with markers for the ends of cells and IPython's lines."""
        lines = [
            f"{python}\n" if python == line else f"{python}  # toolpen line {index}\n"
            for index, (line, python) in enumerate(zip(self._lines, self._python, strict=True))
        ]
        for start in self._starts[1:]:
            lines[start - 2] += _CELL_END
        return "".join(lines)

    def with_code(self, edited: str) -> str | None:
        """Return the document with the cells of `edited`, or None if they no longer line up."""
        sources = _MASK.sub(lambda mark: self._lines[int(mark[1])], edited).split(_CELL_END)
        if len(sources) != len(self._sources):
            return None
        data = _load(self._document)
        for (index, before), source in zip(self._sources.items(), sources, strict=True):
            after, cell = source.removesuffix("\n"), data["cells"][index]
            if after != before:
                is_text = isinstance(cell["source"], str)
                cell["source"] = after if is_text else re.findall(r".*\n|.+", after)
        return self._written_alike(data)

    def _written_alike(self, data: Any) -> str:
        document = self._document
        indent = re.match(r"\{\r?\n([ \t]*)", document)
        comma = ", " if not indent and '"cells": ' in document else ","
        separators = (comma, ": " if indent or '"cells": ' in document else ":")
        escaped = document.isascii() and bool(re.search(r"\\u(?!00[01])", document))
        text = json.dumps(
            data, indent=indent[1] if indent else None, separators=separators, ensure_ascii=escaped
        )
        line_end = "\r\n" if "\r\n" in document else "\n"
        return text.replace("\n", line_end) + document[len(document.rstrip()) :]


def _load(document: str) -> Any:
    try:
        return json.loads(document) if document.strip() else {"cells": []}
    except ValueError as error:
        raise NotebookError(f"its JSON is broken ({error})") from None
    except RecursionError:
        raise NotebookError("its JSON is nested past the limit of about 1,000 levels") from None


def _code_cells(data: Any) -> dict[int, str]:
    try:
        cells = list(enumerate(data["cells"]))
        metadata = data.get("metadata") or {}
        language = metadata.get("language_info", {}).get("name")
        language = language or metadata.get("kernelspec", {}).get("language")
        if "python" not in (language or "python").lower():
            return {}
        sources = {
            index: "".join(cell["source"]) for index, cell in cells if cell["cell_type"] == "code"
        }
    except (KeyError, TypeError, AttributeError):
        raise NotebookError(
            "it needs a list of `cells`, each with a `cell_type` and a `source`"
        ) from None
    return {index: re.sub(r"\r\n?", "\n", source) for index, source in sources.items()}


def _as_python(source: str) -> list[str]:
    lines = source.split("\n")
    magic = re.match(r"\s*%%(\w+)(.*)", source)
    if magic:
        writes_python = magic[1] == "writefile" and magic[2].rstrip().endswith(".py")
        if magic[1] not in _PYTHON_CELLS and not writes_python:
            return [""] * len(lines)
    # IPython takes the first line's indent off every line.
    first = next(filter(str.strip, lines), "")
    margin = first[: len(first) - len(first.lstrip())]
    lines = [line.removeprefix(margin) for line in lines]
    statement = ""  # The lines so far of a statement that may be unfinished.
    continued = False
    for index, line in enumerate(lines):
        escape = _ESCAPE.match(line)
        if continued:
            lines[index] = ""
        elif escape and _is_finished(statement):
            replacement = f"{escape['target']}..." if escape["target"] else "pass"
            lines[index] = escape["indent"] + replacement
            statement = ""
        else:
            statement += f"{line}\n"
            continue
        continued = line.endswith("\\")
    return lines


def _is_finished(code: str) -> bool:
    """Tell a new statement from the `% rest` or `!= rest` of one that goes on."""
    tokens = list(comments_and_strings(code))
    if code.endswith("\\\n") or (tokens and tokens[-1].end == len(code)):
        return False
    starts = [0, *(token.end for token in tokens)]
    ends = [*(token.start for token in tokens), len(code)]
    bare = "".join(code[start:end] for start, end in zip(starts, ends, strict=True))
    return sum(map(bare.count, "([{")) <= sum(map(bare.count, ")]}"))
