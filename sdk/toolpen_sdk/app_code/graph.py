"""A project's top-level statements, each linked to those that it uses. No code is run."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import decode_source
from pathlib import Path

from toolpen_sdk.app_code.names import (
    Dotted,
    Import,
    alias_name,
    bound_names,
    read_names,
    same_scope,
)

_MAX_REEXPORTS = 20


@dataclass(eq=False)
class Statement:
    """A top-level statement, or one name of a top-level import."""

    module: Module
    node: ast.stmt
    alias: ast.alias | None = None

    @property
    def lines(self) -> range:
        first = min(one.lineno for one in (self.node, *getattr(self.node, "decorator_list", ())))
        return range(first, (self.node.end_lineno or first) + 1)

    @cached_property
    def binds(self) -> set[str]:
        return bound_names(self.alias or self.node)

    @cached_property
    def imports(self) -> list[tuple[Import, ast.alias]]:
        """Every name that it imports, in its functions too."""
        nodes = [node for node in ast.walk(self.node) if isinstance(node, Import)]
        return [(node, one) for node in nodes for one in node.names if self.alias in (None, one)]

    @cached_property
    def libraries(self) -> set[str]:
        """The top-level modules that it imports from outside the project."""
        return {
            (getattr(node, "module", None) or alias.name).partition(".")[0]
            for node, alias in self.imports
            if not self.module.project.locate(self.module, node, alias)
        }

    @cached_property
    def loads(self) -> set[Module]:
        """The project's modules that it imports."""
        project = self.module.project
        found = (project.locate(self.module, node, alias) for node, alias in self.imports)
        return {module for one in found if one for module in one.loaded}

    @cached_property
    def uses(self) -> set[Statement]:
        """The statements that bind what it reads, in any module of the project."""
        reads = read_names(self.node)
        used = {one for name in reads for one in self.module.look_up(name)}
        at_top = set(map(id, same_scope(self.node))) if self.imports else set()
        for node, alias in self.imports:
            found = self.module.project.locate(self.module, node, alias)
            is_lazy = id(node) not in at_top
            if found and alias.name != "*" and (found.name or is_lazy):
                used.update(
                    found.module.look_up(found.name) if found.name else found.module.whole()
                )
        if ("globals",) in reads or ("sys", "modules") in reads:
            used.update(self.module.whole())
        return used - {self}


@dataclass(frozen=True)
class Imported:
    """What one name of an import refers to: a name in a module, or the module itself."""

    module: Module
    name: Dotted
    loaded: tuple[Module, ...]


@dataclass(eq=False)
class Module:
    """A Python file. A folder with no `__init__.py` reads as an empty one."""

    project: Project
    path: Path
    text: str = ""
    statements: list[Statement] = field(default_factory=list)

    @cached_property
    def read(self) -> set[Statement]:
        """The statements that any of this module's own use."""
        return {used for statement in self.statements for used in statement.uses}

    @cached_property
    def _binders(self) -> dict[str, list[Statement]]:
        binders: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.binds:
                binders.setdefault(name, []).append(statement)
        return binders

    def whole(self) -> list[Statement]:
        """Return what code may read from a module that it handles as an object."""
        return [one for one in self.statements if one.binds and not one.libraries]

    def look_up(self, name: Dotted, depth: int = 0) -> Iterator[Statement]:
        """Yield the statements behind a dotted name, following it into imported modules."""
        if depth > _MAX_REEXPORTS:
            return
        if not name:
            yield from self.whole()
            return
        binders = self._binders.get(name[0], [])
        yield from binders
        for statement in binders:
            yield from self._follow(statement, name, depth + 1)
        if binders:
            return
        for statement in self._binders.get("*", []):
            inner = list(self._follow(statement, ("*", *name), depth + 4))
            yield from [statement, *inner] if inner or statement.libraries else []
        yield from self._binders.get("__getattr__", [])
        child = self.project.child(self, name[0])
        if child:
            yield from child.look_up(name[1:], depth + 1)

    def _follow(self, statement: Statement, name: Dotted, depth: int) -> Iterator[Statement]:
        for node, alias in statement.imports:
            found = self.project.locate(self, node, alias)
            if found and alias_name(alias) == name[0]:
                yield from found.module.look_up((*found.name, *name[1:]), depth)


