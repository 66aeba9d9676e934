"""Rewriting a module's smolagents imports with libcst. What toolpen lacks stays as it is."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst import matchers
from libcst.helpers import get_full_name_for_node

from toolpen_lint.migrate.counterparts import PORTED, SUBMODULES

Import = cst.Import | cst.ImportFrom

_PRAGMA = re.compile(r"#\s*(noqa|pylint:|type:\s*ignore(?!\[))")


def port_imports(
    starred: frozenset[str], rebound: frozenset[str], module: cst.Module
) -> cst.Module:
    """Port a module.

    `starred` holds the names that it uses and could only have from `import *`. `rebound` holds
    those that it binds to something else than smolagents or toolpen, in any scope: `name.tool` may
    then be anything, and is left.
    """
    names = _ModuleNames()
    module.visit(names)
    uses = _PortUses(set() if "toolpen" in rebound else names.bound - rebound)
    return module.visit(uses).visit(
        _PortImports(uses, starred, has_toolpen=_begins_with_toolpen(module))
    )


def _begins_with_toolpen(module: cst.Module) -> bool:
    """Tell whether `import toolpen` runs before any code that could need it."""
    opening = matchers.Import() | matchers.ImportFrom() | matchers.Expr(matchers.SimpleString())
    plain = matchers.Import([matchers.ImportAlias(matchers.Name("toolpen"), asname=None)])
    lines = itertools.takewhile(
        lambda line: matchers.matches(line, matchers.SimpleStatementLine([opening])), module.body
    )
    return any(matchers.matches(line, matchers.SimpleStatementLine([plain])) for line in lines)


def _is_smolagents(node: cst.CSTNode | None) -> bool:
    name = get_full_name_for_node(node) if node else None
    return (name or "").partition(".")[0] == "smolagents"


def _is_from_smolagents(node: cst.ImportFrom) -> bool:
    return not node.relative and _is_smolagents(node.module)


def _may_hold_imports(node: cst.CSTNode) -> bool:
    return not isinstance(node, cst.BaseExpression | cst.BaseSmallStatement | cst.Parameters)


def _bound_name(alias: cst.ImportAlias) -> str:
    return alias.evaluated_alias or alias.evaluated_name.partition(".")[0]


class _ModuleNames(cst.CSTVisitor):
    """Finds the names for smolagents itself, such as `sa` after `import smolagents as sa`."""

    def __init__(self) -> None:
        self.bound: set[str] = set()

    def on_visit(self, node: cst.CSTNode) -> bool:
        return super().on_visit(node) and _may_hold_imports(node)

    def visit_Import(self, node: cst.Import) -> None:
        self.bound.update(_bound_name(alias) for alias in node.names if _is_smolagents(alias.name))

    def visit_ImportFrom(self, node: cst.ImportFrom) -> None:
        if _is_from_smolagents(node) and not isinstance(node.names, cst.ImportStar):
            self.bound.update(
                _bound_name(alias) for alias in node.names if alias.evaluated_name in SUBMODULES
            )


class _PortUses(cst.CSTTransformer):
    """Turns `smolagents.tool` into `toolpen.tool`, and notes which imports are still needed."""

    def __init__(self, bound: set[str]) -> None:
        self._bound = bound
        self.ported: set[str] = set()
        self.needed: set[str] = set()

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Name) and node.value in self._bound:
            self.needed.add(node.value)
        if isinstance(node, cst.Annotation) and self._bound:
            quoted = (
                cst.ensure_type(s, cst.SimpleString).value
                for s in matchers.findall(node, matchers.SimpleString())
            )
            self.needed.update(re.findall(r"(\w+)\.", " ".join(quoted)))
        return bool(self._bound) and not isinstance(node, Import) and not self._root_if_ported(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        root = self._root_if_ported(original_node)
        if root:
            self.ported.add(root)
            return updated_node.with_changes(value=cst.Name("toolpen"))
        return updated_node

    def _root_if_ported(self, node: cst.CSTNode) -> str | None:
        if not isinstance(node, cst.Attribute) or node.attr.value not in PORTED:
            return None
        owner = node.value
        if isinstance(owner, cst.Attribute) and owner.attr.value.islower():
            owner = owner.value  # As in `smolagents.tools.Tool`.
        return owner.value if isinstance(owner, cst.Name) and owner.value in self._bound else None


class _PortImports(cst.CSTTransformer):
    def __init__(self, uses: _PortUses, starred: frozenset[str], *, has_toolpen: bool) -> None:
        self._uses, self._starred, self._has_toolpen = uses, starred, has_toolpen

    def on_visit(self, node: cst.CSTNode) -> bool:
        return _may_hold_imports(node)

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.SimpleStatementLine | cst.FlattenSentinel[cst.SimpleStatementLine]:
        body = self._ported(updated_node.body)
        # A comment that went with a name which has moved is put above the line.
        above = [
            cst.EmptyLine(comment=comment) for comment in _lost_comments(updated_node.body, body)
        ]
        line = updated_node.with_changes(
            body=body, leading_lines=[*updated_node.leading_lines, *above]
        )
        if len(updated_node.body) > 1 or len(body) == 1:
            return line
        ending = line.trailing_whitespace
        if not (ending.comment and _PRAGMA.search(ending.comment.value)):
            ending = cst.TrailingWhitespace()
        added = [
            cst.SimpleStatementLine([statement], trailing_whitespace=ending)
            for statement in body[1:]
        ]
        return cst.FlattenSentinel([line.with_changes(body=body[:1]), *added])

    def leave_SimpleStatementSuite(
        self, original_node: cst.SimpleStatementSuite, updated_node: cst.SimpleStatementSuite
    ) -> cst.SimpleStatementSuite:
        body, ending = self._ported(updated_node.body), updated_node.trailing_whitespace
        lost = _lost_comments(updated_node.body, body)
        if lost:
            joined = "  ".join(comment.value for comment in (*lost, ending.comment) if comment)
            ending = ending.with_changes(
                whitespace=cst.SimpleWhitespace("  "), comment=cst.Comment(joined)
            )
        return updated_node.with_changes(body=body, trailing_whitespace=ending)

    def _ported(self, body: Sequence[cst.BaseSmallStatement]) -> list[cst.BaseSmallStatement]:
        ported: list[cst.BaseSmallStatement] = []
        for statement in body:
            if isinstance(statement, cst.Import):
                ported += self._plain(statement)
            elif isinstance(statement, cst.ImportFrom) and _is_from_smolagents(statement):
                ported += self._named(statement)
            else:
                ported.append(statement)
        return ported

    def _plain(self, statement: cst.Import) -> list[Import]:
        ported = [
            a
            for a in statement.names
            if _is_smolagents(a.name) and _bound_name(a) in self._uses.ported
        ]
        if not ported:
            return [statement]
        kept = [
            alias
            for alias in statement.names
            if alias not in ported or _bound_name(alias) in self._uses.needed
        ]
        toolpen = [cst.ImportAlias(cst.Name("toolpen"))]
        if not kept:
            return [statement.with_changes(names=toolpen)]
        return [_with_names(statement, kept), *([] if self._has_toolpen else [cst.Import(toolpen)])]

    def _named(self, statement: cst.ImportFrom) -> list[Import]:
        if isinstance(statement.names, cst.ImportStar):
            used = [cst.ImportAlias(cst.Name(name)) for name in sorted(self._starred & PORTED)]
            is_still_needed = self._starred - PORTED or not used
            return [statement, *_from_toolpen(used)] if is_still_needed else _from_toolpen(used)
        ported = [alias for alias in statement.names if alias.evaluated_name in PORTED]
        if len(ported) == len(statement.names):
            return [statement.with_changes(module=cst.Name("toolpen"))]
        modules = [
            a
            for a in statement.names
            if a.evaluated_name in SUBMODULES and _bound_name(a) in self._uses.ported
        ]
        gone = ported + [alias for alias in modules if _bound_name(alias) not in self._uses.needed]
        others = [alias for alias in statement.names if alias not in gone]
        imports = [*([_with_names(statement, others)] if others else []), *_from_toolpen(ported)]
        if modules and not (self._has_toolpen and imports):
            imports.append(cst.Import([cst.ImportAlias(cst.Name("toolpen"))]))
        return imports


def _from_toolpen(aliases: list[cst.ImportAlias]) -> list[Import]:
    bare = [
        cst.ImportAlias(alias.name, alias.asname and cst.AsName(alias.asname.name))
        for alias in aliases
    ]
    return [cst.ImportFrom(cst.Name("toolpen"), bare)] if bare else []


def _with_names(statement: Import, kept: list[cst.ImportAlias]) -> Import:
    """Return an import of fewer names, which ends as it did."""
    assert not isinstance(statement.names, cst.ImportStar)
    last, ending = kept[-1], statement.names[-1].comma
    if isinstance(last.comma, cst.Comma) and isinstance(ending, cst.Comma):
        own, closing = last.comma.whitespace_after, ending.whitespace_after
        line_break = cst.ParenthesizedWhitespace
        if isinstance(own, line_break) and isinstance(closing, line_break):
            ending = ending.with_changes(
                whitespace_after=closing.with_changes(first_line=own.first_line)
            )
    return statement.with_changes(names=[*kept[:-1], last.with_changes(comma=ending)])


def _lost_comments(
    before: Sequence[cst.CSTNode], after: Sequence[cst.CSTNode]
) -> list[cst.Comment]:
    def comments(statements: Sequence[cst.CSTNode]) -> list[cst.Comment]:
        imports = (statement for statement in statements if isinstance(statement, Import))
        return [
            cst.ensure_type(c, cst.Comment)
            for one in imports
            for c in matchers.findall(one, matchers.Comment())
        ]

    kept = {comment.value for comment in comments(after)}
    return [comment for comment in comments(before) if comment.value not in kept]
