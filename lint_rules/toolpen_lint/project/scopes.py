"""Modules, classes and functions, and what the names in them stand for across a project."""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
import typing
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from toolpen_lint.project.bindings import DEFINITIONS, Binding, FunctionNode, collect_bindings
from toolpen_lint.project.import_paths import ImportResolver
from toolpen_lint.project.positions import FileText, children_on
from toolpen_lint.project.source import Source
from toolpen_lint.project.view import FileView

_MAX_STEPS = 40  # Of aliases and re-exports for one name. Only a cycle takes more.
_BUILTINS = frozenset(vars(builtins))


class External(NamedTuple):
    """Something from outside the project, by the dotted name that it was imported under."""

    qualified: str


class Variable(NamedTuple):
    """A name that is assigned, or is a parameter. `value` is its last plain assignment."""

    scope: Scope
    name: str
    node: ast.AST
    value: ast.expr | None
    annotation: ast.expr | None


class Expression(NamedTuple):
    """An expression, with the scope that gives its names their meaning."""

    node: ast.expr
    scope: Scope


class Scope:
    """A module, class or function. Each exists once, so it can be a key."""

    node: ast.Module | ast.ClassDef | FunctionNode
    module: Module
    parent: Scope | None
    qualified: str

    def __init__(self) -> None:
        self.memo: dict[Any, Any] = {}
        """Room for results about this scope, which are dropped with the syntax tree."""
        self._symbols: dict[str, Symbol] = {}

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """The statements that bind each name here, in source order. `import *` is under "*"."""
        return collect_bindings(self.node)

    @cached_property
    def children(self) -> dict[ast.AST, Function | Class]:
        """The functions and classes defined directly in this scope, by node, in source order."""
        bound = (binding.node for each in self.bindings.values() for binding in each)
        nodes = [node for node in bound if isinstance(node, DEFINITIONS)]
        nodes.sort(key=lambda node: node.lineno)
        return {
            node: Class(node, self) if isinstance(node, ast.ClassDef) else Function(node, self)
            for node in nodes
        }

    def functions(self) -> list[Function]:
        """The functions or methods that this scope itself defines, in source order."""
        return [child for child in self.children.values() if isinstance(child, Function)]

    def definitions(self) -> Iterator[Function | Class]:
        """Every function and class within this scope, however deep, in source order."""
        for child in self.children.values():
            yield child
            if child.module.may_define_within(child.node):
                yield from child.definitions()

    def binder(self, name: str) -> Scope | None:
        """Return the scope whose binding of `name` is seen from here."""
        scope: Scope | None = self
        while scope is not None:
            if (scope is self or not isinstance(scope, Class)) and name in scope.bindings:
                return scope
            scope = scope.parent
        return None

    def lookup(self, name: str, steps: int = 0) -> Symbol | None:
        """Return what a bare name stands for here, through imports, re-exports and aliases."""
        scope = self.binder(name)
        if scope:
            return scope.own(name, steps)
        if name in _BUILTINS:
            return External(f"builtins.{name}")
        return self.module.starred(name, steps)

    def own(self, name: str, steps: int = 0) -> Symbol | None:
        """Return what this very scope binds to `name`."""
        symbol = self._symbols.get(name)
        if symbol is None:
            symbol = self._find_own(name, steps)
            # Further in, a cycle of imports may have cut the search short.
            if symbol is not None and not steps:
                self._symbols[name] = symbol
        return symbol

    def _find_own(self, name: str, steps: int) -> Symbol | None:
        bound = self.bindings.get(name)
        if not bound or steps > _MAX_STEPS:
            return None
        binding = self._deciding_binding(bound)
        if binding.alias:
            return self.module.imported(binding, steps + 1)
        if isinstance(binding.node, DEFINITIONS):
            return self.children[binding.node]
        is_assigned_once = sum(each.is_value for each in bound) == 1
        if is_assigned_once and isinstance(binding.value, ast.Name | ast.Attribute):
            # In a class, `name = name` reads the enclosing scope's.
            reads_itself = isinstance(binding.value, ast.Name) and binding.value.id == name
            source = self.parent if reads_itself and self.parent else self
            aliased = source.resolve(binding.value, steps + 1)
            if aliased:
                return aliased
        annotation = next((each.annotation for each in bound if each.annotation), None)
        return Variable(self, name, binding.node, binding.value, annotation)

    def _deciding_binding(self, bound: list[Binding]) -> Binding:
        # An import outranks the fallback in its `except ImportError`.
        imports = [binding for binding in bound if binding.alias]
        if len(imports) > 1:
            unconditional = [binding for binding in imports if binding.node in self.node.body]
            imports = unconditional[-1:] or imports
        if imports:
            return imports[0]
        return next((binding for binding in reversed(bound) if binding.is_value), bound[-1])

    def member(self, name: str, steps: int = 0) -> Symbol | None:
        """Return what `this.name` stands for."""
        return None

    def resolve(self, node: ast.AST, steps: int = 0) -> Symbol | None:
        """Return what a name or dotted name stands for; None for a variable's attribute."""
        if isinstance(node, ast.Name):
            return self.lookup(node.id, steps)
        if not isinstance(node, ast.Attribute):
            return None
        owner = self.resolve(node.value, steps)
        if isinstance(owner, External):
            return External(f"{owner.qualified}.{node.attr}")
        return owner.member(node.attr, steps + 1) if isinstance(owner, Scope) else None

    def qualify(self, node: ast.AST) -> str | None:
        """Return the full name of what `node` stands for: "os.path.join", "builtins.open"."""
        symbol = self.resolve(node)
        return None if symbol is None or isinstance(symbol, Variable) else symbol.qualified

    def follow(self, node: ast.expr) -> Expression:
        """Return the value of a variable that is assigned once. Any other node is its own value."""
        found = Expression(node, self)
        if type(node) is not ast.Name and type(node) is not ast.Attribute:
            return found
        for _ in range(_MAX_STEPS):
            symbol = found.scope.resolve(found.node)
            if not isinstance(symbol, Variable) or symbol.value is None:
                break
            if sum(binding.is_value for binding in symbol.scope.bindings[symbol.name]) > 1:
                break
            found = Expression(symbol.value, symbol.scope)
        return found


