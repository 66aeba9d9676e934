"""The import statements that must succeed for a tool to load and run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import Step
from toolpen_lint.project.module import Module
from toolpen_lint.project.scopes import last_name
from toolpen_lint.tools.definition import ToolDefinition


def required_imports(
    tool: ToolDefinition, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[str, Effect]]:
    """Return the outside modules that a tool cannot do without, each with the statement that imports it."""
    reach = reach_of(tool)
    for module, chain in reach.modules.items():
        for name, node in _loaded_by(module):
            if is_wanted(name) and not _is_own(module, node):
                yield name, Effect(Kind.IMPORT, Step(module, node), name, calls=chain)
    for effect in reach.of(Kind.IMPORT):
        name = effect.name.partition(".")[0]
        if name.isidentifier() and is_wanted(name) and not effect.at.module.import_module(name):
            step = _statement_of(effect.at)
            if not _has_fallback(step):
                yield (
                    name,
                    effect._replace(
                        at=step, calls=effect.calls if step.module is not tool.module else ()
                    ),
                )


def _loaded_by(module: Module) -> list[tuple[str, ast.alias | ast.ImportFrom]]:
    """Return what a module imports whatever happens. It cannot be loaded without, whether a tool uses that or not."""
    if _loaded_by not in module.memo:
        found: list[tuple[str, ast.alias | ast.ImportFrom]] = []
        for statement in module.node.body:
            if isinstance(statement, ast.Import):
                found += [(alias.name.partition(".")[0], alias) for alias in statement.names]
            elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
                found.append((statement.module.partition(".")[0], statement))
        module.memo[_loaded_by] = found
    loaded: list[tuple[str, ast.alias | ast.ImportFrom]] = module.memo[_loaded_by]
    return loaded


def _is_own(module: Module, node: ast.alias | ast.ImportFrom) -> bool:
    name = node.name if isinstance(node, ast.alias) else node.module or ""
    return module.import_module(name.partition(".")[0]) is not None


def _statement_of(use: Step) -> Step:
    """Go from the use of a module-level name to its import, through the project's re-exports."""
    step, name = use, getattr(use.node, "id", "")
    for _ in range(5):
        binding = next(
            (binding for binding in step.module.bindings.get(name, ()) if binding.alias), None
        )
        if binding is None or binding.alias is None:
            break
        step, statement = Step(step.module, binding.alias), binding.node
        source = isinstance(statement, ast.ImportFrom) and step.module.import_module(
            statement.module or "", statement.level
        )
        if not source or not source.bindings.get(binding.alias.name):
            break
        step, name = Step(source, source.bindings[binding.alias.name][0].node), binding.alias.name
    return step


def _has_fallback(step: Step) -> bool:
    """Return whether the code goes on without an import that fails."""
    line = getattr(step.node, "lineno", 0)
    for node, _ in step.module.nodes_on([line]):
        if isinstance(node, ast.With) and "ImportError" in ast.unparse(node.items[0]):
            return True
        if isinstance(node, ast.Try) and line <= (node.body[-1].end_lineno or 0):
            for handler in node.handlers:
                caught = {
                    last_name(kind)
                    for kind in getattr(handler.type, "elts", [handler.type])
                    if kind
                }
                is_only_imports = all(
                    isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body
                )
                if caught & {"ImportError", "ModuleNotFoundError"} or (
                    is_only_imports and caught <= {"Exception"}
                ):
                    return not _gives_up(handler.body[-1])
    return False


def _gives_up(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return any(
            word in ast.unparse(statement).lower()
            for word in ("install", "error", "requir", "available")
        )
    return isinstance(statement, ast.Raise)
