"""Moving an import from the top of a module into a function, with libcst."""

from __future__ import annotations

import libcst as cst

from toolpen_lint.fixes.grant_syntax import as_block


def import_inside(statements: list[str], function: cst.FunctionDef) -> cst.FunctionDef:
    """Put import statements in a function, after its docstring and the imports that it has."""
    block = as_block(function.body)
    lines = list(block.body)
    start = end = int(function.get_docstring() is not None)
    while end < len(lines) and _import_of(lines[end]):
        end += 1
    present = [cst.Module([]).code_for_node(line).strip() for line in lines[start:end]]
    added = [cst.parse_statement(statement) for statement in statements if statement not in present]
    if added and start == end < len(lines) and not getattr(lines[end], "leading_lines", None):
        lines[end] = lines[end].with_changes(leading_lines=[cst.EmptyLine(indent=False)])
    return function.with_changes(body=block.with_changes(body=[*lines[:end], *added, *lines[end:]]))


def drop_if_unused(name: str, module: cst.Module) -> cst.Module:
    """Remove the top-level import of a name, once nothing relies on it."""
    search = _Reliance(name)
    module.visit(search)
    if search.is_relied_on:
        return module
    body: list[cst.SimpleStatementLine | cst.BaseCompoundStatement] = []
    above: list[cst.EmptyLine] = []  # What stood above a removed line stays.
    for line in module.body:
        if above and (_has_comment(above) or not line.leading_lines):
            line = line.with_changes(leading_lines=[*above, *line.leading_lines])
        statement, above = _import_of(line), []
        aliases = _aliases(statement)
        kept = [alias for alias in aliases if _bound(alias) != name]
        if statement and aliases and not kept:
            above = list(line.leading_lines)
            continue
        if statement and len(kept) < len(aliases):
            kept[-1] = kept[-1].with_changes(comma=aliases[-1].comma)
            line = line.with_changes(body=[statement.with_changes(names=kept)])
        if not body and not _has_comment(list(line.leading_lines)):
            line = line.with_changes(leading_lines=[])
        body.append(line)
    return module.with_changes(body=body)


def _has_comment(lines: list[cst.EmptyLine]) -> bool:
    return any(line.comment for line in lines)


def _import_of(line: cst.CSTNode) -> cst.Import | cst.ImportFrom | None:
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) != 1:
        return None
    only = line.body[0]
    return only if isinstance(only, cst.Import | cst.ImportFrom) else None


def _aliases(statement: cst.Import | cst.ImportFrom | None) -> list[cst.ImportAlias]:
    if statement is None or isinstance(statement.names, cst.ImportStar):
        return []
    return list(statement.names)


def _bound(alias: cst.ImportAlias) -> str:
    return alias.evaluated_alias or alias.evaluated_name.partition(".")[0]


class _Reliance(cst.CSTVisitor):
    """Looks for a use of a name outside the functions that import it themselves."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_relied_on = False

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.FunctionDef) and self._imports_it(node):
            for part in filter(None, (node.params, node.returns, *node.decorators)):
                part.visit(self)
            return False
        if isinstance(node, cst.Attribute):
            node.value.visit(self)
        elif isinstance(node, cst.Name):
            self.is_relied_on |= node.value == self.name
        elif isinstance(node, cst.SimpleString):  # As in `__all__`, or a quoted annotation.
            self.is_relied_on |= node.raw_value.partition(".")[0].partition("[")[0] == self.name
        return not isinstance(node, cst.Import | cst.ImportFrom | cst.Attribute)

    def _imports_it(self, function: cst.FunctionDef) -> bool:
        return any(
            _bound(alias) == self.name
            for line in function.body.body
            for alias in _aliases(_import_of(line))
        )