class Module(FileText, Scope):
    """A parsed file. One that cannot be parsed has a `source.problem`, and an empty tree."""

    node: ast.Module

    def __init__(self, path: str, source: Source, view: FileView[Module]) -> None:
        super().__init__()
        self.path, self.source, self.view = path, source, view
        self.node, self.text = source.tree, source.text
        self.module, self.parent = self, None
        self._imports = ImportResolver(path, view.root, view.settings.source_folders, view.listing)
        self.import_root, self.qualified = self._imports.import_root, self._imports.module_name
        self._starring: set[str] = set()

    def import_module(self, name: str, level: int = 0) -> Module | None:
        """Return the module that this one would get by importing `name`, if it is the project's."""
        path = self._imports.find(name, level)
        return self.view.load(path) if path else None

    def imported(self, binding: Binding, steps: int = 0) -> Symbol | None:
        """Return what an import statement of this module binds."""
        statement, alias = binding.node, binding.alias
        assert alias is not None
        if isinstance(statement, ast.Import):
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            target = self.import_module(alias.name)
            # Python too takes an installed package over a bare folder of its name.
            is_own = target is not None and not target.is_bare_folder
            if target and target.import_root == self.import_root and target.is_in_namespace:
                is_own = False
            return (is_own and self.import_module(name)) or External(name)
        assert isinstance(statement, ast.ImportFrom)
        source = self.import_module(statement.module or "", statement.level)
        found: Symbol | None = None
        if source is self:  # A package's `from . import child`.
            found = self._submodule(alias.name)
        elif source:
            found = source.member(alias.name, steps)
        if found or statement.level:
            return found
        # A folder of the project may share a library's name, as `agents` and `mcp` often do.
        return External(f"{statement.module}.{alias.name}")

    @cached_property
    def imported_packages(self) -> set[str]:
        """The first word of each module that is imported outside functions and classes."""
        imports = (first for first, *_ in self.bindings.values())
        names = (
            getattr(each.node, "module", "") or each.alias.name for each in imports if each.alias
        )
        return {name.partition(".")[0] for name in names}

    @cached_property
    def is_test(self) -> bool:
        return self.view.is_test(self.path)

    @cached_property
    def is_example(self) -> bool:
        return self.view.is_example(self.path)

    @property
    def is_in_namespace(self) -> bool:
        """Whether a package imports from itself by a longer name, as `ns.tools.requests` would."""
        return f".{os.path.basename(self.import_root)}.{self.qualified}." in self.text

    @property
    def is_bare_folder(self) -> bool:
        folder, name = os.path.split(self.path)
        return name == "__init__.py" and name not in self.view.listing(folder).files

    def member(self, name: str, steps: int = 0) -> Symbol | None:
        return self.own(name, steps) or self._submodule(name) or self.starred(name, steps)

    def _submodule(self, name: str) -> Module | None:
        return self.import_module(name, 1) if os.path.basename(self.path) == "__init__.py" else None

    def starred(self, name: str, steps: int = 0) -> Symbol | None:
        """Return what `import *` binds to `name`. A name found nowhere else is a library's."""
        if "*" not in self.bindings or name in self._starring:
            return None
        self._starring.add(name)
        guesses: list[Symbol | None] = []
        try:
            for binding in reversed(self.bindings["*"]):
                assert isinstance(binding.node, ast.ImportFrom)
                origin, level = binding.node.module or "", binding.node.level
                source = self.import_module(origin, level)
                if source:
                    found = source.own(name, steps + 1)
                    if found:
                        return found
                    guesses.append(source.starred(name, steps + 1))
                elif not level and (origin != "typing" or hasattr(typing, name)):
                    guesses.append(External(f"{origin}.{name}"))
        finally:
            self._starring.discard(name)
        return min(filter(None, guesses), key=_star_rank, default=None)

    def nodes_on(self, lines: list[int]) -> Iterator[tuple[ast.AST, Scope]]:
        """Yield each node that spans one of these sorted lines, with its scope.

        This is far faster than `ast.walk`.
        """
        pending: list[tuple[ast.AST, Scope]] = [(self.node, self)] if lines else []
        while pending:
            node, scope = pending.pop()
            yield node, scope
            inner = scope.children[node] if type(node) in DEFINITIONS else scope
            for child in reversed(children_on(node, lines)):
                pending.append((child, inner if isinstance(child, ast.stmt) else scope))

    def calls(self, *names: str) -> Iterator[tuple[ast.Call, Scope]]:
        """Yield each call whose last word is one of `names` or an alias of one, with its scope."""
        words = {name for name in names if name in self.text}
        for word in [word for word in words if f"{word} as " in self.text]:
            words.update(re.findall(rf"{word} as +(\w+)", self.text))
        lines = self.lines_holding(*(word + end for word in words for end in ("(", "[", " (")))
        for node, scope in self.nodes_on(lines):
            if isinstance(node, ast.Call) and last_name(node.func) in words:
                yield node, scope


