"""Where a project begins, and what `[tool.toolpen.lint]` says."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from toolpen_lint.files.disk import MAX_SOURCE_BYTES, Disk, Listing
from toolpen_lint.files.walk import Patterns, folders_above, is_pattern, is_repository
from toolpen_sdk.errors import ToolpenError, suggestion

PROVIDERS = (
    "openai",
    "openai-strict",
    "anthropic",
    "anthropic-strict",
    "gemini",
    "gemini-openapi",
    "mcp",
)
_KEYS = (
    "select",
    "ignore",
    "exclude",
    "per-file-ignores",
    "providers",
    "src",
    "tool-decorators",
    "tool-functions",
)
_TABLES = ("lint", "pack", "server", "tools")
_ROOT_FILES = frozenset({"setup.py", "setup.cfg", "Pipfile"})


class SettingsError(ToolpenError):
    """A setting or an option of the linter cannot be used."""


class Settings(NamedTuple):
    root: str
    has_root: bool
    """False when `root` is a guess: nothing marks it, and it was not named."""
    repository: str
    """The top of the Git repository, or else `root`."""
    is_distribution: bool
    """Whether the project is built to be installed by others, and is no application."""
    pyproject: Mapping[str, Any]
    """The root's own pyproject.toml, if it has one."""
    table: Mapping[str, Any]
    """The nearest `[tool.toolpen.lint]`, which in a monorepo may be further up."""
    table_path: str
    exclude: Patterns
    per_file_ignores: tuple[tuple[Patterns, list[str]], ...]
    source_folders: tuple[str, ...]

    @property
    def is_pack(self) -> bool:
        return "pack" in toolpen_table(self.pyproject)

    @property
    def cache_key(self) -> object:
        """All that a cached result must agree on."""
        place = self.has_root, self.repository, self.is_distribution
        return place, self.pyproject, self.table, self.source_folders

    @property
    def providers(self) -> list[str]:
        return list(self.table.get("providers", ()))

    @property
    def tool_decorators(self) -> list[str]:
        return [name.replace(":", ".") for name in self.table.get("tool-decorators", ())]

    @property
    def tool_functions(self) -> list[str]:
        return [name.replace(":", ".") for name in self.table.get("tool-functions", ())]

    def selectors(self) -> Iterator[tuple[str, str]]:
        """Yield each rule name or code that the settings use, with the table that holds it."""
        where = f"[tool.toolpen.lint] of {self.table_path}: "
        per_file = (names for _, names in self.per_file_ignores)
        for names in (self.table.get("select", ()), self.table.get("ignore", ()), *per_file):
            yield from ((name, where) for name in names)
        path = os.path.join(self.root, "pyproject.toml")
        for tool, table in toolpen_table(self.pyproject).get("tools", {}).items():
            where = f"[tool.toolpen.tools.{tool}] of {path}: "
            yield from ((name, where) for name in table.get("waive", ()))


def toolpen_table(pyproject: Mapping[str, Any]) -> Mapping[str, Any]:
    tools = pyproject.get("tool")
    table = tools.get("toolpen") if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else {}


