"""Porting a tree of files: imports first, then the grants that the ported tools need. Nothing is written here."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from toolpen_lint.analysis.masking import secrets_of
from toolpen_lint.engine.fixer import Outcome, fix
from toolpen_lint.engine.linting import Request, answer
from toolpen_lint.engine.run import Run, relative_path
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.settings import SettingsFinder
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.fixes.rewriting import FixError, rewrite_code
from toolpen_lint.migrate import counterparts
from toolpen_lint.migrate.imports import port_imports
from toolpen_lint.migrate.leftovers import leftovers
from toolpen_lint.project.module import Module
from toolpen_lint.project.project import Project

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
    load = _loader(disk, paths)
    modules = [load(path) for path in Run(request, disk).files()]
    for module in modules:
        if "smolagents" in module.text or (
            module.source.problem and "smolagents" in (disk.read_text(module.path) or "")
        ):
            notes += _port(module, disk, outcome)
    before = {
        m.path: sum(tool.framework == "smolagents" for tool in m.tools)
        for m in modules
        if outcome.contents
    }
    notes += _add_grants(
        [module for module in modules if before.get(module.path)], request, disk, outcome
    )
    load = _loader(Disk(outcome.contents), paths)
    for module in (load(module.path) for module in modules):
        if ("smolagents" in module.text or "toolpen" in module.text) and not _has_own_smolagents(
            module
        ):
            notes += [_note(module, node, text, cwd) for node, text in leftovers(module)]
    after = sum(
        tool.framework == "smolagents"
        for path, count in before.items()
        if count
        for tool in load(path).tools
    )
    return Migration(
        outcome,
        sorted(set(notes), key=lambda n: (n.path, n.cell or 0, n.line, n.text)),
        sum(before.values()) - after,
    )


def _loader(disk: Disk, paths: list[str]) -> Callable[[str], Module]:
    settings_for, projects = (
        SettingsFinder(disk, filter(os.path.isdir, paths)),
        dict[str, Project](),
    )

    def load(path: str) -> Module:
        settings = settings_for(os.path.dirname(path))
        if settings.root not in projects:
            projects[settings.root] = Project(settings.root, settings, disk)
        return projects[settings.root].load(path)

    return load


def _has_own_smolagents(module: Module) -> bool:
    """Tell whether the project is smolagents or a fork of it, whose imports of itself must stay."""
    own = module.import_module("smolagents")
    return own is not None and "__version__" in own.bindings


def _port(module: Module, disk: Disk, outcome: Outcome) -> list[Note]:
    if problem := module.source.problem:
        outcome.failures[module.path] = f"line {problem.line}: {problem.message}"
        return []
    if _has_own_smolagents(module):
        own = module.import_module("smolagents") or module
        return [
            Note(
                relative_path(own.path, outcome.cwd),
                1,
                "this is smolagents itself, so imports of it were left.",
            )
        ]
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
    """Give the names that a module binds, in any scope, other than by importing smolagents or toolpen."""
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
    """Give the names that a module uses and that only a `from smolagents import *` can have brought."""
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
    """Write the grants of the tools that were smolagents', and give those that could not be worked out."""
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
