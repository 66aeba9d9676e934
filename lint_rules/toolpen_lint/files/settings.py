"""Where a project begins, and what `[tool.toolpen.lint]` says."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from toolpen_lint.files.disk import MAX_SOURCE_BYTES, Disk
from toolpen_lint.files.walk import Patterns, folders_above, is_pattern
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
_KEYS = ("select", "ignore", "exclude", "per-file-ignores", "providers", "src")
_TABLES = ("lint", "pack", "tools")
_ROOT_FILES = frozenset({"setup.py", "setup.cfg", "Pipfile"})


class SettingsError(ToolpenError):
    """A setting or an option of the linter cannot be used."""


class Settings(NamedTuple):
    root: str
    has_root: bool
    """False when nothing marks the project's root, and `root` is a guess."""
    pyproject: Mapping[str, Any]
    """The root's own pyproject.toml, if it has one."""
    table: Mapping[str, Any]
    """The nearest `[tool.toolpen.lint]`, which in a monorepo may be further up."""
    exclude: Patterns
    per_file_ignores: tuple[tuple[Patterns, list[str]], ...]
    source_folders: tuple[str, ...]

    @property
    def is_pack(self) -> bool:
        return "pack" in toolpen_table(self.pyproject)

    @property
    def digestible(self) -> object:
        """All that a cached result must agree on."""
        return self.has_root, self.pyproject, self.table, self.source_folders

    @property
    def providers(self) -> list[str]:
        return list(self.table.get("providers", ()))

    def enabled(self, path: str, select: Iterable[str] | None, ignore: Iterable[str]) -> set[str]:
        """Give the rules that are on for a file. A `select` from the command line replaces the table's choice."""
        if select is None:
            names = _chosen(
                self.table.get("select", ["ALL"]), self.table.get("ignore", ())
            ) - _all_of(ignore)
        else:
            names = _chosen(select, ignore)
        return names - _all_of(
            name for files, names in self.per_file_ignores if files.verdict(path) for name in names
        )


def toolpen_table(pyproject: Mapping[str, Any]) -> Mapping[str, Any]:
    tools = pyproject.get("tool")
    return (
        tools["toolpen"]
        if isinstance(tools, dict) and isinstance(tools.get("toolpen"), dict)
        else {}
    )


def rules_named(selector: str, where: str = "") -> set[str]:
    """Give the rules that a name, a code, the start of a code or ALL stands for."""
    if selector in _selectors():
        return _selectors()[selector]
    known = [word for word in _selectors() if word == "ALL" or len(word) > 4]
    hint = suggestion(selector.upper() if selector.upper() in known else selector, known)
    raise SettingsError(
        f"{where}there is no rule `{selector}`.{hint or ' `toolpen rule` lists them.'}"
    )


@cache
def _selectors() -> dict[str, set[str]]:
    from toolpen_lint.rules import all_rules

    table: dict[str, set[str]] = {}
    for name, rule in all_rules().items():
        for selector in ("ALL", name, *(rule.code[:length] for length in range(2, 6))):
            table.setdefault(selector, set()).add(name)
    return table


def _all_of(selectors: Iterable[str]) -> set[str]:
    return {name for selector in selectors for name in rules_named(selector)}


def _chosen(select: Iterable[str], ignore: Iterable[str]) -> set[str]:
    """Apply the broadest selectors first, so that a narrower one overrules them. On a tie, `ignore` wins."""
    steps = [
        (0 if word == "ALL" else min(len(word), 5), word in ignore, word)
        for word in (*select, *ignore)
    ]
    names: set[str] = set()
    for _, is_ignored, selector in sorted(steps):
        names = names - rules_named(selector) if is_ignored else names | rules_named(selector)
    return names


