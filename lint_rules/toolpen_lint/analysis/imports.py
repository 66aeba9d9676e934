"""The import statements that must succeed for a tool to load and run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from toolpen_lint.analysis.loading import import_time_statements
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import Step
from toolpen_lint.project.bindings import Binding
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import (
    Definition,
    External,
    Module,
    Scope,
    Symbol,
    Variable,
    last_name,
)
from toolpen_lint.tools.definition import ToolDefinition

_MAX_REEXPORTS = 5


def required_imports(
    tool: ToolDefinition, is_wanted: Callable[[str], bool], *, exact: bool = False
) -> Iterator[tuple[str, Effect]]:
    """Yield the outside modules that a tool cannot do without, each with its import statement."""
    reach = reach_of(tool, exact=exact)
    unseen = reach.skipped_modules - reach.modules.keys()
    if any(is_wanted(name) for module in unseen for name, _ in _top_level_imports(module)):
        reach = reach_of(tool, exact=True)  # Skipped code may need it.
    for module, chain in reach.modules.items():
        for name, node in _top_level_imports(module):
            if is_wanted(name):
                yield name, Effect(Kind.IMPORT, Step(module, node), name, calls=chain)
    for effect in reach.of(Kind.IMPORT):
        name = effect.name.partition(".")[0]
        if name.isidentifier() and is_wanted(name) and not effect.at.module.import_module(name):
            step = _statement_of(effect.at)
            if not _has_fallback(step):
                calls = () if step.module is tool.module else effect.calls
                yield name, effect._replace(at=step, calls=calls)


@memoized
def _top_level_imports(module: Module) -> list[tuple[str, ast.AST]]:
    return _outside_imports(module, module.node.body)


@memoized
def import_statements(module: Module) -> list[tuple[str, bool]]:
    """Return each outside module that importing this one asks for, and if it has a fallback."""
    outside = _outside_imports(module, list(import_time_statements(module.node.body)))
    return [(name, _has_fallback(Step(module, node))) for name, node in outside]


def _outside_imports(module: Module, body: list[ast.stmt]) -> list[tuple[str, ast.AST]]:
    every = _absolute_imports(body)
    return [(name, node) for name, node in every if not module.import_module(name)]


def _absolute_imports(body: list[ast.stmt]) -> Iterator[tuple[str, ast.alias | ast.ImportFrom]]:
    for statement in body:
        if type(statement) is ast.Import:
            yield from ((alias.name.partition(".")[0], alias) for alias in statement.names)
        elif type(statement) is ast.ImportFrom and statement.module and not statement.level:
            yield statement.module.partition(".")[0], statement


def _statement_of(use: Step) -> Step:
    """Go from the use of a module-level name to its import, through the project's re-exports."""
    step, name = use, getattr(use.node, "id", "")
    for _ in range(_MAX_REEXPORTS):
        imports = (binding for binding in step.module.bindings.get(name, ()) if binding.alias)
        binding = next(imports, None)
        if binding is None or binding.alias is None:
            break
        step, statement, name = Step(step.module, binding.alias), binding.node, binding.alias.name
        if not isinstance(statement, ast.ImportFrom):
            break
        source = step.module.import_module(statement.module or "", statement.level)
        if not source or not source.bindings.get(name):
            break
        step = Step(source, source.bindings[name][0].node)
    return step


def is_anticipated(step: Step) -> bool:
    """Return whether the code expects that an import may fail, as for an optional feature."""
    return _on_failure(step) is not None


def _has_fallback(step: Step) -> bool:
    """Return whether the code goes on without an import that fails."""
    last = _on_failure(step)
    return last is not None and not _gives_up(last)


def _on_failure(step: Step) -> ast.stmt | None:
    """Return the last statement that runs because an import failed, if that is caught."""
    line = getattr(step.node, "lineno", 0)
    for node, _ in step.module.nodes_on([line]):
        if isinstance(node, ast.With) and "ImportError" in ast.unparse(node.items[0]):
            return ast.Pass()
        if isinstance(node, ast.Try) and line <= (node.body[-1].end_lineno or 0):
            for handler in node.handlers:
                if _catches_failed_import(node, handler):
                    return handler.body[-1]
    return None


def _catches_failed_import(attempt: ast.Try, handler: ast.ExceptHandler) -> bool:
    caught = {last_name(kind) for kind in getattr(handler.type, "elts", [handler.type]) if kind}
    if caught & {"ImportError", "ModuleNotFoundError"}:
        return True
    is_only_imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in attempt.body)
    return is_only_imports and caught <= {"Exception"}


def _gives_up(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        text = ast.unparse(statement).lower()
        return any(word in text for word in ("install", "error", "requir", "available"))
    return isinstance(statement, ast.Raise)


def mentioned_modules(start: Definition) -> set[str]:
    """Return the outside modules named in a definition, or in any that it leads to."""
    found: set[str] = set()
    pending: list[tuple[ast.AST, Scope]] = [(start.node, start)]
    seen = set(pending)
    for root, scope in pending:
        for symbol in _symbols(root, scope):
            named: list[tuple[ast.AST, Scope]] = []
            if isinstance(symbol, External):
                found.add(symbol.qualified.partition(".")[0])
            elif isinstance(symbol, Definition):
                named = [(symbol.node, symbol)]
            elif isinstance(symbol, Variable):
                named = [
                    (b.value, symbol.scope) for b in symbol.scope.bindings[symbol.name] if b.value
                ]
            pending += [each for each in named if each not in seen]
            seen.update(named)
    return found


def _symbols(root: ast.AST, scope: Scope) -> list[Symbol | None]:
    symbols = []
    for node in ast.walk(root):
        if isinstance(node, ast.Import | ast.ImportFrom):
            symbols += [scope.module.imported(Binding(node, alias=alias)) for alias in node.names]
        elif isinstance(node, ast.Name | ast.Attribute):
            symbols.append(scope.resolve(node))
            # Either of two alternative imports may be the one in use.
            bound = scope.module.bindings.get(getattr(node, "id", ""), ())
            symbols += [scope.module.imported(binding) for binding in bound[1:] if binding.alias]
    return symbols
