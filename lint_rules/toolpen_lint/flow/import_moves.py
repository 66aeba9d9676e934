"""Moving an import from the top of a module into a function, with libcst."""

from __future__ import annotations

from typing import Any

import libcst as cst
from libcst import matchers


def import_inside(statements: list[str], function: cst.FunctionDef) -> cst.FunctionDef:
    """Put import statements at the start of a function, after its docstring and the imports that it has."""
    body = function.body
    if isinstance(body, cst.SimpleStatementSuite):
        lines = [
            cst.SimpleStatementLine([small.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)]) for small in body.body
        ]
        body = cst.IndentedBlock(lines, header=body.trailing_whitespace)
    present = list(cst.ensure_type(body, cst.IndentedBlock).body)
    start = int(
        matchers.matches(present[0], _line_of(matchers.Expr(matchers.SimpleString() | matchers.ConcatenatedString())))
    )
    end = start
    while end < len(present) and matchers.matches(present[end], _line_of(matchers.Import() | matchers.ImportFrom())):
        end += 1
    there = [cst.Module([]).code_for_node(line).strip() for line in present[start:end]]
    added = [cst.parse_statement(statement) for statement in statements if statement not in there]
    if added and start == end < len(present) and not present[end].leading_lines:
        present[end] = present[end].with_changes(leading_lines=[cst.EmptyLine(indent=False)])
    return function.with_changes(body=body.with_changes(body=[*present[:end], *added, *present[end:]]))


def _line_of(statement: Any) -> matchers.SimpleStatementLine:
    return matchers.SimpleStatementLine([statement])


def drop_if_unused(name: str, module: cst.Module) -> cst.Module:
    """Remove the top-level import of a name, once nothing relies on it."""
    search = _Reliance(name)
    module.visit(search)
    if search.is_relied_on:
        return module
    body: list[cst.SimpleStatementLine | cst.BaseCompoundStatement] = []
    carried: list[cst.EmptyLine] = []  # What stood above a removed line stays.
    for line in module.body:
        if carried:
            own = line.leading_lines
            line = line.with_changes(
                leading_lines=[*carried, *own] if not own or any(e.comment for e in carried) else own
            )
            carried = []
        small = line.body[0] if isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1 else None
        if (
            isinstance(small, cst.Import | cst.ImportFrom)
            and _binds(small, name)
            and not isinstance(small.names, cst.ImportStar)
        ):
            kept = [alias for alias in small.names if _bound(alias) != name]
            if not kept:
                carried = list(line.leading_lines)
                continue
            kept[-1] = kept[-1].with_changes(comma=small.names[-1].comma)
            line = line.with_changes(body=[small.with_changes(names=kept)])
        if not body and not any(empty.comment for empty in line.leading_lines):
            line = line.with_changes(leading_lines=[])
        body.append(line)
    return module.with_changes(body=body)


def _bound(alias: cst.ImportAlias) -> str:
    return alias.evaluated_alias or alias.evaluated_name.partition(".")[0]


def _binds(node: cst.CSTNode, name: str) -> bool:
    names = node.names if isinstance(node, cst.Import | cst.ImportFrom) else ()
    return not isinstance(names, cst.ImportStar) and any(_bound(alias) == name for alias in names)


class _Reliance(cst.CSTVisitor):
    """Looks for a use of a name outside the functions that import it themselves."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_relied_on = False

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.FunctionDef):
            lines = [line for line in node.body.body if isinstance(line, cst.SimpleStatementLine)]
            if any(_binds(small, self.name) for line in lines for small in line.body):
                for part in (node.params, node.returns, *node.decorators):
                    if part is not None:
                        part.visit(self)
                return False
        if isinstance(node, cst.Attribute):
            node.value.visit(self)
            return False
        if isinstance(node, cst.Name):
            self.is_relied_on |= node.value == self.name
        elif isinstance(node, cst.SimpleString):  # As in `__all__`, or a quoted annotation.
            self.is_relied_on |= node.raw_value.partition(".")[0].partition("[")[0] == self.name
        return not isinstance(node, cst.Import | cst.ImportFrom)
