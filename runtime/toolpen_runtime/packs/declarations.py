"""Reading a pack's grants from its text, since importing it may already need them."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError
from toolpen_sdk.packs.pack_config import PackConfig

_NEEDED_AT_IMPORT = ("secrets", "env", "files", "programs")


def declared_grants(config: PackConfig, root: Path) -> Grants:
    """Return the union of the variables, folders and programs that are declared as constants."""
    declared = [settings.grants for settings in config.tools.values()]
    if config.server:
        declared.append(config.server.grants)
    for file in root.rglob("*.py"):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):  # The import says so.
            declared += _declarations(ast.parse(file.read_bytes()))
    return Grants.union(declared)


def _declarations(module: ast.Module) -> Iterator[Grants]:
    constants = dict(_assignments(module.body))
    for grant, value in _options(module):
        if grant not in _NEEDED_AT_IMPORT:
            continue
        written = _resolve(value, constants)
        items = written.keys if isinstance(written, ast.Dict) else getattr(written, "elts", [])
        for item in filter(None, items):
            name = _resolve(item, constants)
            if isinstance(name, ast.Constant):
                with contextlib.suppress(GrantError):
                    yield Grants(
                        **{grant: {name.value: "rw"} if grant == "files" else [name.value]}
                    )


def _options(module: ast.Module) -> Iterator[tuple[str | None, ast.expr]]:
    """Yield the attributes of every class, and the keywords of every decorator."""
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            yield from _assignments(node.body)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            calls = [call for call in node.decorator_list if isinstance(call, ast.Call)]
            yield from ((keyword.arg, keyword.value) for call in calls for keyword in call.keywords)


def _resolve(value: ast.expr, constants: Mapping[str, ast.expr]) -> ast.expr:
    return constants.get(value.id, value) if isinstance(value, ast.Name) else value


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value:
                    yield name, value
