"""Editing one file. Its encoding and line ends stay, and a result must parse."""

from __future__ import annotations

import codecs
import difflib
import re
from collections.abc import Callable
from typing import Any

import libcst as cst

from toolpen_lint.fixes.edits import CodeEdit, SettingsEdit
from toolpen_lint.project.source import parse_source, unify_line_ends


class FixError(Exception):
    """A file has to stay as it is."""


def apply_edits(path: str, content: bytes, edits: list[Any]) -> bytes:
    """Return a file's content after some edits, which are all of one kind."""
    if isinstance(edits[0], SettingsEdit):
        return rewrite_settings(content, edits)
    return rewrite_code(path, content, edits)


def rewrite_code(path: str, content: bytes, edits: list[CodeEdit]) -> bytes:
    source = parse_source(path, content)
    if source.notebook:
        text = source.notebook.with_code(_edited(source.notebook.editable(), edits))
        if text is None:
            raise FixError("the fix would move code between cells")
    else:
        text = _with_line_ends(_edited(source.text, edits), content.decode(source.encoding))
    try:
        fixed = text.encode(source.encoding)
    except UnicodeError:
        raise FixError(f"the fix cannot be written in {source.encoding}") from None
    problem = parse_source(path, fixed).problem
    if problem:
        raise FixError(f"the result would not parse ({problem.message})")
    return fixed


def rewrite_settings(content: bytes, edits: list[SettingsEdit]) -> bytes:
    import tomllib

    import tomlkit

    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        original = content.decode(encoding)
        document = tomlkit.parse(unify_line_ends(original))
        for edit in edits:
            edit.change(document)
        text = tomlkit.dumps(document)
        tomllib.loads(text)
    except ValueError as error:
        raise FixError(f"the result would not be valid TOML ({error})") from None
    return _with_line_ends(text, original).encode(encoding)


class _Editor(cst.CSTTransformer):
    """Makes the changes for each definition, by its number in the file. The module's is -1."""

    def __init__(self, changes: dict[int, list[Callable[[Any], Any]]]) -> None:
        self._changes = changes
        self._count = 0
        self._entered: list[int] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            self._entered.append(self._count)
            self._count += 1
        return not isinstance(node, cst.SimpleStatementLine | cst.BaseExpression | cst.Parameters)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(original_node, cst.FunctionDef | cst.ClassDef | cst.Module):
            number = self._entered.pop() if self._entered else -1
            for change in self._changes.get(number, ()):
                updated_node = change(updated_node)
        return updated_node


def _edited(text: str, edits: list[CodeEdit]) -> str:
    definitions = edits[0].scope.module.definitions()
    numbers: dict[object, int] = {scope: number for number, scope in enumerate(definitions)}
    changes: dict[int, list[Callable[[Any], Any]]] = {}
    for edit in edits:
        changes.setdefault(numbers.get(edit.scope, -1), []).append(edit.change)
    try:
        tree = cst.parse_module(text)
        if tree.code != text:
            raise FixError("libcst would change other lines of it too")
        return tree.visit(_Editor(changes)).code
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise FixError(f"libcst cannot handle it ({str(error).splitlines()[0]})") from None
    except (TypeError, AttributeError) as error:  # A plug-in's replacement is of the wrong kind.
        raise FixError(f"a rule's replacement does not fit there ({error})") from None
    except RecursionError:
        raise FixError("it is nested too deeply") from None


def _with_line_ends(text: str, original: str) -> str:
    """End each unchanged line as it was, and a new line as the one before it."""
    ends = re.findall(r"\r\n?|\n", original)
    if len(set(ends)) <= 1:
        return text.replace("\n", ends[0]) if ends else text
    before, after = unify_line_ends(original).split("\n"), text.split("\n")
    blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
    kept = {
        new + step: ends[old + step]
        for old, new, size in blocks
        for step in range(size)
        if old + step < len(ends)
    }
    pieces, end = [], ends[0]
    for index, line in enumerate(after[:-1]):
        end = kept.get(index, end)
        pieces += [line, end]
    return "".join([*pieces, after[-1]])
