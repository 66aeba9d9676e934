"""A pack's settings, read from its pyproject.toml."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from toolpen_sdk.access.grants import GRANT_NAMES, Grants
from toolpen_sdk.errors import GrantError, PackError
from toolpen_sdk.manifest import TARGET
from toolpen_sdk.names import name_problem
from toolpen_sdk.packs.pack_modules import dotted_name, find_modules, is_inner_path, module_files
from toolpen_sdk.records import Record
from toolpen_sdk.spec import HINT_NAMES, Hints, ToolSpec, read_hints, read_timeout

T = TypeVar("T")

MAX_PYPROJECT_BYTES = 1_000_000

_PACK_SETTINGS = (
    *("modules", "import-paths", "omit-app-code", "only", "include", "left-out", "arguments"),
    *("data", "dependencies", "requires-python", "base", "source-builds"),
    *("tests", "doctests", "accept"),
)
_HINT_SETTINGS = tuple(name.replace("_", "-") for name in HINT_NAMES)
_TOOL_SETTINGS = (
    *GRANT_NAMES,
    *_HINT_SETTINGS,
    *("name", "optional-env", "timeout", "approval", "parallel", "factory", "fuzz", "waive"),
)
_VERSION = re.compile(rb"(?m)^__version__\b.*?['\"]([\w.+!-]+)")


@dataclass(frozen=True)
class ToolSettings:
    """One `[tool.toolpen.tools.NAME]` table. It adds to whatever the tool's code declares."""

    grants: Grants = field(default_factory=Grants)
    timeout: float | None = None
    approval: bool = False
    hints: Hints = field(default_factory=Hints)
    fuzz: bool | None = None
    waive: Mapping[str, str] = field(default_factory=dict)
    parallel: bool | None = None
    factory: str | None = None  # The `module:function` that supplies the tool's live objects.
    optional_env: tuple[str, ...] = ()  # Those of `grants.env` that may stay unset.
    name: str | None = None  # The name under which the pack offers the tool, if not its own.

    def apply(self, spec: ToolSpec) -> ToolSpec:
        hints = {name: value for name, value in vars(self.hints).items() if value is not None}
        changes: dict[str, Any] = {} if self.parallel is None else {"parallel": self.parallel}
        if self.optional_env:
            changes["optional_env"] = self.optional_env
        return replace(
            spec,
            name=self.name or spec.name,
            grants=spec.grants | self.grants,
            timeout=self.timeout or spec.timeout,
            approval=spec.approval or self.approval,
            hints=replace(spec.hints, **hints),
            **changes,
        )


@dataclass(frozen=True)
class ServerSettings:
    """The `[tool.toolpen.server]` table: a published MCP server, among the dependencies."""

    run: str  # The `module:function` that serves on stdio, as a console script names it.
    args: tuple[str, ...] = ()
    grants: Grants = field(default_factory=Grants)  # All of the server's tools share these.
    optional_env: tuple[str, ...] = ()


@dataclass(frozen=True)
class PackConfig:
    root: Path
    name: str
    version: str
    description: str
    dependencies: tuple[str, ...]
    requires_python: str | None
    source_root: Path
    module_entries: tuple[str, ...]  # Top-level names, or paths from the source root.
    import_paths: tuple[str, ...]  # Folders whose scripts import their siblings, as dotted names.
    omit_app_code: bool
    only: tuple[str, ...]
    include: tuple[str, ...]
    left_out: Mapping[str, str]  # The reason for each tool that the pack does not offer.
    arguments: Mapping[str, Mapping[str, Any]]
    data: tuple[str, ...]
    base: str | None
    source_builds: tuple[str, ...]
    tests: tuple[str, ...] | None  # Paths from the root. None stands for all that pytest finds.
    doctests: bool
    accept: tuple[str, ...]
    tools: Mapping[str, ToolSettings]
    server: ServerSettings | None

    @cached_property
    def modules(self) -> tuple[str, ...]:
        """The top-level names of the pack's modules."""
        tops = {dotted_name(entry).partition(".")[0] for entry in self.module_entries}
        return tuple(sorted(tops))

    def python_files(self) -> list[Path]:
        """Return the pack's modules in a fixed order."""
        entries = self.module_entries
        return sorted({path for one in entries for path in module_files(self.source_root, one)})

    def has_file(self, path: str | os.PathLike[str]) -> bool:
        """Return whether an entry of `modules` is this file, or a folder above it."""
        relative = Path(os.path.relpath(os.path.realpath(path), self.source_root))
        names = {relative.as_posix().removesuffix(".py")}
        names |= {place.as_posix() for place in (relative, *relative.parents)}
        return any(entry.rstrip("/") in names for entry in self.module_entries)

    def module_name(self, path: Path) -> str:
        return dotted_name(path.relative_to(self.source_root).as_posix())

    def tool_key(self, name: str, file: str | os.PathLike[str]) -> str:
        """Return `FILE:NAME`, the key that tells a tool from its namesakes in other files."""
        return f"{Path(os.path.relpath(os.path.realpath(file), self.root)).as_posix()}:{name}"

    def settings_for(self, name: str, file: str | os.PathLike[str] | None = None) -> ToolSettings:
        """Return a tool's table, given the name in its code and the file that defines it."""
        return self._look_up(self.tools, name, file) or ToolSettings()

    def reason_left_out(self, name: str, file: str | os.PathLike[str] | None = None) -> str | None:
        return self._look_up(self.left_out, name, file)

    def offers(self, name: str, file: str | os.PathLike[str] | None = None) -> bool:
        """Return whether `only` and `left-out` let a tool into the pack."""
        if self.reason_left_out(name, file):
            return False
        return not self.only or (self.settings_for(name, file).name or name) in self.only

    def _look_up(
        self, table: Mapping[str, T], name: str, file: str | os.PathLike[str] | None
    ) -> T | None:
        if file is not None and table and self.tool_key(name, file) in table:
            return table[self.tool_key(name, file)]
        return table.get(name)


