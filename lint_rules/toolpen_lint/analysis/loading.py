"""What importing a tool's modules does: which others it loads, and what it reads."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from toolpen_lint.analysis.reach import Reach, reach_of
from toolpen_lint.flow.domain.effects import Summary
from toolpen_lint.flow.interpreter.interpreter import Interpreter
from toolpen_lint.flow.state.frame import Frame
from toolpen_lint.project.bindings import blocks
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Module, last_name
from toolpen_lint.tools.definition import ToolDefinition

Import = ast.Import | ast.ImportFrom

# Calls that work whether or not a variable is set.
_TOLERANT_CALLS = frozenset({"getenv", "get", "print", "bool", "str", "debug", "info", "warning"})


def import_time_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements that an import may run, those in blocks and classes included."""
    for statement in body:
        if _is_skipped_on_import(statement):
            yield from import_time_statements(getattr(statement, "orelse", []))
            continue
        yield statement
        inner = [statement.body] if isinstance(statement, ast.ClassDef) else blocks(statement)
        for block in inner:
            yield from import_time_statements(block)


def _is_skipped_on_import(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If):
        return False
    test = statement.test
    if isinstance(test, ast.Compare):
        return last_name(test.left) == "__name__" and isinstance(test.ops[0], ast.Eq)
    return last_name(test) == "TYPE_CHECKING"


def imported_modules(module: Module, statement: Import) -> list[Module]:
    """Return the project's modules that an import statement loads, parent packages included."""
    level = getattr(statement, "level", 0)
    names = [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        base = statement.module or ""
        names = [base, *(f"{base}.{name}".lstrip(".") for name in names)]
    found = []
    for name in names:
        parts = name.split(".")
        for end in range(0 if level else 1, len(parts) + 1):
            found.append(module.import_module(".".join(parts[:end]), level))
    return [other for other in dict.fromkeys(found) if other is not None]


def loaded_modules(tool: ToolDefinition) -> list[Module]:
    """Return every module of the project that loading and calling a tool imports."""
    reach = reach_of(tool, exact=True)
    found = dict.fromkeys([tool.module, *reach.modules])
    for function in reach.functions:
        if "import " in function.text:
            for node in ast.walk(function.node):
                if isinstance(node, Import):
                    found |= dict.fromkeys(imported_modules(function.module, node))
    pending = list(found)
    for module in pending:
        for other in _direct_imports(module):
            if other not in found:
                found[other] = None
                pending.append(other)
    return pending


@memoized
def _direct_imports(module: Module) -> list[Module]:
    depth = module.qualified.count(".") + module.path.endswith("__init__.py")
    packages = [module.import_module("", level) for level in range(1, depth + 1)]
    imported = [package for package in packages if package is not None]
    for statement in import_time_statements(module.node.body):
        if isinstance(statement, Import):
            imported += imported_modules(module, statement)
    return imported


@memoized
def import_reach(module: Module) -> Reach:
    """Return the effects of those top-level statements that can make an import fail."""
    interpreter = Interpreter(may_skip=False, follows_definitions=True)
    summary = Summary(module)
    for statement in import_time_statements(module.node.body):
        for expression in _fallible_expressions(statement):
            frame = Frame(interpreter, module, module, summary, {})
            work = partial(interpreter.evaluate, frame, expression)
            interpreter.guarded(frame, statement, work)
    interpreter.finish()
    return Reach(summary)


def _fallible_expressions(statement: ast.stmt) -> list[ast.expr]:
    if isinstance(statement, ast.Assert):
        return [statement.test]
    if isinstance(statement, ast.If):
        last = statement.body[-1]
        is_exit = isinstance(last, ast.Expr) and last_name(last.value) in ("exit", "quit")
        return [statement.test] if is_exit or isinstance(last, ast.Raise) else []
    if isinstance(statement, ast.With):
        return [item.context_expr for item in statement.items]
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr) or not statement.value:
        return []
    for node in ast.walk(statement.value):
        if isinstance(node, ast.Subscript):
            return [statement.value]
        if isinstance(node, ast.Call) and last_name(node) not in _TOLERANT_CALLS:
            return [statement.value]
    return []
