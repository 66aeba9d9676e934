"""The project's own files, other than code, that a tool opens."""

from __future__ import annotations

import ast
import glob
import os
from collections.abc import Iterable, Iterator

from toolpen_lint.analysis.loading import import_reach, import_time_statements
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import OWN_FILES, Taint
from toolpen_lint.flow.domain.values import Part, texts_of
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Module
from toolpen_lint.tools.definition import ToolDefinition

_NO_DATA = (".py", ".pyc", ".ipynb", ".env", ".pem", ".key", "pyproject.toml", "requirements.txt")
_MAX_PATH_LENGTH = 200


def data_files(tool: ToolDefinition, modules: list[Module]) -> list[str]:
    """Return the existing files of the project that a tool, or importing its modules, opens."""
    reach = reach_of(tool, exact=True)
    found: set[str] = set()
    for each in (reach, *map(import_reach, modules)):
        for effect in each.of(Kind.READ, Kind.STAT):
            found.update(_opened(effect, tool.module))
    # A library may open a file out of sight, so any text that names one counts too.
    for function in reach.functions:
        found.update(_named(function.module, function.node.body))
    for module in modules:
        found.update(_named_on_import(module))
    root = tool.module.view.root
    return sorted({file for path in found for file in _files_under(path, root)})


def _opened(effect: Effect, tool_module: Module) -> Iterator[str]:
    for text in texts_of(effect.value):
        first, *rest = text.parts
        if isinstance(first, Taint) and first.source.kind == OWN_FILES:
            # How far the code climbs from `__file__` is not tracked, so each folder is tried.
            if os.path.isabs(first.source.name):
                folders = _folders_above(first.source.name, tool_module.view.root)
                yield from _first_match(folders, _pattern(rest).lstrip("/"))
        elif isinstance(first, str) and not first.startswith(("/", "~")):
            folders = _folders_above(tool_module.path, tool_module.view.root)
            yield from _first_match(folders, _pattern(text.parts))


def _pattern(parts: Iterable[Part]) -> str:
    return "".join(glob.escape(part) if isinstance(part, str) else "*" for part in parts)


def _first_match(folders: list[str], pattern: str) -> list[str]:
    if not pattern.strip("*./") or "\0" in pattern:
        return []  # That would be the whole project.
    for folder in folders:
        matches = glob.glob(pattern, root_dir=folder)
        if matches:
            return [os.path.join(folder, match) for match in matches]
    return []


def _folders_above(path: str, root: str) -> list[str]:
    folders = [os.path.dirname(path)]
    while len(folders[-1]) > len(root):
        folders.append(os.path.dirname(folders[-1]))
    return folders


@memoized
def _named_on_import(module: Module) -> list[str]:
    statements = import_time_statements(module.node.body)
    assignments = (each for each in statements if isinstance(each, ast.Assign | ast.AnnAssign))
    return list(_named(module, assignments))


def _named(module: Module, statements: Iterable[ast.stmt]) -> Iterator[str]:
    folders = _folders_above(module.path, module.view.root)
    for node in (node for statement in statements for node in ast.walk(statement)):
        text = node.value if isinstance(node, ast.Constant) else None
        if not isinstance(text, str) or len(text) > _MAX_PATH_LENGTH or os.path.isabs(text):
            continue
        if "." in text or "/" in text:
            yield from _first_match(folders, glob.escape(text))


def _files_under(path: str, root: str) -> Iterator[str]:
    """Yield the data at a path, leaving out what is hidden, linked or outside the project."""
    path = os.path.normpath(path)
    is_hidden = any(part.startswith(".") for part in os.path.relpath(path, root).split(os.sep))
    if is_hidden or os.path.islink(path) or path.endswith(_NO_DATA):
        return
    if os.path.isdir(path):
        for name in os.listdir(path):
            yield from _files_under(os.path.join(path, name), root)
    else:
        yield path
