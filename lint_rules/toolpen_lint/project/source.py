"""From a file's bytes to its text and syntax tree, or to the reason why there is none."""

from __future__ import annotations

import ast
import codecs
import os
import re
import warnings
from typing import TYPE_CHECKING, NamedTuple

from toolpen_lint.files.disk import MAX_SOURCE_BYTES, Disk, size_limit

if TYPE_CHECKING:
    from toolpen_lint.project.notebook import Notebook

NESTING_LIMITS = "200 brackets, 100 indented blocks, or about 2,500 chained operations"
_CODING = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)
_TOO_DEEP = ("too many nested", "too many levels", "nested too deeply")


class Problem(NamedTuple):
    """Why a file was not checked. `rule` names the rule that reports it."""

    rule: str
    message: str
    line: int = 1
    column: int = 1


class Source(NamedTuple):
    text: str
    """With every line ending in a line feed. For a notebook, its code cells one after another."""
    tree: ast.Module
    problem: Problem | None = None
    encoding: str = "utf-8"
    notebook: Notebook | None = None
    broken_cells: tuple[Problem, ...] = ()
    """With any, `problem` is the first, and the tree holds the notebook's other cells."""


def too_deep(line: int = 1) -> Problem:
    return Problem(
        "unreadable-file", f"the code is nested past the limit of {NESTING_LIMITS}", line
    )


def read_source(path: str, disk: Disk) -> Source:
    try:
        return parse_source(path, disk.read(path))
    except OSError as error:
        what = "folder" if os.path.isdir(path) else "file"
        return _refused(Problem("unreadable-file", f"the {what} cannot be read: {error.strerror}"))


def parse_source(path: str, content: bytes) -> Source:
    if len(content) > size_limit(path):
        return _too_large("the file", size_limit(path))
    is_notebook = path.endswith(".ipynb")
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    if encoding == "utf-8" and (coding := _CODING.match(content[:2000])):
        encoding = coding[1].decode()
    try:
        text = content.decode(encoding)
    except LookupError:
        return _refused(
            Problem("syntax-error", f"the coding line names an unknown encoding, `{encoding}`")
        )
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        name = "UTF-8" if encoding.startswith("utf-8") else encoding
        return _refused(
            Problem("syntax-error", f"the file is not valid {name} text: save it as UTF-8", line)
        )
    if is_notebook:
        return _parse_notebook(text, encoding)
    text = unify_line_ends(text)
    return _parse(text, text)._replace(encoding=encoding)


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _parse_notebook(document: str, encoding: str) -> Source:
    from toolpen_lint.project.notebook import Notebook, NotebookError

    try:
        notebook = Notebook(document)
    except NotebookError as error:
        return _refused(
            Problem("unreadable-file", f"this is not a Jupyter notebook of format 4: {error}")
        )
    if len(notebook.text) > MAX_SOURCE_BYTES:
        return _too_large("the notebook's code", MAX_SOURCE_BYTES)
    source = _parse(notebook.text, notebook.python)
    if source.problem and source.text:
        source = _without_broken_cells(notebook) or source
    return source._replace(encoding=encoding, notebook=notebook)


def _without_broken_cells(notebook: Notebook) -> Source | None:
    """Jupyter compiles each cell by itself, so one that is broken does not keep the others from running."""
    problems = []
    for lines, code in notebook.cells():
        if problem := _parse(code, code).problem:
            problems.append(problem._replace(line=lines.start + problem.line - 1))
            notebook.leave_out(lines)
    rest = _parse(notebook.text, notebook.python)
    return (
        None
        if rest.problem or not problems
        else rest._replace(problem=problems[0], broken_cells=tuple(problems))
    )


def _parse(text: str, python: str) -> Source:
    if "\0" in python:
        line = python.count("\n", 0, python.index("\0")) + 1
        return _refused(
            Problem("syntax-error", "the file holds a null byte: save it as UTF-8 text", line)
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                return Source(text, ast.parse(python))
            except SyntaxError:
                from toolpen_lint.project.newer_syntax import parse_newer

                return Source(text, parse_newer(python))
    except SyntaxError as error:
        line = min(max(error.lineno or 1, 1), text.rstrip("\n").count("\n") + 1)
        if any(words in error.msg for words in _TOO_DEEP):
            return _refused(too_deep(line), text)
        return _refused(Problem("syntax-error", error.msg, line, max(error.offset or 1, 1)), text)
    except (RecursionError, MemoryError):  # The parser's own stack is what runs out.
        return _refused(too_deep())
    except ValueError as error:  # A lone surrogate, which JSON can hold.
        return _refused(Problem("syntax-error", str(error)))


def _too_large(what: str, limit: int) -> Source:
    return _refused(
        Problem("unreadable-file", f"{what} is larger than the limit of {limit // 1_000_000} MB")
    )


def _refused(problem: Problem, text: str = "") -> Source:
    return Source(text, ast.Module([], []), problem)
