"""The modules that a tool's code names, whether or not the analysis saw that code run."""

from __future__ import annotations

import ast

from toolpen_lint.project.bindings import Binding
from toolpen_lint.project.scopes import Definition, External, Scope, Symbol, Variable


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