class SettingsFinder:
    """Gives the settings of any folder, reading each file once."""

    def __init__(self, disk: Disk, tops: Iterable[str]) -> None:
        self._disk = disk
        self._tops = sorted(tops, key=len)
        self._by_folder: dict[str, Settings] = {}
        self._by_root: dict[str, Settings] = {}
        self._documents: dict[str, dict[str, Any]] = {}

    def __call__(self, folder: str) -> Settings:
        if folder not in self._by_folder:
            marked = next(
                (above for above in folders_above(folder, self._disk) if self._is_root(above)), None
            )
            root = marked or self._guess_root(folder)
            if root not in self._by_root:
                self._by_root[root] = self._read(root, marked is not None)
            self._by_folder[folder] = self._by_root[root]
        return self._by_folder[folder]

    def _is_root(self, folder: str) -> bool:
        if any(
            self._disk.exists(os.path.join(folder, name)) for name in ("pyproject.toml", ".git")
        ):
            return True
        files, folders, *_ = self._disk.listing(folder)
        if "__init__.py" in files:
            return False
        has_requirements = any(
            name.startswith("requirements") and name.endswith(".txt") for name in files
        )
        return (
            has_requirements
            or bool(files & _ROOT_FILES)
            or any(name.endswith(".dist-info") for name in folders)
        )

    def _guess_root(self, folder: str) -> str:
        """Take the folder that was named, or else this one; in either case, from outside its package."""
        root = next(
            (
                top
                for top in self._tops
                if os.path.join(folder, "").startswith(os.path.join(top, ""))
            ),
            folder,
        )
        while "__init__.py" in self._disk.listing(root).files and root != os.path.dirname(root):
            root = os.path.dirname(root)
        return root

    def _read(self, root: str, has_root: bool) -> Settings:
        above = folders_above(root, self._disk)
        home = next(
            (folder for folder in above if "lint" in toolpen_table(self._document(folder))), root
        )
        table = toolpen_table(self._document(home)).get("lint", {})
        per_file = tuple(
            (Patterns(home, _per_file(files)), names)
            for files, names in table.get("per-file-ignores", {}).items()
        )
        sources = (
            *(os.path.normpath(os.path.join(home, name)) for name in table.get("src", ())),
            f"{root}{os.sep}src",
        )
        exclude = Patterns(home, tuple(map(_anchored, table.get("exclude", ()))))
        return Settings(root, has_root, self._document(root), table, exclude, per_file, sources)

    def _document(self, folder: str) -> dict[str, Any]:
        if folder not in self._documents:
            path = os.path.join(folder, "pyproject.toml")
            text = self._disk.read_text(path) if self._disk.exists(path) else None
            self._documents[folder] = _parse(text, path) if text else {}
        return self._documents[folder]


def _anchored(pattern: str) -> str:
    """Read `./a` as ruff does. To Git it would match nothing."""
    return pattern[1:] if pattern.startswith("./") else pattern


def _per_file(pattern: str) -> tuple[str, ...]:
    """Read `!a` as ruff does: every file but those."""
    return ("*", f"!{_anchored(pattern[1:])}") if pattern.startswith("!") else (_anchored(pattern),)


def _parse(text: str, path: str) -> dict[str, Any]:
    import tomllib

    if len(text) > MAX_SOURCE_BYTES:
        raise SettingsError(
            f"{path} is larger than the limit of {MAX_SOURCE_BYTES // 1_000_000} MB."
        )
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # A project template is no TOML yet. A slip in real settings must not turn them off in silence.
        if ("{{" in text or "{%" in text) and (
            "tool.toolpen" not in text or "cookiecutter." in text
        ):
            return {}
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested past the limit of about 300 levels.") from None
    toolpen = toolpen_table(document)
    _check_keys(toolpen, _TABLES, f"[tool.toolpen] of {path}: ")
    _check_lint(toolpen.get("lint", {}), f"[tool.toolpen.lint] of {path}: ")
    for name, table in _as_table(
        toolpen.get("tools", {}), f"[tool.toolpen.tools] of {path}: "
    ).items():
        where = f"[tool.toolpen.tools.{name}] of {path}: "
        # The other keys are a pack's, and are checked with it.
        _check_keys(
            [key for key in _as_table(table, where) if suggestion(key, ["waive"])],
            ("waive",),
            where,
        )
        for rule in _as_table(table.get("waive", {}), f"`waive` in {where}"):
            rules_named(rule, where)
    return document


def _check_lint(table: Any, where: str) -> None:
    _check_keys(_as_table(table, where), _KEYS, where)
    per_file = _as_table(table.get("per-file-ignores", {}), f"`per-file-ignores` in {where}")
    for key, value in [
        *((key, table[key]) for key in table if key != "per-file-ignores"),
        *per_file.items(),
    ]:
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise SettingsError(f'{where}`{key}` must be a list of strings, such as ["a", "b"].')
    for selectors in (table.get("select", ()), table.get("ignore", ()), *per_file.values()):
        for selector in selectors:
            rules_named(selector, where)
    for pattern in (*table.get("exclude", ()), *per_file):
        if not is_pattern(pattern):
            raise SettingsError(
                f"{where}`{pattern}` is not a valid pattern. Write it as you would in .gitignore."
            )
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
