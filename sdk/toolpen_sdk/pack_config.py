"""A pack's settings, read from its pyproject.toml."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolpen_sdk.errors import GrantError, PackError
from toolpen_sdk.grants import GRANT_NAMES, Grants
from toolpen_sdk.manifest import TARGET
from toolpen_sdk.records import Record
from toolpen_sdk.spec import HINT_NAMES, Hints, ToolSpec, read_hints, read_timeout

MAX_PYPROJECT_BYTES = 1_000_000

_PACK_SETTINGS = (
    "modules",
    "only",
    "include",
    "arguments",
    "data",
    "dependencies",
    "base",
    "source-builds",
    "accept",
)
_HINT_SETTINGS = tuple(name.replace("_", "-") for name in HINT_NAMES)
_TOOL_SETTINGS = (*GRANT_NAMES, "timeout", "approval", *_HINT_SETTINGS, "fuzz", "waive")
_NOT_THE_PACK = frozenset(
    {"test", "tests", "testing", "conftest", "docs", "examples", "scripts", "benchmarks"}
    | {"build", "dist", "setup", "noxfile", "node_modules", "__pycache__"}
)


@dataclass(frozen=True)
class ToolSettings:
    """One `[tool.toolpen.tools.NAME]` table. It adds to whatever the tool's code declares."""

    grants: Grants = field(default_factory=Grants)
    timeout: float | None = None
    approval: bool = False
    hints: Hints = field(default_factory=Hints)
    fuzz: bool | None = None
    waive: Mapping[str, str] = field(default_factory=dict)

    def apply(self, spec: ToolSpec) -> ToolSpec:
        hints = {name: value for name, value in vars(self.hints).items() if value is not None}
        return replace(
            spec,
            grants=spec.grants | self.grants,
            timeout=self.timeout or spec.timeout,
            approval=spec.approval or self.approval,
            hints=replace(spec.hints, **hints),
        )


@dataclass(frozen=True)
class PackConfig:
    root: Path
    name: str
    version: str
    description: str
    dependencies: tuple[str, ...]
    requires_python: str | None
    source_root: Path
    modules: tuple[str, ...]
    only: tuple[str, ...]
    include: tuple[str, ...]
    arguments: Mapping[str, Mapping[str, Any]]
    data: tuple[str, ...]
    base: str | None
    source_builds: tuple[str, ...]
    accept: tuple[str, ...]
    tools: Mapping[str, ToolSettings]

    def python_files(self) -> list[Path]:
        """List the pack's modules, less tests and hidden files, in a fixed order."""
        return sorted(
            path for module in self.modules for path in _module_files(self.source_root, module)
        )

    def module_name(self, path: Path) -> str:
        return ".".join(path.relative_to(self.source_root).with_suffix("").parts).removesuffix(
            ".__init__"
        )


def find_pack(path: str | os.PathLike[str]) -> PackConfig | None:
    """Give the pack that a file or folder belongs to. The nearest project decides."""
    start = Path(path).resolve()
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file():
            document = read_pyproject(folder / "pyproject.toml")
            if "pack" in _toolpen_table(document).data:
                return _config(folder, document)
            if "project" in document.data:
                return None
    return None


def read_pack(folder: str | os.PathLike[str]) -> PackConfig:
    """Read the pack in a folder."""
    root = Path(folder).resolve()
    if not root.is_dir():
        raise PackError(
            f"{folder} is not a folder. Name the folder that holds the pack's pyproject.toml."
        )
    if not (root / "pyproject.toml").is_file():
        raise PackError(
            f"{root} is not a pack: it has no pyproject.toml. Make one with `toolpen new pack DIR`."
        )
    document = read_pyproject(root / "pyproject.toml")
    if "pack" not in _toolpen_table(document).data:
        raise document.error(
            "there is no [tool.toolpen.pack] table. Add one with `toolpen new pack .`"
        )
    return _config(root, document)