class SettingsFinder:
    """Finds the settings of any folder, reading each file once."""

    def __init__(self, disk: Disk, tops: Iterable[str]) -> None:
        self._disk = disk
        self._tops = sorted(tops, key=len)
        self._by_folder: dict[str, Settings] = {}
        self._by_root: dict[str, Settings] = {}
        self._documents: dict[str, dict[str, Any]] = {}

    def __call__(self, folder: str) -> Settings:
        if folder not in self._by_folder:
            marked = next(filter(self._is_root, folders_above(folder, self._disk)), None)
            root = self._pack_above(marked) if marked else self._guess_root(folder)
            if root not in self._by_root:
                self._by_root[root] = self._read(root, marked is not None or root in self._tops)
            self._by_folder[folder] = self._by_root[root]
        return self._by_folder[folder]

    def _is_root(self, folder: str) -> bool:
        markers = (os.path.join(folder, name) for name in ("pyproject.toml", ".git"))
        if any(map(self._disk.exists, markers)):
            return True
        listing = self._disk.listing(folder)
        files = listing.files
        if "__init__.py" in files:
            return False
        return _is_wheel(listing) or bool(files & _ROOT_FILES) or any(map(_is_requirements, files))

    def _pack_above(self, root: str) -> str:
        """Return the root of the pack that lists this project's files, or else `root` itself."""
        if "pack" in toolpen_table(self._document(root)):
            return root
        for folder in list(folders_above(root, self._disk))[1:]:
            pack = toolpen_table(self._document(folder)).get("pack")
            entries = pack.get("modules") if isinstance(pack, dict) else None
            inner = os.path.relpath(root, folder).replace(os.sep, "/")
            if isinstance(entries, list) and any(f"{e}/".startswith(f"{inner}/") for e in entries):
                return folder
        return root

    def _guess_root(self, folder: str) -> str:
        """Return the folder that was named, or else this one, from outside its package."""
        inside = os.path.join(folder, "")
        root = next((top for top in self._tops if inside.startswith(os.path.join(top, ""))), folder)
        while "__init__.py" in self._disk.listing(root).files and root != os.path.dirname(root):
            root = os.path.dirname(root)
        return root

    def _read(self, root: str, has_root: bool) -> Settings:
        above = list(folders_above(root, self._disk))
        homes = (folder for folder in above if "lint" in toolpen_table(self._document(folder)))
        home = next(homes, root)
        table = toolpen_table(self._document(home)).get("lint", {})
        per_file = table.get("per-file-ignores", {})
        sources = [os.path.normpath(os.path.join(home, name)) for name in table.get("src", ())]
        listing = self._disk.listing(root)
        is_built = "build-system" in self._document(root) or "setup.py" in listing.files
        return Settings(
            root=root,
            has_root=has_root,
            repository=above[-1] if is_repository(above[-1], self._disk) else root,
            is_distribution=is_built or _is_wheel(listing),
            pyproject=self._document(root),
            table=table,
            table_path=os.path.join(home, "pyproject.toml"),
            exclude=Patterns(home, tuple(map(_anchored, table.get("exclude", ())))),
            per_file_ignores=tuple(
                (Patterns(home, _per_file(files)), names) for files, names in per_file.items()
            ),
            source_folders=(*sources, os.path.join(root, "src")),
        )

    def _document(self, folder: str) -> dict[str, Any]:
        if folder not in self._documents:
            path = os.path.join(folder, "pyproject.toml")
            text = self._disk.read_text(path) if self._disk.exists(path) else None
            self._documents[folder] = _parse(text, path) if text else {}
        return self._documents[folder]


def _is_wheel(listing: Listing) -> bool:
    return any(name.endswith(".dist-info") for name in listing.folders)


def _is_requirements(name: str) -> bool:
    return name.startswith("requirements") and name.endswith(".txt")


def _anchored(pattern: str) -> str:
    """Read `./a` as ruff does. To Git it would match nothing."""
    return pattern[1:] if pattern.startswith("./") else pattern


def _per_file(pattern: str) -> tuple[str, ...]:
    """Read `!a` as ruff does: every file but those."""
    return ("*", f"!{_anchored(pattern[1:])}") if pattern.startswith("!") else (_anchored(pattern),)


def _parse(text: str, path: str) -> dict[str, Any]:
    import tomllib

    if len(text) > MAX_SOURCE_BYTES:
        limit = MAX_SOURCE_BYTES // 1_000_000
        raise SettingsError(f"{path} is larger than the limit of {limit} MB.")
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # A project template is no TOML yet. But a slip in real settings must not turn them off.
        is_template = "{{" in text or "{%" in text
        if is_template and ("tool.toolpen" not in text or "cookiecutter." in text):
            return {}
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested past the limit of about 300 levels.") from None
    toolpen = toolpen_table(document)
    _check_keys(toolpen, _TABLES, f"[tool.toolpen] of {path}: ")
    _check_lint(toolpen.get("lint", {}), f"[tool.toolpen.lint] of {path}: ")
    tools = _as_table(toolpen.get("tools", {}), f"[tool.toolpen.tools] of {path}: ")
    for name, table in tools.items():
        where = f"[tool.toolpen.tools.{name}] of {path}: "
        # The other keys are a pack's, and are checked with it.
        like_waive = [key for key in _as_table(table, where) if suggestion(key, ["waive"])]
        _check_keys(like_waive, ("waive",), where)
        _as_table(table.get("waive", {}), f"`waive` in {where}")
    return document


def _check_lint(table: Any, where: str) -> None:
    _check_keys(_as_table(table, where), _KEYS, where)
    lists = dict(table)
    per_file = _as_table(lists.pop("per-file-ignores", {}), f"`per-file-ignores` in {where}")
    for key, value in (*lists.items(), *per_file.items()):
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise SettingsError(f'{where}`{key}` must be a list of strings, such as ["a", "b"].')
    for pattern in (*table.get("exclude", ()), *per_file):
        if not is_pattern(pattern):
            advice = "Write it as you would in .gitignore."
            raise SettingsError(f"{where}`{pattern}` is not a valid pattern. {advice}")
    _check_keys(table.get("providers", ()), PROVIDERS, where, "provider")


def _as_table(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SettingsError(f"{where}this must be a table.")
    return value


def _check_keys(
    given: Iterable[str], known: tuple[str, ...], where: str, kind: str = "setting"
) -> None:
    for key in given:
        if key not in known:
            hint = suggestion(key, known) or f" Choose from: {', '.join(known)}."
            raise SettingsError(f"{where}there is no {kind} `{key}`.{hint}")
