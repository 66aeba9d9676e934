"""Carrying the replacement of a node in a header over to the tree of the whole file."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import libcst as cst

from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.tools.headers import Header

Replacement = cst.CSTNode | cst.RemovalSentinel
_Path = tuple[tuple[str, int | None], ...]
"""The way down to a node: each field's name, with the index if the field holds a sequence."""
_FILLER = cst.Pass()


def replacement_edit(header: Header, node: cst.CSTNode, replacement: Replacement) -> CodeEdit:
    def change(definition: Any) -> Any:
        if node is header.root:
            if not _has_header(definition, header):
                return definition  # Another fix came first. The next pass will look again.
            assert isinstance(replacement, cst.FunctionDef | cst.ClassDef)
            body = _whole_body(replacement.body, header, definition.body)
            return replacement.with_changes(body=body, leading_lines=definition.leading_lines)
        current = _node_at(definition, _path_to(node, header.root) or ())
        if node is header.root.body and isinstance(replacement, cst.BaseSuite):
            return definition.with_changes(body=_whole_body(replacement, header, current))
        if current is None or not current.deep_equals(node):
            return definition
        if isinstance(replacement, cst.RemovalSentinel):
            return definition.deep_remove(current)
        return definition.deep_replace(current, replacement)

    return CodeEdit(header.definition, change)


def _has_header(definition: Any, header: Header) -> bool:
    root = header.root
    bare = definition.with_changes(body=root.body, leading_lines=root.leading_lines)
    return bool(bare.deep_equals(root))


def _whole_body(new: cst.BaseSuite, header: Header, real: Any) -> Any:
    """Put back into a header's changed body the statements that the header left out."""
    old = header.root.body
    if new.deep_equals(old):
        return real
    if not isinstance(new, cst.IndentedBlock) or not isinstance(old, cst.IndentedBlock):
        return new
    pairs = zip(old.body, real.body, strict=False)
    replaced = [statement for shown, statement in pairs if _is_filler(shown)]
    statements = []
    for statement in new.body:
        statements.append(replaced.pop(0) if replaced and _is_filler(statement) else statement)
    return real.with_changes(body=[*statements, *replaced, *real.body[len(old.body) :]])


def _is_filler(statement: cst.CSTNode) -> bool:
    return isinstance(statement, cst.SimpleStatementLine) and statement.body[0].deep_equals(_FILLER)


def _path_to(wanted: cst.CSTNode, node: object) -> _Path | None:
    if node is wanted:
        return ()
    if not isinstance(node, cst.CSTNode):
        return None
    for field in dataclasses.fields(node):
        value = getattr(node, field.name)
        is_sequence = isinstance(value, Sequence) and not isinstance(value, str)
        for index, child in enumerate(value) if is_sequence else [(None, value)]:
            rest = _path_to(wanted, child)
            if rest is not None:
                return ((field.name, index), *rest)
    return None


def _node_at(node: Any, path: _Path) -> cst.CSTNode | None:
    try:
        for name, index in path:
            node = getattr(node, name) if index is None else getattr(node, name)[index]
    except (AttributeError, IndexError, TypeError):  # An earlier fix changed the shape.
        return None
    return node if isinstance(node, cst.CSTNode) else None