def read_pyproject(path: Path) -> Record:
    with path.open("rb") as stream:
        content = stream.read(MAX_PYPROJECT_BYTES + 1)
    if len(content) > MAX_PYPROJECT_BYTES:
        raise PackError(f"{path} is larger than the limit of {MAX_PYPROJECT_BYTES:,} bytes.")
    try:
        return Record(tomllib.loads(content.decode("utf-8-sig")), str(path))
    except UnicodeDecodeError:
        raise PackError(
            f"{path} is not UTF-8 text, which TOML must be. Save it as UTF-8."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise PackError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise PackError(f"{path} is nested too deeply to read.") from None


def _toolpen_table(document: Record) -> Record:
    return document.child("tool").child("toolpen", f"[tool.toolpen] of {document.place}")


def _config(root: Path, document: Record) -> PackConfig:
    project = document.child("project", f"[project] of {document.place}")
    toolpen = _toolpen_table(document)
    toolpen.refuse_unknown(("pack", "tools", "lint"))
    pack = toolpen.child("pack", f"[tool.toolpen.pack] of {document.place}")
    pack.refuse_unknown(_PACK_SETTINGS)
    tools = toolpen.child("tools")
    poetry = document.child("tool").child("poetry")
    name = project.get("name", str, poetry.get("name", str, root.name))
    source_root, modules = _find_modules(root, name, pack)
    for target in pack.texts("include"):
        if not TARGET.fullmatch(target):
            raise pack.error(f"{target!r} in `include` must be written as `module:attribute`")
    return PackConfig(
        root=root,
        name=name,
        version=project.get("version", str, "") or _dynamic_version(poetry, source_root, modules),
        description=project.get("description", str, poetry.get("description", str, "")),
        dependencies=(pack if "dependencies" in pack.data else project).texts("dependencies"),
        requires_python=project.optional("requires-python", str),
        source_root=source_root,
        modules=modules,
        only=pack.texts("only"),
        include=pack.texts("include"),
        arguments=_arguments(pack.child("arguments")),
        data=pack.texts("data"),
        base=pack.optional("base", str),
        source_builds=pack.texts("source-builds"),
        accept=pack.texts("accept"),
        tools={
            tool: _tool_settings(
                tools.child(tool, f"[tool.toolpen.tools.{tool}] of {document.place}")
            )
            for tool in tools.data
        },
    )


def _tool_settings(table: Record) -> ToolSettings:
    table.refuse_unknown(_TOOL_SETTINGS)
    try:
        grants = Grants(**{name: table.data[name] for name in GRANT_NAMES if name in table.data})
    except GrantError as error:
        raise table.error(str(error)) from None
    waive = table.text_table("waive")
    for rule, reason in waive.items():
        if not reason.strip():
            raise table.error(f"the waiver of `{rule}` needs a reason")
    hints = read_hints(
        Record({key.replace("-", "_"): value for key, value in table.data.items()}, table.place)
    )
    approval = table.get("approval", bool, False)
    return ToolSettings(
        grants, read_timeout(table), approval, hints, table.optional("fuzz", bool), waive
    )


def _arguments(table: Record) -> dict[str, dict[str, Any]]:
    arguments = {name: table.get(name, dict) for name in table.data}
    try:
        json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError):
        raise table.error(
            "constructor arguments must be JSON values. Write a date or time as a string"
        ) from None
    return arguments


def _dynamic_version(poetry: Record, source_root: Path, modules: tuple[str, ...]) -> str:
    """Find a version that [project] does not state: Poetry's, or a package's `__version__`, read as text."""
    if version := poetry.get("version", str, ""):
        return version
    for module in modules:
        for name in (
            f"{module}/__init__.py",
            f"{module}/__about__.py",
            f"{module}/_version.py",
            f"{module}.py",
        ):
            path = source_root / name
            if path.is_file() and (
                found := re.search(rb"(?m)^__version__\b.*?['\"]([\w.+!-]+)", path.read_bytes())
            ):
                return found[1].decode()
    return "0"


def _find_modules(root: Path, project: str, pack: Record) -> tuple[Path, tuple[str, ...]]:
    """Choose the pack's top-level modules: those listed, else the project's namesake, else all in `src` or the root."""
    roots = (root / "src", root)
    if listed := pack.texts("modules"):
        for candidate in roots:
            if all(name.isidentifier() and _is_module(candidate, name) for name in listed):
                return candidate, tuple(sorted(set(listed)))
        raise pack.error(
            f"`modules` must name top-level packages or modules, all in {root} or all in its `src`"
        )
    namesake = re.sub(r"[-.\s]+", "_", project).lower()
    for candidate in roots:
        if (
            namesake.isidentifier()
            and (candidate / namesake).is_dir()
            and _is_module(candidate, namesake)
        ):
            return candidate, (namesake,)
    for candidate in roots:
        if candidate.is_dir() and (found := _top_level_modules(candidate)):
            return candidate, found
    return root, ()


def _top_level_modules(folder: Path) -> tuple[str, ...]:
    names = {path.name.removesuffix(".py") for path in folder.iterdir()} - _NOT_THE_PACK
    return tuple(sorted(name for name in names if name.isidentifier() and _is_module(folder, name)))


def _is_module(folder: Path, name: str) -> bool:
    return next(_module_files(folder, name), None) is not None


def _module_files(source_root: Path, module: str) -> Iterator[Path]:
    single = source_root / f"{module}.py"
    if single.is_file() and not _is_test(single.name):
        yield single
    for folder, subfolders, files in os.walk(source_root / module):
        if "pyvenv.cfg" in files or "conda-meta" in subfolders:
            subfolders.clear()
            continue
        subfolders[:] = [
            name for name in subfolders if name.isidentifier() and name not in ("test", "tests")
        ]
        for name in files:
            if name.endswith(".py") and name[:-3].isidentifier() and not _is_test(name):
                yield Path(folder, name)


def _is_test(name: str) -> bool:
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")
