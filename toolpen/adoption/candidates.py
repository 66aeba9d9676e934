"""Finding a project's tools, and naming each so that no two collide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from toolpen_lint.files.disk import Disk
from toolpen_lint.files.walk import walk
from toolpen_lint.project.project import Projects
from toolpen_lint.tools.finder import tools_in
from toolpen_lint.tools.frameworks import OTHER
from toolpen_sdk.names import portable_name
from toolpen_sdk.packs.pack_modules import is_test_name
from toolpen_templates.layout import python_name

MAX_NAME_LENGTH = 64

_SIDE_FOLDERS = frozenset({"examples", "example", "docs", "samples", "old", "archive", "legacy"})


@dataclass(frozen=True)
class Candidate:
    """A tool that the linter found."""

    key: str  # In the settings: its name, or `FILE:NAME` if it has namesakes.
    name: str
    offered_as: str
    file: str  # From the project's root.
    line: int
    framework: str


@dataclass(frozen=True)
class Found:
    candidates: list[Candidate]
    modules: list[Path]
    test_files: list[str]
    tests_with_tools: list[str]


def find_candidates(root: Path) -> Found:
    disk = Disk()
    projects = Projects(disk, [str(root)])
    paths = walk(str(root), disk, projects.excluded_in)
    files = sorted((_relative(path, root) for path in paths), key=_preference)
    tests = [file for file in files if _is_test(file)]
    found = [(file, tool) for file in files for tool in tools_in(projects.load(str(root / file)))]
    found = [(file, tool) for file, tool in found if tool.dialect is not OTHER]
    tools = {(file, tool.name): tool for file, tool in found if not _is_test(file)}
    # A key also stands for a function of that name, which another tool may be made of.
    uses = Counter(
        spelling
        for (_, name), tool in tools.items()
        for spelling in {name, tool.definition.node.name}
    )
    first_files = {name: file for file, name in reversed(tools)}
    taken: set[str] = set()
    candidates = []
    for (file, name), tool in tools.items():
        offered_as = _free_name(name, file, first_files, taken)
        taken.add(offered_as)
        key = name if uses[name] == 1 else f"{file}:{name}"
        candidates.append(Candidate(key, name, offered_as, file, tool.place.line, tool.framework))
    modules = [root / file for file in files if file.endswith(".py") and not _is_test(file)]
    return Found(candidates, modules, tests, sorted({file for file, _ in found if _is_test(file)}))


def _relative(path: str, root: Path) -> str:
    return Path(path).relative_to(root).as_posix()


def _is_test(file: str) -> bool:
    path = PurePosixPath(file)
    return is_test_name(path.name) or not {"test", "tests"}.isdisjoint(path.parts)


def _preference(file: str) -> tuple[bool, bool, int, str]:
    """Order files so that, of several namesakes, the project's main one keeps the name."""
    parts = PurePosixPath(file).parts
    return not file.endswith(".py"), not _SIDE_FOLDERS.isdisjoint(parts), len(parts), file


def _free_name(name: str, file: str, first_files: Mapping[str, str], taken: set[str]) -> str:
    """Return a name that every model accepts, with a part of the path if it must be set apart."""
    plain = portable_name(name)
    if plain not in taken and (plain == name or plain not in first_files):
        return plain
    shared = {*PurePosixPath(first_files[name]).with_suffix("").parts, "src", "tools", "__init__"}
    parts = [part for part in PurePosixPath(file).with_suffix("").parts if part not in shared]
    choices = [f"{python_name(part)}_{plain}" for part in parts if python_name(part)]
    choices += [f"{plain[: MAX_NAME_LENGTH - 6]}_{number}" for number in range(2, len(taken) + 3)]
    unavailable = taken | first_files.keys()
    return next(one for one in map(portable_name, choices) if one not in unavailable)
