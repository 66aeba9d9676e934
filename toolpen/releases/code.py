"""Finding which tools' code differs between two images. The code is parsed, and never run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.storage import file_sha256

MAX_MODULE_BYTES = 5 << 20

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass
class _Module:
    statements: list[ast.stmt] = field(default_factory=list)
    imports: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """For each imported name, its module, and its name there unless it is the module itself."""


class PackCode:
    """The files of a pack's own layer."""

    def __init__(self, image: Image) -> None:
        root = unpacked(image.layers[-1:]) / layout.PACK.lstrip("/")
        files = [file for file in root.parent.rglob("*") if file.is_file()]
        ours = {Path(layout.LOCK).name, Path(layout.SBOM).name}
        self.digests: dict[str, str] = {}
        self._modules: dict[str, _Module] = {}
        for file in files:
            name = file.relative_to(root if file.is_relative_to(root) else root.parent)
            if name.name in ours or name.parent.name.endswith(("__pycache__", ".dist-info")):
                continue
            self.digests[name.as_posix()] = file_sha256(file)
            if name.suffix == ".py" and file.stat().st_size <= MAX_MODULE_BYTES:
                dotted = ".".join(name.with_suffix("").parts)
                self._modules[dotted.removesuffix(".__init__")] = _parse(file, name.parent.parts)

    def of_tool(self, entry: ToolEntry) -> set[str]:
        """Return the statements that a tool reaches, in a form that ignores their layout."""
        waiting = list(self._starting_points(entry))
        seen, code = set(waiting), set()
        for module, name in waiting:
            for statement in self._statements(module, name):
                code.add(ast.dump(statement))
                used = {(module, used_name) for used_name in _names(statement)}
                waiting += used - seen
                seen |= used
            found = self._modules.get(module, _Module())
            followed = {found.imports[key] for key in (name, "*") if key in found.imports}
            followed = {(source, name if part == "*" else part) for source, part in followed}
            followed |= {(f"{module}.{name}", None)} if name else set()
            waiting += followed - seen
            seen |= followed
        return code

    def _starting_points(self, entry: ToolEntry) -> Iterator[tuple[str, str | None]]:
        for target in filter(None, (entry.target, entry.factory)):
            module, _, attribute = target.partition(":")
            yield module, attribute.partition(".")[0]
        if entry.member is None:
            return
        # A server's tool is the function of its name, or else any code of the server's module.
        homes = [name for name in self._modules if any(self._statements(name, entry.member))]
        yield from ((module, entry.member) for module in homes)
        if not homes:
            yield entry.target.partition(":")[0], None

    def _statements(self, module: str, name: str | None) -> Iterator[ast.stmt]:
        """Yield what defines or may change a name. With no name, yield the whole module."""
        for statement in self._modules.get(module, _Module()).statements:
            if isinstance(statement, _DEFINITIONS):
                if name in (None, statement.name):
                    yield statement
            elif name is None or name in _changed_names(statement):
                yield statement


def _parse(file: Path, package: tuple[str, ...]) -> _Module:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _Module()  # The file's digest still shows a change.
    module = _Module(tree.body)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            module.imports |= {
                alias.asname or alias.name.partition(".")[0]: (alias.name, None)
                for alias in node.names
            }
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else ()
            source = ".".join(filter(None, (*above, node.module)))
            module.imports |= {one.asname or one.name: (source, one.name) for one in node.names}
        elif isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
            del node.body[0]  # Descriptions are compared by themselves.
    return module


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _changed_names(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Assign(targets):
            return {name for target in targets for name in _names(target)}
        case ast.AnnAssign(target) | ast.AugAssign(target):
            return _names(target)
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return {alias.asname or alias.name.partition(".")[0] for alias in aliases}
    defined = {node.name for node in ast.walk(statement) if isinstance(node, _DEFINITIONS)}
    return _names(statement) | defined
