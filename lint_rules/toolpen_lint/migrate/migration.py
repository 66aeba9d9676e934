"""Porting a tree of files: imports first, then grants. Nothing is written here."""

from __future__ import annotations

import ast
import re
from functools import partial
from typing import NamedTuple

from toolpen_lint.analysis.masking import secrets_of
from toolpen_lint.engine.fixer import Outcome, fix
from toolpen_lint.engine.linting import answer
from toolpen_lint.engine.request import Request
from toolpen_lint.engine.run import Run, relative_path
from toolpen_lint.files.disk import Disk
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.fixes.rewriting import FixError, rewrite_code
from toolpen_lint.migrate import counterparts
from toolpen_lint.migrate.imports import port_imports
from toolpen_lint.migrate.leftovers import leftovers
from toolpen_lint.project.project import Projects
from toolpen_lint.project.scopes import Module
from toolpen_lint.tools.finder import tools_in

_GRANT_RULES = (
    "undeclared-import",
    "undeclared-network",
    "undeclared-secret",
    "undeclared-files",
    "invalid-grant",
)
_OURS = re.compile(r"(smolagents|toolpen)\b")


class Note(NamedTuple):
    """Something that is left for a person to do."""

    path: str
    line: int
    text: str
    cell: int | None = None


class Migration(NamedTuple):
    outcome: Outcome
    notes: list[Note]
    tools: int
    """How many tools were ported."""


def migrate(paths: list[str], cwd: str) -> Migration:
    """Work out the port of some files and folders, given by their absolute paths."""
    request = Request(tuple(paths), cwd, select=_GRANT_RULES, baseline=False)
    disk, outcome, notes = Disk(), Outcome(cwd), list[Note]()
    load = Projects(disk, paths).load
    modules = [load(path) for path in Run(request, disk).files()]
    for module in modules:
        text = disk.read_text(module.path) if module.source.problem else module.text
        if "smolagents" in (text or ""):
            notes += _port(module, disk, outcome)
    with_tools = [module for module in modules if outcome.contents and _count_tools(module)]
    notes += _add_grants(with_tools, request, disk, outcome)
    load = Projects(Disk(outcome.contents), paths).load
    for ported in (load(module.path) for module in modules):
        if _OURS.search(ported.text) and not _has_own_smolagents(ported):
            notes += [_note(ported, node, text, cwd) for node, text in leftovers(ported)]
    tools = sum(_count_tools(module) - _count_tools(load(module.path)) for module in with_tools)
    notes = sorted(set(notes), key=lambda note: (note.path, note.cell or 0, note.line, note.text))
    return Migration(outcome, notes, tools)


def _count_tools(module: Module) -> int:
    return sum(tool.framework == "smolagents" for tool in tools_in(module))


def _has_own_smolagents(module: Module) -> bool:
    """Tell whether the project is smolagents or a fork of it, whose imports of itself must stay."""
    own = module.import_module("smolagents")
    return own is not None and "__version__" in own.bindings


def _port(module: Module, disk: Disk, outcome: Outcome) -> list[Note]:
    problem = module.source.problem
    if problem:
        outcome.failures[module.path] = f"line {problem.line}: {problem.message}"
        return []
    if _has_own_smolagents(module):
        own = module.import_module("smolagents") or module
        text = "this is smolagents itself, so imports of it were left."
        return [Note(relative_path(own.path, outcome.cwd), 1, text)]
    if not any(map(_imports_smolagents, ast.walk(module.node))):
        return []  # It only speaks of smolagents, and libcst is slow.
    original, rebound = disk.read(module.path), _rebound(module)
    port = partial(port_imports, _starred(module, rebound), rebound)
    try:
        ported = rewrite_code(module.path, original, [CodeEdit(module, port)])
    except FixError as error:
        outcome.failures[module.path] = str(error)
    else:
        _keep(module, original, ported, outcome)
    return []


def _imports_smolagents(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom) and "smolagents" in ast.unparse(node)


def _rebound(module: Module) -> frozenset[str]:
    """Return the names that a module binds, other than by importing smolagents or toolpen."""
    names = set()
    for node in ast.walk(module.node):
        match node:
            case (
                ast.Name(name, ast.Store() | ast.Del())
                | ast.arg(name)
                | ast.ExceptHandler(name=str(name))
            ):
                names.add(name)
            case (
                ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.ClassDef(name)
                | ast.MatchAs(name=str(name))
            ):
                names.add(name)
            case ast.Import(aliases):
                names |= {
                    a.asname or a.name.partition(".")[0] for a in aliases if not _OURS.match(a.name)
                }
            case ast.ImportFrom(origin, aliases, level) if level or not _OURS.match(origin or ""):
                names |= {alias.asname or alias.name for alias in aliases}
    return frozenset(names)


def _starred(module: Module, rebound: frozenset[str]) -> frozenset[str]:
    """Return the names in use that only `from smolagents import *` can have brought."""
    if "*" not in module.bindings:
        return frozenset()
    names = {
        node.id
        for node in ast.walk(module.node)
        if isinstance(node, ast.Name) and not node.id.startswith("__")
    }
    # A loop variable called `tool` does not hide the decorator from the rest of the module.
    used = names - (rebound - counterparts.PORTED)
    found = {name: module.qualify(ast.Name(name)) or "" for name in used - module.bindings.keys()}
    return frozenset(
        name for name, qualified in found.items() if qualified.startswith("smolagents.")
    )


def _add_grants(
    modules: list[Module], request: Request, disk: Disk, outcome: Outcome
) -> list[Note]:
    """Write the ported tools' grants, and return a note for each that cannot be worked out."""
    if not modules:
        return []
    request = request._replace(paths=tuple(module.path for module in modules))
    current = {module.path: disk.read(module.path) for module in modules} | outcome.contents
    fixed = fix(request, current, unsafe=True)
    outcome.failures |= fixed.failures
    for module in modules:
        if module.path in fixed.contents:
            _keep(module, disk.read(module.path), fixed.contents[module.path], outcome)
    findings = answer(request, cache=False, overlay=outcome.contents).findings
    return [
        Note(f.path, f.line, f"{f.message}: {f.help.removesuffix('.')}.", f.place.cell)
        for f in findings
    ]


def _keep(module: Module, original: bytes, content: bytes, outcome: Outcome) -> None:
    if content != original:
        outcome.originals[module.path], outcome.contents[module.path] = original, content
        outcome.secrets[module.path] = [
            secret.encode(errors="replace") for secret in secrets_of(module)
        ]


def _note(module: Module, node: ast.AST, text: str, cwd: str) -> Note:
    line, notebook = module.place(node).line, module.source.notebook
    cell, line = notebook.locate(line) if notebook else (None, line)
    return Note(relative_path(module.path, cwd), line, text, cell)