class Definition(Scope):
    node: FunctionNode | ast.ClassDef
    parent: Scope

    def __init__(self, node: FunctionNode | ast.ClassDef, parent: Scope) -> None:
        super().__init__()
        self.node, self.parent, self.module = node, parent, parent.module
        self.qualified = f"{parent.qualified}.{node.name}"

    @cached_property
    def text(self) -> str:
        return "\n".join(self.module.lines[self.node.lineno - 1 : self.node.end_lineno])


class Function(Definition):
    node: FunctionNode

    @property
    def owner(self) -> Class | None:
        """The class of which this is a method."""
        return self.parent if isinstance(self.parent, Class) else None

    def is_decorated(self, *names: str) -> bool:
        """Whether a decorator has one of these names as its last part, such as "staticmethod"."""
        return any(last_name(decorator) in names for decorator in self.node.decorator_list)


class Class(Definition):
    node: ast.ClassDef
    _lineage: list[Class | External] | None = None

    @property
    def lineage(self) -> list[Class | External]:
        """This class and its ancestors, nearest first. An unknown base is `External("?")`."""
        if self._lineage is None:
            self._lineage = [self]  # What a class that is its own ancestor sees.
            found: list[Class | External] = [self]
            for node in self.node.bases:
                base = self._base(node.value if isinstance(node, ast.Subscript) else node)
                found += base.lineage if isinstance(base, Class) else [base]
            # Keeping each class's last place puts a shared base after all that derive from it.
            distinct = reversed(dict.fromkeys(reversed(found)))
            self._lineage = [self, *(base for base in distinct if base is not self)]
        return self._lineage

    @property
    def project_lineage(self) -> list[Class]:
        """The part of `lineage` that the project defines."""
        return [base for base in self.lineage if isinstance(base, Class)]

    def _base(self, node: ast.expr) -> Class | External:
        base = self.parent.resolve(node)
        return base if isinstance(base, Class | External) else External("?")

    def member(self, name: str, steps: int = 0) -> Symbol | None:
        """Return a method or class attribute, which may be inherited within the project."""
        for ancestor in self.lineage:
            if isinstance(ancestor, Class) and name in ancestor.bindings:
                return ancestor.own(name, steps)
        return None


def last_name(node: ast.AST) -> str:
    """Return the last word of a name, call or subscript: "tool" for `server.tool()`."""
    if type(node) is ast.Name:
        return node.id
    if type(node) is ast.Attribute:
        return node.attr
    if type(node) is ast.Call:
        return last_name(node.func)
    return last_name(node.value) if type(node) is ast.Subscript else ""


def _star_rank(guess: Symbol) -> int:
    """Rank the libraries that `import *` may have brought a name from, likeliest first."""
    package = guess.qualified.partition(".")[0] if isinstance(guess, External) else "typing"
    if package == "typing":  # Its names are known for certain.
        return 0
    return 2 if package in sys.stdlib_module_names else 1


Symbol = External | Variable | Scope
