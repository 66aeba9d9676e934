"""Finding the tools that reach a file, so that a change to a helper alone is checked too."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator

from toolpen_lint.project.project import Project
from toolpen_lint.project.scopes import Definition, External, Module, Scope, Symbol, Variable
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in

_WORD = re.compile(r"\w+")


def tools_reaching(project: Project, changed: Collection[str]) -> dict[str, set[str]]:
    """Return, by file, the names of the other files' tools that use something of `changed`."""
    search = _Search(set(changed))
    exported = {path: _own_names(project.load(path)) for path in changed}
    stems = {project.load(path).qualified.rpartition(".")[2] for path in changed}
    pending = list(changed)
    found: dict[str, set[str]] = {}
    while pending:
        source = project.load(pending.pop())
        for module in _importers(source, exported[source.path], changed):
            candidates = _candidates(module, stems.union(*exported.values()))
            names = {name for name in candidates if search.reaches(module.member(name))}
            if not names <= exported.setdefault(module.path, set()):
                exported[module.path] |= names
                pending.append(module.path)
            tools = {tool.name for tool in tools_in(module) if search.is_reached_by(tool)}
            if tools:
                found[module.path] = tools
    return found


def _own_names(module: Module) -> set[str]:
    return set(module.bindings) - {"*"}


def _candidates(module: Module, reaching: set[str]) -> set[str]:
    """Return the names that a module offers, less those imported under no name of `reaching`.

    Following these would parse all that a package's `__init__.py` gathers. If one turns out to
    reach the change, its module's importers are searched again.
    """
    names = set(reaching) if "*" in module.bindings else set()
    for name in _own_names(module):
        for binding in module.bindings[name]:
            imported = binding.alias if isinstance(binding.node, ast.ImportFrom) else None
            if imported is None or imported.name in reaching:
                names.add(name)
    return names


def _importers(source: Module, names: set[str], changed: Collection[str]) -> Iterator[Module]:
    """Yield the modules that may import one of `names` from `source`. Others are not parsed."""
    view, word = source.view, source.qualified.rpartition(".")[2]
    paths = set(view.find("import", importing=[word]))
    if os.path.basename(source.path) == "__init__.py":  # `from . import name` has no such word.
        paths.update(view.find(r"from \.+ import", importing=names))
    for path in sorted(paths - {source.path, *changed}):
        text = view.read_code(path)
        if "import *" in text or not names.isdisjoint(_WORD.findall(text)):
            yield view.load(path)


class _Search:
    """Follows the names that a definition or a value uses, and those that they use in turn."""

    def __init__(self, targets: set[str]) -> None:
        self._targets = targets
        self._uses: dict[Symbol, list[Symbol]] = {}
        self._dead_ends: set[Symbol] = set()

    def is_reached_by(self, tool: ToolDefinition) -> bool:
        # A class's object may be handed its helpers wherever it is made.
        made = tool.module.calls(tool.owner.node.name) if tool.owner else ()
        given = [*tool.options.values(), *made]
        used = [symbol for node, scope in given for symbol in _symbols(node, scope)]
        return any(map(self.reaches, [tool.definition, tool.owner, *used]))

    def reaches(self, start: Symbol | None) -> bool:
        if start is None:
            return False
        seen, pending = {start}, [start]
        while pending:
            symbol = pending.pop()
            if isinstance(symbol, External) or symbol in self._dead_ends:
                continue
            scope = symbol.scope if isinstance(symbol, Variable) else symbol
            if scope.module.path in self._targets:
                return True
            new = set(self._used_by(symbol)) - seen
            seen |= new
            pending += new
        self._dead_ends |= seen
        return False

    def _used_by(self, symbol: Symbol) -> list[Symbol]:
        if symbol not in self._uses:
            if isinstance(symbol, Variable):
                nodes = [each.value for each in symbol.scope.bindings[symbol.name] if each.value]
                used = [found for node in nodes for found in _symbols(node, symbol.scope)]
            elif isinstance(symbol, Definition):
                used = [*_symbols(symbol.node, symbol), *symbol.children.values()]
            else:
                used = []  # Of a module, only what is named is used.
            self._uses[symbol] = used
        return self._uses[symbol]


def _symbols(root: ast.AST, scope: Scope) -> Iterator[Symbol]:
    for node in ast.walk(root):
        if isinstance(node, ast.Name | ast.Attribute):
            symbol = scope.resolve(node)
            if symbol is not None:
                yield symbol
