"""Where generated code goes in a pack, and what its pyproject.toml must gain for it."""

import re
import sys
import tomllib
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError

from toolpen_sdk.access.grants import SAFE_IMPORTS
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_templates.errors import TemplateError
from toolpen_templates.origin import PACKAGES

_LIBRARIES = """
    test tests conftest pytest py pluggy iniconfig pygments typeguard hypothesis cryptography h11
    httpx httpcore anyio idna certifi requests urllib3 jsonschema referencing attr attrs pandas
    docker libcst packaging pathspec rich ruff tomlkit uv yaml jinja2 oras numpy matplotlib
    anthropic openai litellm mcp e2b kubernetes smolagents
"""
# A top-level module so named would hide one that Python, toolpen, pytest or a template imports.
TAKEN = frozenset({*sys.stdlib_module_names, *SAFE_IMPORTS, *PACKAGES, *_LIBRARIES.split()})


@dataclass(frozen=True)
class Layout:
    """Where new modules go: in `package` under the `source` folder, or else straight there."""

    source: str
    package: str | None

    @classmethod
    def of(cls, config: PackConfig) -> "Layout":
        folders = [name for name in config.modules if (config.source_root / name).is_dir()]
        packages = [name for name in folders if name.isidentifier()]
        namesake = python_name(config.name)
        package = namesake if namesake in packages else next(iter(packages), None)
        return cls(config.source_root.relative_to(config.root).as_posix(), package)

    def module(self, name: str) -> str:
        """Return a new module's dotted name, which nothing takes for a test or Python's own."""
        stem = name.lower()
        if stem.startswith(("test_", "_")) or stem in ("test", "tests", "conftest"):
            stem = f"tool_{stem}"
        if stem.endswith("_test") or (not self.package and stem in TAKEN):
            stem = f"{stem}_tool"
        return f"{self.package}.{stem}" if self.package else stem

    def path(self, module: str) -> str:
        return Path(self.source, *module.split(".")).as_posix() + ".py"


def without_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def python_name(text: str) -> str:
    """Return a name in snake case. It is empty if the text has no Latin letter or digit."""
    words = re.findall(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+", without_accents(text))
    return "_".join(words).lower()


def class_name(text: str) -> str:
    return "".join(word.capitalize() for word in python_name(text).split("_"))


def settings_edits(
    config: PackConfig,
    dependencies: Sequence[str],
    module: str,
    tools: Sequence[str],
    tests: Sequence[str] = (),
) -> dict[str, str]:
    """Return pyproject.toml with the new tools' dependencies, and with their place in its lists."""
    present = {_project(requirement) for requirement in config.dependencies}
    missing = [requirement for requirement in dependencies if _project(requirement) not in present]
    top = module.partition(".")[0]
    path = module.replace(".", "/") + ".py"
    entry = path if top in config.modules else top

    def change(document: Any) -> None:
        pack = document["tool"]["toolpen"]["pack"]
        if missing:
            if "dependencies" in pack or lists_dependencies_elsewhere(config.root, document):
                table = pack
            else:
                document.setdefault("project", {"name": config.name, "version": config.version})
                table = document["project"]
            table.setdefault("dependencies", []).extend(missing)
        if not config.has_file(config.source_root / path):
            pack.setdefault("modules", list(config.module_entries)).append(entry)
        if config.tests is not None:
            pack["tests"].extend(test for test in tests if test not in config.tests)
        if config.only:
            pack["only"].extend(name for name in tools if name not in config.only)

    pyproject = config.root / "pyproject.toml"
    return {pyproject.name: edited_toml_text(pyproject.read_bytes().decode(), pyproject, change)}


def lists_dependencies_elsewhere(root: Path, pyproject: Mapping[str, Any]) -> bool:
    """Return whether the build reads them from a place that [project] would override."""
    uses_poetry = "poetry" in pyproject.get("tool", ())
    project = pyproject.get("project")
    if project is not None:
        is_dynamic = "dependencies" in project.get("dynamic", ())
        return "dependencies" not in project and (uses_poetry or is_dynamic)
    settings = (root / "setup.cfg").read_bytes() if (root / "setup.cfg").is_file() else b""
    uses_setuptools = (
        (root / "setup.py").is_file() or b"[metadata]" in settings or b"[options]" in settings
    )
    return uses_poetry or uses_setuptools or "build-system" in pyproject


def edited_toml_text(
    text: str, path: Path, change: Callable[[Any], None] = lambda _: None, addition: str = ""
) -> str:
    """Return a TOML file's text with a change. Its comments, line ends and byte order mark stay."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    written = text.removeprefix(mark)
    if addition:
        separator = "\n" if written.endswith("\n") else "\n\n"
        written += separator + addition
    try:
        meant, document = tomllib.loads(written, parse_float=str), tomlkit.parse(written)
        change(meant)
        change(document)
        changed = tomlkit.dumps(document)
        # tomlkit can misplace a key among dotted keys, and says nothing.
        is_right = tomllib.loads(changed, parse_float=str) == meant
    except (ValueError, TOMLKitError):
        is_right = False
    if not is_right:
        raise TemplateError(
            f"{path} cannot be added to. Write its inline tables and dotted keys as [tables]."
        )
    return mark + (re.sub(r"\r?\n", "\r\n", changed) if "\r\n" in text else changed)


def _project(requirement: str) -> str:
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement as error:
        raise TemplateError(f"{requirement!r} is not a requirement: {error}") from None
