"""Choosing the requirement lines that provide what a tool imports."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Parsed
from packaging.specifiers import SpecifierSet

from toolpen_lint.analysis.distributions import is_provided, known_provider, normalise, providers
from toolpen_lint.analysis.footprint import Footprint
from toolpen_lint.project.requirements import Requirement, declared
from toolpen_lint.project.scopes import Module

# Their extras bring models, interfaces and telemetry, which a tool does not use.
_FRAMEWORKS = frozenset(
    {"smolagents", "mcp", "langchain", "openai-agents", "pydantic-ai-slim", "strands-agents"}
)
# Distributions of these names do not bring the program.
_SYSTEM_PROGRAMS = frozenset({"docker", "ffmpeg", "graphviz", "pandoc", "pdftotext", "tesseract"})
# Code that matches was written for an older major version, whatever the project's files allow.
_CEILINGS = {
    "mcp": (re.compile(r"\bmcp\.server\.fastmcp\b|@\w+(\.\w+)*\.(list|call)_tools?\("), "<2")
}


@dataclass
class Needs:
    """The requirements of one tool."""

    lines: dict[str, list[str]] = field(default_factory=dict)  # By the normalised name.
    unprovided: list[str] = field(default_factory=list)  # Modules with no known distribution.
    index_url: str = ""
    problem: str = ""  # Why something that it requires cannot be installed.


def requirements_of(tool_module: Module, footprint: Footprint, more: Iterable[str] = ()) -> Needs:
    """Return what a tool needs, of the project's own lines as far as they go."""
    listed: dict[str, list[Requirement]] = {}
    for requirement in declared(tool_module) or ():
        same = listed.setdefault(normalise(requirement.name), [])
        if not same or (same[0].place == requirement.place and ";" in requirement.line):
            same.append(requirement)
    needs = Needs()
    for module in sorted({*footprint.required_imports, *more}):
        name = _provider(module, listed)
        if name is None:
            needs.unprovided.append(module)
            name = next(iter(get_close_matches(normalise(module), listed, cutoff=0.7)), None)
        if name is not None:
            _add(needs, name, listed, is_required=True)
    for program in map(normalise, footprint.grants.programs):
        if program in listed and program not in _SYSTEM_PROGRAMS:
            _add(needs, program, listed, is_required=True)
    for module in sorted(footprint.optional_imports):
        name = _provider(module, listed)
        if name is not None and providers(module, listed):
            _add(needs, name, listed, is_required=False)
    texts = [module.text for module in footprint.modules]
    for name, lines in needs.lines.items():
        locked = _locked_version(name, Path(tool_module.path), Path(tool_module.view.root))
        lines[:] = [
            _narrowed(line, f"=={locked}" if locked else ceiling(name, texts)) for line in lines
        ]
    return needs


def ceiling(name: str, texts: Iterable[str]) -> str:
    """Return the bound on a distribution's version that some code's way of using it implies."""
    pattern, bound = _CEILINGS.get(name, (None, ""))
    return bound if pattern and any(_matches(pattern, text) for text in texts) else ""


@lru_cache(maxsize=4096)  # Many tools load the same modules.
def _matches(pattern: re.Pattern[str], text: str) -> bool:
    return pattern.search(text) is not None


def loosened(line: str, steps: int) -> str:
    """Return a requirement for any release of its major version or, after two steps, for any."""
    requirement = Parsed(line)
    bounds = [str(one) for one in requirement.specifier if one.operator == "<"]
    pins = [one.version for one in requirement.specifier if one.operator in ("==", "~=")]
    bounds += [f"<{int(major) + 1}" for pin in pins for major in re.findall(r"^\d+(?=\.)", pin)]
    if steps:
        requirement.specifier = SpecifierSet(",".join(bounds) if steps == 1 else "")
    return str(requirement)


def _provider(module: str, listed: dict[str, list[Requirement]]) -> str | None:
    """Return the distribution to install. One that merely brings the module along comes last."""
    names = providers(module, listed)
    known = known_provider(module)
    if known in names:
        return known
    direct = [name for name in names if is_provided(module, frozenset({name}))]
    return next(filter(None, (*direct, known, *names)), None) or _installed_provider(module)


def _installed_provider(module: str) -> str | None:
    """Return the distribution that provides a module here, if that came from an index."""
    names = set(_installed().get(module, ()))
    if len(names) != 1:
        return None
    name = names.pop()
    return None if metadata.distribution(name).read_text("direct_url.json") else normalise(name)


@cache
def _installed() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _add(
    needs: Needs, name: str, listed: dict[str, list[Requirement]], *, is_required: bool
) -> None:
    requirements = listed.get(name, [])
    problem = next((one.problem for one in requirements if one.problem), "")
    try:
        lines = [_plain(one.line) for one in requirements if not problem] or [name]
    except InvalidRequirement:
        problem = "its line is not a valid requirement"
    is_public_name = "conda" in problem and known_provider(name.replace("-", "_")) == name
    if not problem or is_public_name:
        needs.lines[name] = lines
        indexes = (one.index_url for same in listed.values() for one in same)
        needs.index_url = next(filter(None, indexes), "")
    elif is_required:
        needs.problem = f"it needs `{name}` of {requirements[0].place}, but {problem}"


def _plain(line: str) -> str:
    requirement = Parsed(line)
    if normalise(requirement.name) in _FRAMEWORKS:
        requirement.extras = set()
    return str(requirement)


def _narrowed(line: str, bound: str) -> str:
    requirement = Parsed(line)
    is_pinned = any(one.operator == "==" for one in requirement.specifier)
    if not bound or is_pinned or requirement.url or requirement.marker:
        return line
    if not bound.startswith("=="):
        requirement.specifier &= bound
    elif requirement.specifier.contains(bound[2:], prereleases=True):
        requirement.specifier = SpecifierSet(bound)
    return str(requirement)


def _locked_version(name: str, file: Path, root: Path) -> str | None:
    """Return the version in the project's own lock, which its code is known to work with."""
    folders = [folder for folder in file.parents if folder.is_relative_to(root)]
    locks = [folder / lock for folder in folders for lock in ("uv.lock", "poetry.lock", "pdm.lock")]
    nearest = next(filter(Path.is_file, locks), None)
    return _versions_in(nearest, nearest.stat().st_mtime_ns).get(name) if nearest else None


@cache
def _versions_in(lock: Path, changed_at: int) -> dict[str, str]:
    try:
        packages = tomllib.loads(lock.read_text(encoding="utf-8-sig"))["package"]
        names = [normalise(package["name"]) for package in packages]
        return {
            name: str(package["version"])
            for name, package in zip(names, packages, strict=True)
            if names.count(name) == 1
            and {"editable", "directory", "git", "virtual"}.isdisjoint(package.get("source", ()))
            and "version" in package
        }
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}  # The project's own tool reports a damaged lock.
