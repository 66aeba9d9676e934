"""Making a pack of a project that exists, by adding settings and nothing else."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from toolpen_sdk.pack_config import read_pyproject
from toolpen_sdk.records import Record
from toolpen_sdk.text import printable
from toolpen_templates.changes import Changes
from toolpen_templates.errors import TemplateError
from toolpen_templates.layout import edited_toml, lists_dependencies_elsewhere
from toolpen_templates.listed_dependencies import Listed, listed_dependencies
from toolpen_templates.packs import project_name

_BESIDE_THE_CODE = re.compile(r"tests?|test_.*|.*_test|conftest|docs|examples|scripts|benchmarks")


def can_be_adopted(folder: Path) -> bool:
    """Return whether a folder holds a Python project that is not a pack yet."""
    if not (folder / "pyproject.toml").is_file():
        return any(
            next(folder.glob(pattern), None) for pattern in ("*.py", "[!.]*/*.py", "src/*/*.py")
        )
    return (
        "pack" not in read_pyproject(folder / "pyproject.toml").child("tool").child("toolpen").data
    )


def adopt(
    folder: Path, tool_files: Iterable[Path], *, name: str = "", description: str = ""
) -> Changes:
    """Add `[tool.toolpen.pack]`. `tool_files` are the files that define tools, relative to the folder."""
    path, tool_files = folder / "pyproject.toml", sorted(set(tool_files))
    pyproject = read_pyproject(path) if path.is_file() else Record({}, str(path))
    is_described = bool(pyproject.child("project").data) or lists_dependencies_elsewhere(
        folder, pyproject.data
    )
    if is_described and (name or description):
        raise TemplateError(
            f"The project in {folder} has a name and description already. Leave those options out."
        )
    modules = _modules(folder, tool_files)
    notes = [
        f"note: the tools of {file.as_posix()} are not in the pack. To add them, move them to one of its modules."
        for file in tool_files
        if _top_module(file) not in modules and not _BESIDE_THE_CODE.fullmatch(_top_module(file))
    ]
    notes += [
        f"note: {file.as_posix()}:{line} starts something whenever the pack is imported. "
        'Put it under `if __name__ == "__main__":`.'
        for file in tool_files
        if _top_module(file) in modules
        for line in _starting_lines(folder / file)
    ]
    pack: dict[str, Any] = {"modules": modules} if modules else {}
    project = {} if is_described else _project(folder, name, description)
    if "dependencies" not in pyproject.child("project").data:
        listed = listed_dependencies(folder, pyproject) or Listed("")
        # Under [project], they would override those that the project's own build reads from elsewhere.
        if project or listed.requirements:
            (project or pack)["dependencies"] = _array(listed)
        if is_described or listed.place:
            notes += _notes(listed)
    addition = tomlkit.dumps(
        {**({"project": project} if project else {}), "tool": {"toolpen": {"pack": pack}}}
    )
    if not path.is_file():
        return Changes(folder, {path.name: addition}, notes=notes)
    return Changes(folder, edits={path.name: edited_toml(path, addition=addition)}, notes=notes)


def _project(folder: Path, name: str, description: str) -> dict[str, Any]:
    summary = printable(" ".join(description.split()))
    return {"name": project_name(folder, name), "version": "0.1.0", "description": summary}


def _array(listed: Listed) -> Array:
    mark = "# " * listed.replaces_index
    lines = [
        f"    {mark}{tomlkit.string(requirement).as_string()},\n"
        for requirement in listed.requirements
    ]
    return tomlkit.array(f"[\n{''.join(lines)}]" if lines else "[]")


def _notes(listed: Listed) -> Iterator[str]:
    if not listed.requirements:
        yield "note: no dependencies were found to copy. List any that the tools need in the pack's `dependencies`."
    elif listed.replaces_index:
        yield (
            f"note: the `dependencies` copied from {listed.place} are commented out, as it names an index. Unless that "
            "is the public one, name it under [tool.uv] before you use them, or a stranger's package may be installed."
        )
    else:
        yield f"note: the pack's `dependencies` were copied from {listed.place}. Keep those that the tools need."
    if listed.adds_index:
        yield f"note: {listed.place} names a further index or folder of wheels. Name it under [tool.uv] as well."
    for problem in listed.left_out:
        yield f"note: {problem} was not copied from {listed.place}. If a tool needs it, add it to `dependencies`."


def _top_module(path: Path) -> str:
    return path.parts[path.parts[0] == "src"].removesuffix(".py")


def _modules(folder: Path, tool_files: list[Path]) -> list[str]:
    """Name the top-level modules that hold tools, and those that they import. An app's entry point stays out."""
    in_src = [path for path in tool_files if path.parts[0] == "src"]
    root = folder / "src" if in_src else folder
    waiting = {_top_module(path) for path in in_src or tool_files if path.suffix == ".py"}
    waiting = {
        name for name in waiting if name.isidentifier() and not _BESIDE_THE_CODE.fullmatch(name)
    }
    modules: set[str] = set()
    while waiting:
        name = waiting.pop()
        if files := [*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")]:
            modules.add(name)
            waiting |= (
                {imported for path in files for imported in _imports(path)}
                - modules
                - sys.stdlib_module_names
            )
    return sorted(modules)


def _tree(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])  # The linter reports it.


def _starting_lines(path: Path) -> Iterator[int]:
    """Find where a script that defines tools goes on to run an agent or a server."""
    for statement in _tree(path).body:
        for node in ast.walk(statement) if isinstance(statement, ast.Expr | ast.Assign) else ():
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("launch", "run"):
                yield node.lineno


def _imports(path: Path) -> Iterator[str]:
    for node in ast.walk(_tree(path)):
        match node:
            case ast.Import(aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(str(module), _, 0):
                yield module.partition(".")[0]
