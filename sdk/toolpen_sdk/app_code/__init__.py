"""Leaving an app out of the files that it shares with tools, for `omit-app-code`.

A statement is omitted by blanking its lines, so tracebacks still point at the author's files.
"""

from __future__ import annotations

import ast
import copy
import io
import itertools
import tokenize
from dataclasses import dataclass
from pathlib import Path

from toolpen_sdk.app_code.graph import Module
from toolpen_sdk.app_code.names import Definition, Function, Import
from toolpen_sdk.app_code.selection import APP, LEFT_OUT, UNUSED, Selection
from toolpen_sdk.packs.pack_config import PackConfig

__all__ = ["APP", "LEFT_OUT", "UNUSED", "Omission", "Trimmed", "trim"]


@dataclass(frozen=True)
class Omission:
    line: int
    end_line: int
    text: str  # A summary of the statement, with no string of it: one may be a key.
    reason: str


@dataclass(frozen=True)
class Trimmed:
    """A pack's code as its image holds it."""

    sources: dict[Path, str]  # Only the files that changed.
    omissions: dict[Path, tuple[Omission, ...]]
    files: tuple[Path, ...]  # All that the tools load, whether or not the pack lists them.
    import_folders: tuple[Path, ...]  # The folders from which those files import each other.

    def encoded(self) -> dict[Path, bytes]:
        """Return each changed file in the encoding that it declares."""
        return {path: _encode(text, path) for path, text in self.sources.items()}


def trim(config: PackConfig) -> Trimmed:
    if not config.omit_app_code:
        return Trimmed({}, {}, tuple(config.python_files()), ())
    selection = Selection(config)
    modules = sorted(
        (module for module in selection.loaded if module.path.is_file()), key=lambda one: one.path
    )
    trimmed = {module.path: _trim_module(module, selection) for module in modules}
    changed = {path: result for path, result in trimmed.items() if result[1]}
    aliases = {alias for statement in selection.kept for _, alias in statement.imports}
    folders = {one for alias, one in selection.project.import_folders.items() if alias in aliases}
    return Trimmed(
        {path: text for path, (text, _) in changed.items()},
        {path: omitted for path, (_, omitted) in changed.items()},
        tuple(trimmed),
        tuple(sorted(folders)),
    )


def _trim_module(module: Module, selection: Selection) -> tuple[str, tuple[Omission, ...]]:
    lines = module.text.encode().split(b"\n")  # A node's columns count bytes.
    omitted: list[Omission] = []
    by_node = itertools.groupby(reversed(module.statements), key=lambda one: one.node)
    for node, group in by_node:
        gone = [one for one in group if one not in selection.kept]
        if not gone:
            inner = [one for one in selection.cut.get(module, ()) if _is_within(one, node)]
            omitted[:0] = [_cut_out(one, lines) for one in inner]
            continue
        shown, remainder = node, ""
        if isinstance(node, Import):
            aliases = [one.alias for one in gone]
            shown = _with_names(node, [one for one in node.names if one in aliases])
            others = [one for one in node.names if one not in aliases]
            remainder = ast.unparse(_with_names(node, others)) if others else ""
        first, last = gone[0].lines[0], gone[0].lines[-1]
        before, after = lines[first - 1][: node.col_offset], lines[last - 1][node.end_col_offset :]
        if before or after.lstrip().startswith(b";"):  # It shares a line with another statement.
            joined = before + (remainder or "pass").encode() + b"\\\n" * (last - first) + after
        else:
            joined = remainder.encode() + b"\n" * (last - first) + (after if remainder else b"")
        lines[first - 1 : last] = joined.split(b"\n")
        omitted.insert(0, Omission(first, last, _summary(shown), selection.reason_omitted(gone[0])))
    return b"\n".join(lines).decode(), tuple(omitted)


def _is_within(inner: ast.stmt, outer: ast.stmt) -> bool:
    return outer.lineno <= inner.lineno <= (outer.end_lineno or 0)


def _cut_out(function: Function, lines: list[bytes]) -> Omission:
    first, last = function.decorator_list[0].lineno, function.end_lineno or function.lineno
    indent = lines[function.lineno - 1][: function.col_offset]
    lines[first - 1 : last] = [indent + b"pass", *[b""] * (last - first)]
    return Omission(first, last, _summary(function), LEFT_OUT)


def _with_names(node: Import, names: list[ast.alias]) -> Import:
    changed = copy.copy(node)
    changed.names = names
    return changed


def _summary(statement: ast.stmt) -> str:
    if isinstance(statement, Definition):
        return f"{'class' if isinstance(statement, ast.ClassDef) else 'def'} {statement.name}"
    plain = copy.deepcopy(statement)
    for node in ast.walk(plain):
        if isinstance(node, ast.Call) and (node.args or node.keywords):
            node.args, node.keywords = [ast.Constant(...)], []
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            node.value = "__main__" if node.value == "__main__" else "..."
    return ast.unparse(plain).partition("\n")[0][:80]


def _encode(text: str, path: Path) -> bytes:
    encoding, _ = tokenize.detect_encoding(io.BytesIO(path.read_bytes()).readline)
    return text.encode(encoding)
