"""Rewriting a module's smolagents imports with libcst. What toolpen does not have stays as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst import matchers
from libcst.helpers import get_full_name_for_node

from toolpen_lint.migrate.counterparts import PORTED

Import = cst.Import | cst.ImportFrom


def port_imports(starred: frozenset[str], module: cst.Module) -> cst.Module:
    """Port a module. `starred` holds the names that it uses and could only have from `import *`."""
    names = _ModuleNames()
    module.visit(names)
    uses = _PortUses(names.bound)
    return module.visit(uses).visit(_PortImports(uses, starred, has_toolpen=names.has_toolpen))


def _is_smolagents(node: cst.CSTNode | None) -> bool:
    return node is not None and (get_full_name_for_node(node) or "").partition(".")[0] == "smolagents"


def _may_hold_imports(node: cst.CSTNode) -> bool:
    return not isinstance(node, cst.BaseExpression | cst.BaseSmallStatement | cst.Parameters)


def _bound_name(alias: cst.ImportAlias) -> str:
    return alias.evaluated_alias or alias.evaluated_name.partition(".")[0]


class _ModuleNames(cst.CSTVisitor):
    """Finds the names that stand for smolagents itself, as `sa` does after `import smolagents as sa`."""

    def __init__(self) -> None:
        self.bound: set[str] = set()
        self.has_toolpen = False

    def on_visit(self, node: cst.CSTNode) -> bool:
        return super().on_visit(node) and _may_hold_imports(node)

    def visit_Import(self, node: cst.Import) -> None:
        self.bound.update(_bound_name(alias) for alias in node.names if _is_smolagents(alias.name))

    def visit_Module(self, node: cst.Module) -> None:
        plain = matchers.Import([matchers.ImportAlias(matchers.Name("toolpen"), asname=None)])
        self.has_toolpen = any(matchers.matches(line, matchers.SimpleStatementLine([plain])) for line in node.body)


class _PortUses(cst.CSTTransformer):
    """Turns `smolagents.tool` into `toolpen.tool`, and notes which names for smolagents are still needed."""

    def __init__(self, bound: set[str]) -> None:
        self._bound = bound
        self.ported: set[str] = set()
        self.needed: set[str] = set()

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Name) and node.value in self._bound:
            self.needed.add(node.value)
        return bool(self._bound) and not isinstance(node, Import) and not self._root_if_ported(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if root := self._root_if_ported(original_node):
            self.ported.add(root)
            return updated_node.with_changes(value=cst.Name("toolpen"))
        return updated_node

    def _root_if_ported(self, node: cst.CSTNode) -> str | None:
        if not isinstance(node, cst.Attribute) or node.attr.value not in PORTED:
            return None
        owner = node.value
        if isinstance(owner, cst.Attribute) and owner.attr.value.islower():  # As in `smolagents.tools.Tool`.
            owner = owner.value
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
        if len(updated_node.body) > 1 or len(body) == 1:
            return updated_node.with_changes(body=body)
        added = [cst.SimpleStatementLine([statement]) for statement in body[1:]]
        return cst.FlattenSentinel([updated_node.with_changes(body=body[:1]), *added])

    def leave_SimpleStatementSuite(
        self, original_node: cst.SimpleStatementSuite, updated_node: cst.SimpleStatementSuite
    ) -> cst.SimpleStatementSuite:
        return updated_node.with_changes(body=self._ported(updated_node.body))

    def _ported(self, body: Sequence[cst.BaseSmallStatement]) -> list[cst.BaseSmallStatement]:
        ported: list[cst.BaseSmallStatement] = []
        for statement in body:
            if isinstance(statement, cst.Import):
                ported += self._plain(statement)
            elif isinstance(statement, cst.ImportFrom) and not statement.relative and _is_smolagents(statement.module):
                ported += self._named(statement)
            else:
                ported.append(statement)
        return ported

    def _plain(self, statement: cst.Import) -> list[Import]:
        ported = [a for a in statement.names if _is_smolagents(a.name) and _bound_name(a) in self._uses.ported]
        if not ported:
            return [statement]
        kept = [alias for alias in statement.names if alias not in ported or _bound_name(alias) in self._uses.needed]
        toolpen = [cst.ImportAlias(cst.Name("toolpen"))]
        if not kept:
            return [statement.with_changes(names=toolpen)]
        return [_with_names(statement, kept), *([] if self._has_toolpen else [cst.Import(toolpen)])]

    def _named(self, statement: cst.ImportFrom) -> list[Import]:
        if isinstance(statement.names, cst.ImportStar):
            ported = [cst.ImportAlias(cst.Name(name)) for name in sorted(self._starred & PORTED)]
            kept: list[Import] = [statement] if self._starred - PORTED or not ported else []
        else:
            ported = [alias for alias in statement.names if alias.evaluated_name in PORTED]
            others = [alias for alias in statement.names if alias not in ported]
            if not others:
                return [statement.with_changes(module=cst.Name("toolpen"))]
            kept = [_with_names(statement, others) if ported else statement]
        bare = [alias.with_changes(comma=cst.MaybeSentinel.DEFAULT) for alias in ported]
        return [*kept, *([cst.ImportFrom(cst.Name("toolpen"), bare)] if bare else [])]


def _with_names(statement: Import, kept: list[cst.ImportAlias]) -> Import:
    """Give an import of fewer names, which ends as it did, and loses no comment."""
    assert not isinstance(statement.names, cst.ImportStar)
    comments = [
        comment
        for alias in statement.names[:-1]
        if alias not in kept[:-1]
        for comment in matchers.findall(alias, matchers.Comment())
    ]
    ending = statement.names[-1].comma
    if comments and isinstance(ending, cst.Comma) and isinstance(ending.whitespace_after, cst.ParenthesizedWhitespace):
        space = ending.whitespace_after
        lines = [
            cst.EmptyLine(whitespace=cst.SimpleWhitespace("    "), comment=cst.ensure_type(c, cst.Comment))
            for c in comments
        ]
        ending = ending.with_changes(whitespace_after=space.with_changes(empty_lines=[*lines, *space.empty_lines]))
    return statement.with_changes(names=[*kept[:-1], kept[-1].with_changes(comma=ending)])
