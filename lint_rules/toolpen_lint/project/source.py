"""From a file's bytes to its text and syntax tree, or to the reason why there is none."""

from __future__ import annotations

import ast
import os
import tokenize
import warnings
from typing import NamedTuple

from toolpen_lint.files.disk import MAX_SOURCE_BYTES, Disk, size_limit
from toolpen_lint.project.notebook import Notebook, NotebookError

NESTING_LIMITS = "200 brackets, 100 indented blocks, or about 2,500 chained operations"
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
    message = f"the code is nested past the limit of {NESTING_LIMITS}"
    return Problem("unreadable-file", message, line)


def read_source(path: str, disk: Disk) -> Source:
    try:
        return parse_source(path, disk.read(path))
    except OSError as error:
        what = "folder" if os.path.isdir(path) else "file"
        return _refused(Problem("unreadable-file", f"the {what} cannot be read: {error.strerror}"))


def parse_source(path: str, content: bytes) -> Source:
    if len(content) > size_limit(path):
        return _too_large("the file", size_limit(path))
    try:
        encoding = _declared_encoding(content)
        text = content.decode(encoding)
    except (SyntaxError, LookupError) as error:
        return _refused(Problem("syntax-error", f"{error}: save the file as UTF-8"))
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        name = "UTF-8" if encoding.startswith("utf-8") else encoding
        message = f"the file is not valid {name} text: save it as UTF-8"
        return _refused(Problem("syntax-error", message, line))
    if path.endswith(".ipynb"):
        return _parse_notebook(text, encoding)
    text = unify_line_ends(text)
    return _parse(text, text)._replace(encoding=encoding)


def _declared_encoding(content: bytes) -> str:
    lines = iter(b"\n".join(content.split(b"\n", 2)[:2]).splitlines(keepends=True))
    return tokenize.detect_encoding(lambda: next(lines, b""))[0]


def encode_source(text: str) -> bytes:
    """Return the bytes that `parse_source` reads as this text, whatever its coding line says."""
    content = text.encode(errors="replace")
    try:
        encoding = _declared_encoding(content)
        return content if encoding.startswith("utf-8") else text.encode(encoding, "replace")
    except (SyntaxError, LookupError):  # Parsing it reports that.
        return content


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _parse_notebook(document: str, encoding: str) -> Source:
    try:
        notebook = Notebook(document)
    except NotebookError as error:
        message = f"this is not a Jupyter notebook of format 4: {error}"
        return _refused(Problem("unreadable-file", message))
    if len(notebook.text) > MAX_SOURCE_BYTES:
        return _too_large("the notebook's code", MAX_SOURCE_BYTES)
    source = _parse(notebook.text, notebook.python)
    if source.problem and source.text:
        source = _without_broken_cells(notebook) or source
    return source._replace(encoding=encoding, notebook=notebook)


def _without_broken_cells(notebook: Notebook) -> Source | None:
    """Jupyter compiles each cell by itself, so a broken one does not stop the others."""
    problems = []
    for lines, code in notebook.cells():
        problem = _parse(code, code).problem
        if problem:
            problems.append(problem._replace(line=lines.start + problem.line - 1))
            notebook.leave_out(lines)
    rest = _parse(notebook.text, notebook.python)
    if rest.problem or not problems:
        return None
    return rest._replace(problem=problems[0], broken_cells=tuple(problems))


def _parse(text: str, python: str) -> Source:
    if "\0" in python:
        line = python.count("\n", 0, python.index("\0")) + 1
        message = "the file holds a null byte: save it as UTF-8 text"
        return _refused(Problem("syntax-error", message, line))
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
    message = f"{what} is larger than the limit of {limit // 1_000_000} MB"
    return _refused(Problem("unreadable-file", message))


def _refused(problem: Problem, text: str = "") -> Source:
    return Source(text, ast.Module([], []), problem)