class Project:
    """The Python files under one folder, parsed as imports lead to them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.modules: dict[Path, Module] = {}
        self.import_folders: dict[ast.alias, Path] = {}  # Where each absolute import was found.
        self._find = cache(self._search)
        self._located: dict[ast.alias, Imported | None] = {}

    def load(self, path: Path) -> Module:
        if path not in self.modules:
            module = self.modules[path] = Module(self, path)
            module.text, body = _parse(path)
            for node in body:
                aliases = node.names if isinstance(node, Import) else [None]
                module.statements += [Statement(module, node, alias) for alias in aliases]
        return self.modules[path]

    def statements_at(self, file: str, line: int) -> set[Statement]:
        return {one for one in self.load(self.root / file).statements if line in one.lines}

    def packages_above(self, module: Module) -> list[Module]:
        """Return the packages that Python runs before a module."""
        folders = [one for one in module.path.parents if self.root in one.parents]
        return [self.load(folder / "__init__.py") for folder in folders]

    def child(self, package: Module, name: str) -> Module | None:
        is_package = package.path.name == "__init__.py"
        return self._find(package.path.parent, name) if is_package else None

    def locate(self, importer: Module, node: Import, alias: ast.alias) -> Imported | None:
        """Return what an import refers to, or None if that is outside the project."""
        if alias not in self._located:
            self._located[alias] = self._locate(importer, node, alias)
        return self._located[alias]

    def _locate(self, importer: Module, node: Import, alias: ast.alias) -> Imported | None:
        if isinstance(node, ast.Import):
            chain = self._absolute(importer, alias.name.split("."), alias)
            bound = -1 if alias.asname else 0
            return Imported(chain[bound], (), chain) if chain else None
        parts = node.module.split(".") if node.module else []
        if node.level:
            folder = importer.path.parents[min(node.level, len(importer.path.parents)) - 1]
            is_inside = folder.is_relative_to(self.root)
            chain = self._descend(self.load(folder / "__init__.py"), parts) if is_inside else ()
        else:
            chain = self._absolute(importer, parts, alias)
        if not chain:
            return None
        if alias.name == "*":
            return Imported(chain[-1], (), chain)
        child = self.child(chain[-1], alias.name)
        is_rebound = chain[-1] is not importer and any(
            alias.name in one.binds for one in chain[-1].statements
        )
        if child and not is_rebound:
            return Imported(child, (), (*chain, child))
        return Imported(chain[-1], (alias.name,), chain)

    def _absolute(self, importer: Module, parts: list[str], alias: ast.alias) -> tuple[Module, ...]:
        """Search as for a script, which may be started from any folder above it."""
        if parts[0] in sys.stdlib_module_names:
            return ()
        above = [one for one in importer.path.parents if one.is_relative_to(self.root)]
        for folder in (*above, self.root / "src"):
            if folder != self.root and (folder / "__init__.py").is_file():
                continue
            top = self._find(folder, parts[0])
            # A file that imports its own name, as `mcp.py` may, means the library.
            if top is None or (top is importer and top.path.name != "__init__.py"):
                continue
            chain = self._descend(top, parts[1:])
            if chain and (chain[-1].path.is_file() or self.child(chain[-1], alias.name)):
                self.import_folders[alias] = folder
                return chain
        return ()

    def _descend(self, top: Module, parts: list[str]) -> tuple[Module, ...]:
        chain = [top]
        for part in parts:
            child = self.child(chain[-1], part)
            if child is None:
                return ()
            chain.append(child)
        return tuple(chain)

    def _search(self, folder: Path, name: str) -> Module | None:
        package = folder / name / "__init__.py"
        for path in (package, folder / f"{name}.py"):
            if path.is_file():
                return self.load(path)
        return self.load(package) if name and package.parent.is_dir() else None


def with_uses(statements: set[Statement]) -> set[Statement]:
    """Return some statements, and all that they use, directly or not."""
    found, pending = set(statements), list(statements)
    while pending:
        new = pending.pop().uses - found
        found |= new
        pending += new
    return found


def _parse(path: Path) -> tuple[str, list[ast.stmt]]:
    try:
        text = decode_source(path.read_bytes())
        with warnings.catch_warnings(action="ignore"):
            return text, ast.parse(text).body
    except (OSError, SyntaxError, ValueError, RecursionError):
        return "", []  # It is shipped as it is, and the linter reports it.