def find_pack(path: str | os.PathLike[str]) -> PackConfig | None:
    """Return the pack that a file or folder belongs to. The nearest project decides."""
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
    toolpen.refuse_unknown(("pack", "tools", "server", "lint"))
    pack = toolpen.child("pack", f"[tool.toolpen.pack] of {document.place}")
    pack.refuse_unknown(_PACK_SETTINGS)
    poetry = document.child("tool").child("poetry")
    name = project.get("name", str, poetry.get("name", str, root.name))
    source_root, entries = find_modules(root, name, pack)
    version = project.get("version", str, "") or poetry.get("version", str, "")
    tables = toolpen.child("tools")
    tools = {
        key: _tool_settings(tables.child(key, f"[tool.toolpen.tools.{key}] of {document.place}"))
        for key in tables.data
    }
    python = pack if "requires-python" in pack.data else project
    server = toolpen.child("server", f"[tool.toolpen.server] of {document.place}")
    return PackConfig(
        root=root,
        name=name,
        version=version or _version_in_code(source_root, entries),
        description=project.get("description", str, poetry.get("description", str, "")),
        dependencies=(pack if "dependencies" in pack.data else project).texts("dependencies"),
        requires_python=python.optional("requires-python", str),
        source_root=source_root,
        module_entries=entries,
        import_paths=tuple(map(dotted_name, _paths(pack, "import-paths"))),
        omit_app_code=pack.get("omit-app-code", bool, False),
        only=pack.texts("only"),
        include=tuple(_target(pack, "include", target) for target in pack.texts("include")),
        left_out=_reasons(pack, "left-out"),
        arguments=_arguments(pack.child("arguments")),
        data=pack.texts("data"),
        base=pack.optional("base", str),
        source_builds=pack.texts("source-builds"),
        tests=_paths(pack, "tests") if "tests" in pack.data else None,
        doctests=pack.get("doctests", bool, True),
        accept=pack.texts("accept"),
        tools=tools,
        server=_server_settings(server) if "server" in toolpen.data else None,
    )


def _tool_settings(table: Record) -> ToolSettings:
    table.refuse_unknown(_TOOL_SETTINGS)
    underscored = {key.replace("-", "_"): value for key, value in table.data.items()}
    factory = table.optional("factory", str)
    name = table.optional("name", str)
    if name is not None and name_problem(name):
        raise table.error(f"the `name` {name[:80]!r} {name_problem(name)}")
    return ToolSettings(
        grants=_grants(table),
        timeout=read_timeout(table),
        approval=table.get("approval", bool, False),
        hints=read_hints(Record(underscored, table.place)),
        fuzz=table.optional("fuzz", bool),
        waive=_reasons(table, "waive"),
        parallel=table.optional("parallel", bool),
        factory=None if factory is None else _target(table, "factory", factory),
        optional_env=table.texts("optional-env"),
        name=name,
    )


def _server_settings(table: Record) -> ServerSettings:
    table.refuse_unknown(("run", "args", "optional-env", *GRANT_NAMES))
    run = _target(table, "run", table.get("run", str))
    return ServerSettings(run, table.texts("args"), _grants(table), table.texts("optional-env"))


def _grants(table: Record) -> Grants:
    try:
        grants = Grants(**{name: table.data[name] for name in GRANT_NAMES if name in table.data})
        return grants | Grants(env=table.texts("optional-env"))
    except GrantError as error:
        raise table.error(str(error)) from None


def _target(table: Record, key: str, target: str) -> str:
    if not TARGET.fullmatch(target):
        raise table.error(f"{target!r} in `{key}` must be written as `module:attribute`")
    return target


def _paths(table: Record, key: str) -> tuple[str, ...]:
    for path in table.texts(key):
        if not is_inner_path(path):
            raise table.error(f"{path!r} in `{key}` must be a path inside the pack's folder")
    return table.texts(key)


def _reasons(table: Record, key: str) -> dict[str, str]:
    reasons = table.text_table(key)
    for name, reason in reasons.items():
        if not reason.strip():
            raise table.error(f"`{name}` in `{key}` needs a reason")
    return reasons


def _arguments(table: Record) -> dict[str, dict[str, Any]]:
    arguments = {name: table.get(name, dict) for name in table.data}
    try:
        json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError):
        raise table.error(
            "constructor arguments must be JSON values. Write a date or time as a string"
        ) from None
    return arguments


def _version_in_code(source_root: Path, entries: tuple[str, ...]) -> str:
    """Return a package's `__version__`, read as text, for a project that states no version."""
    for top in sorted({entry.removesuffix(".py").partition("/")[0] for entry in entries}):
        for suffix in ("/__init__.py", "/__about__.py", "/_version.py", ".py"):
            path = source_root / f"{top}{suffix}"
            found = _VERSION.search(path.read_bytes()) if path.is_file() else None
            if found:
                return found[1].decode()
    return "0"
