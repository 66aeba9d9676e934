"""Scopes, and what the names in them stand for, across the modules of a project."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from toolpen_lint.project.bindings import Binding, FunctionNode, collect_bindings

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module

_MAX_STEPS = 40  # Of aliases and re-exports for one name. Only a cycle takes more.
_BUILTINS = frozenset(vars(builtins))


class External(NamedTuple):
    """Something from outside the project, by the dotted name that it was imported under."""

    qualified: str


class Variable(NamedTuple):
    """A name that is assigned, or is a parameter. `value` is its last plain assignment, if it has one."""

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
    """A module, class or function. Each exists once, so it can be a key. Names are collected on first use."""

    node: ast.Module | ast.ClassDef | FunctionNode
    module: Module
    parent: Scope | None
    qualified: str

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """Room for what a rule works out about this scope. It is dropped together with the syntax tree."""
        return {}

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """The statements that bind each name here, in source order. `import *` is under "*"."""
        return collect_bindings(self.node)

    @cached_property
    def children(self) -> dict[ast.AST, Function | Class]:
        """The functions and classes defined directly in this scope, by node, in source order."""
        nodes = [
            b.node
            for bound in self.bindings.values()
            for b in bound
            if isinstance(b.node, _DEFINITIONS)
        ]
        nodes.sort(key=lambda node: node.lineno)
        return {
            node: Class(node, self) if isinstance(node, ast.ClassDef) else Function(node, self)
            for node in nodes
        }

    def definitions(self) -> Iterator[Function | Class]:
        """Every function and class within this scope, however deep, in source order."""
        for child in self.children.values():
            yield child
            if child.module.may_define_within(child.node):
                yield from child.definitions()

    def binder(self, name: str) -> Scope | None:
        """Give the scope whose binding of `name` is seen from here."""
        scope: Scope | None = self
        while scope is not None:
            if (scope is self or not isinstance(scope, Class)) and name in scope.bindings:
                return scope
            scope = scope.parent
        return None

    def lookup(self, name: str, steps: int = 0) -> Symbol | None:
        """Give what a bare name stands for here, through imports, re-exports and aliases."""
        if scope := self.binder(name):
            return scope.own(name, steps)
        if name in _BUILTINS:
            return External(f"builtins.{name}")
        return self.module.starred(name, steps)

    def own(self, name: str, steps: int = 0) -> Symbol | None:
        """Give what this very scope binds to `name`."""
        symbol = self._symbols.get(name)
        if symbol is None:
            symbol = self._work_out(name, steps)
            if (
                symbol is not None and not steps
            ):  # Further in, a cycle of imports may have cut the search short.
                self._symbols[name] = symbol
        return symbol

    @cached_property
    def _symbols(self) -> dict[str, Symbol]:
        return {}

    def _work_out(self, name: str, steps: int) -> Symbol | None:
        bound = self.bindings.get(name)
        if not bound or steps > _MAX_STEPS:
            return None
        # An import outranks the stand-in of its `except ImportError`, and a value outranks a bare declaration.
        imports = [b for b in bound if b.alias]
        if len(imports) > 1:  # Of several, the last that is sure to run counts.
            imports = [b for b in imports if b.node in self.node.body][-1:] or imports
        binding = imports[0] if imports else next((b for b in bound[::-1] if b.is_value), bound[-1])
        if binding.alias:
            return self.module.imported(binding, steps + 1)
        if isinstance(binding.node, _DEFINITIONS):
            return self.children[binding.node]
        if (
            isinstance(binding.value, ast.Name | ast.Attribute)
            and sum(b.is_value for b in bound) == 1
        ):
            # In a class, `name = name` reads the enclosing scope's.
            reads_itself = isinstance(binding.value, ast.Name) and binding.value.id == name
            source = self.parent if reads_itself and self.parent else self
            if aliased := source.resolve(binding.value, steps + 1):
                return aliased
        annotation = next((b.annotation for b in bound if b.annotation), None)
        return Variable(self, name, binding.node, binding.value, annotation)

    def member(self, name: str, steps: int = 0) -> Symbol | None:
        """Give what `this.name` stands for."""
        return None

    def resolve(self, node: ast.AST, steps: int = 0) -> Symbol | None:
        """Give what a name or dotted name stands for. Attributes of variables, and other expressions, give None."""
        if isinstance(node, ast.Name):
            return self.lookup(node.id, steps)
        if not isinstance(node, ast.Attribute):
            return None
        owner = self.resolve(node.value, steps)
        if isinstance(owner, External):
            return External(f"{owner.qualified}.{node.attr}")
        return owner.member(node.attr, steps + 1) if isinstance(owner, Scope) else None

    def qualify(self, node: ast.AST) -> str | None:
        """Give the full dotted name of what `node` stands for, such as "os.path.join" or "builtins.open"."""
        symbol = self.resolve(node)
        return None if symbol is None or isinstance(symbol, Variable) else symbol.qualified

    def follow(self, node: ast.expr) -> Expression:
        """Go from a variable that is assigned once to the expression assigned. Anything else is given back."""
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


class Definition(Scope):
    node: FunctionNode | ast.ClassDef
    parent: Scope

    def __init__(self, node: FunctionNode | ast.ClassDef, parent: Scope) -> None:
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
        """This class and its ancestors, nearest first. A base that cannot be followed is `External("?")`."""
        if self._lineage is None:
            self._lineage = [self]  # What a class that is its own ancestor sees.
            found: list[Class | External] = [self]
            for node in self.node.bases:
                base = self._base(node.value if isinstance(node, ast.Subscript) else node)
                found += base.lineage if isinstance(base, Class) else [base]
            # Keeping each class's last place puts a shared base after all that derive from it.
            self._lineage = [
                self,
                *(base for base in reversed(dict.fromkeys(reversed(found))) if base is not self),
            ]
        return self._lineage

    def _base(self, node: ast.expr) -> Class | External:
        base = self.parent.resolve(node)
        return base if isinstance(base, Class | External) else External("?")

    def member(self, name: str, steps: int = 0) -> Symbol | None:
        """Give a method or class attribute, inherited ones included, as far as the project defines them."""
        for ancestor in self.lineage:
            if isinstance(ancestor, Class) and name in ancestor.bindings:
                return ancestor.own(name, steps)
        return None


def last_name(node: ast.AST) -> str:
    """Give the last word of a name, dotted name, call or subscript: "tool" for `server.tool()`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return (
        node.id
        if isinstance(node, ast.Name)
        else node.attr
        if isinstance(node, ast.Attribute)
        else ""
    )


_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
Symbol = External | Variable | Scope
