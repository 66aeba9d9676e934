"""Making edits to one file's bytes, keeping its encoding and line ends, and refusing a result that does not parse."""

from __future__ import annotations

import codecs
import difflib
import re
from collections.abc import Callable
from typing import Any

from toolpen_lint.fixes.edits import CodeEdit, SettingsEdit
from toolpen_lint.project.scopes import Scope
from toolpen_lint.project.source import parse_source, unify_line_ends


class FixError(Exception):
    """A file has to stay as it is."""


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
    if problem := parse_source(path, fixed).problem:
        raise FixError(f"the result would not parse ({problem.message})")
    return fixed


def rewrite_settings(path: str, content: bytes, edits: list[SettingsEdit]) -> bytes:
    import tomllib

    import tomlkit

    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        original = content.decode(encoding)
        document = tomlkit.parse(unify_line_ends(original))
        for edit in edits:
            edit.change(document)
        tomllib.loads(text := tomlkit.dumps(document))
    except ValueError as error:
        raise FixError(f"the result would not be valid TOML ({error})") from None
    return _with_line_ends(text, original).encode(encoding)


def _edited(text: str, edits: list[CodeEdit]) -> str:
    import libcst

    module = edits[0].scope.module
    order: dict[Scope, int] = {
        module: -1,
        **{scope: number for number, scope in enumerate(module.definitions())},
    }
    changes: dict[int, list[Callable[[Any], Any]]] = {}
    for edit in edits:
        changes.setdefault(order[edit.scope], []).append(edit.change)

    class Editor(libcst.CSTTransformer):
        def __init__(self) -> None:
            self.count = 0
            self.open: list[int] = []

        def on_visit(self, node: libcst.CSTNode) -> bool:
            if isinstance(node, libcst.FunctionDef | libcst.ClassDef):
                self.open.append(self.count)
                self.count += 1
            return not isinstance(
                node, libcst.SimpleStatementLine | libcst.BaseExpression | libcst.Parameters
            )

        def on_leave(self, original_node: Any, updated_node: Any) -> Any:
            if isinstance(original_node, libcst.FunctionDef | libcst.ClassDef | libcst.Module):
                for change in changes.get(self.open.pop() if self.open else -1, ()):
                    updated_node = change(updated_node)
            return updated_node

    try:
        tree = libcst.parse_module(text)
        if tree.code != text:
            raise FixError("libcst would change other lines of it too")
        return tree.visit(Editor()).code
    except (libcst.ParserSyntaxError, libcst.CSTValidationError) as error:
        raise FixError(f"libcst cannot handle it ({str(error).splitlines()[0]})") from None
    except RecursionError:
        raise FixError("it is nested too deeply") from None


def _with_line_ends(text: str, original: str) -> str:
    """Give each unchanged line the end that it had, and a new line that of the line before it."""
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
