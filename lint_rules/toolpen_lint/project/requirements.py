"""The requirements that a project or a script declares, in any of the usual files. None is run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from toolpen_lint.project import poetry
from toolpen_lint.project.constants import constant
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import Module

MAX_INCLUDED_FILES = 100

_SCRIPT_BLOCK = r"(?m)^# /// script[ \t]*$\n((?:^#(?: .*)?$\n)+?)^# ///[ \t]*$"
_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?")
_LOCATION = re.compile(r"[\w+]+://|\.{0,2}/")


class Requirement(NamedTuple):
    name: str
    extras: tuple[str, ...]
    line: str  # As pip takes it, with its versions and markers.
    place: str  # The file that declares it, from the project's root.
    index_url: str = ""  # The index that the file names in place of the public one.
    problem: str = ""  # Why `line` would not install what the project means, if so.


def declared(module: Module) -> list[Requirement] | None:
    """Return what is installed where a module runs, nearest file first. None if nothing says."""
    block = "# /// script" in module.text and re.search(_SCRIPT_BLOCK, module.text + "\n")
    if block:
        metadata = _read_toml(re.sub(r"(?m)^# ?", "", block[1]))
        return parse(_strings(metadata.get("dependencies")), "the script") if metadata else None
    view = module.view
    folders, folder = [], os.path.dirname(module.path)
    while len(folder) > len(view.root):
        folders.append(_in_folder(view, folder))
        folder = os.path.dirname(folder)
    found = [one for one in (*folders, view.shared(_in_root)) if one is not None]
    return [requirement for listed in found for requirement in listed] if found else None


def parse(lines: Iterable[str], place: str, index: str = "") -> list[Requirement]:
    """Return the requirements among lines as pip takes them."""
    found = []
    for written in lines:
        line, problem = re.sub(r"^(-e|--editable)[ =]+", "", written.strip()), ""
        named = line
        if "#egg=" in line:
            location, _, fragment = line.partition("#egg=")
            named, _, rest = fragment.partition("&")
            line = f"{named} @ {location}#{rest}".removesuffix("#")
        elif _LOCATION.match(line):  # A repository or a file is usually named after its project.
            named = re.sub(r"(\.git|-\d|@|\?).*", "", line.rstrip("/").rpartition("/")[2])
            problem = "it is a location that names no project"
        match = _NAME.match(named)
        if match:
            extras = tuple(re.findall(r"[\w.-]+", match[2] or ""))
            found.append(Requirement(match[1], extras, line, place, index, problem))
    return found


def _in_root(view: View) -> list[Requirement] | None:
    return _in_folder(view, view.root)


def _in_folder(view: View, folder: str) -> list[Requirement] | None:
    """Return the requirements of a folder's files, those of the program itself first."""
    listing = view.listing(folder)
    has_only_code = all(name.endswith(".py") and name != "setup.py" for name in listing.files)
    if has_only_code and not listing.folders:
        return None

    def path(name: str) -> str:
        return os.path.join(folder, name)

    def place(name: str) -> str:
        return os.path.relpath(path(name), view.root).replace(os.sep, "/")

    def text(name: str) -> str:
        return view.read_text(path(name)) or ""

    document = _read_toml(text("pyproject.toml")) if "pyproject.toml" in listing.files else {}
    setup_cfg = text("setup.cfg") if "setup.cfg" in listing.files else ""
    found: list[list[Requirement] | None] = [_in_pyproject(document, place("pyproject.toml"))]
    if "setup.py" in listing.files:
        found.append(parse(_in_setup_py(view.load(path("setup.py"))), place("setup.py")) or None)
    found.append(parse(_in_setup_cfg(setup_cfg), place("setup.cfg")) or None)
    for name in _requirement_files(view, folder, document, setup_cfg):
        found.append(_in_requirements(view, path(name), place(name)))
    if "Pipfile" in listing.files:
        found.append(_in_pipfile(_read_toml(text("Pipfile"))) or None)
    for name in sorted(one for one in listing.folders if one.endswith(".dist-info")):
        header = text(f"{name}/METADATA").partition("\n\n")[0]
        lines = re.findall(r"(?m)^(?:Requires-Dist|Name): *(.*)", header)
        found.append(parse(lines, place(f"{name}/METADATA")))
    if all(one is None for one in found):
        return None
    for name in ("environment.yml", "environment.yaml"):  # conda's names only add to the others.
        listed = parse(re.findall(r"(?m)^\s*- +(?:[\w-]+::)?(.+)", text(name)), place(name))
        found.append([one._replace(problem="it may be a conda package") for one in listed])
    return [requirement for one in found for requirement in one or ()]


def _in_pyproject(document: Mapping[str, Any], place: str) -> list[Requirement] | None:
    project, settings = _table(document, "project"), _table(document, "tool", "poetry")
    if not settings and (not project or "dependencies" in _strings(project.get("dynamic"))):
        return None
    groups = [settings, *(_table(settings, "group", name) for name in _table(settings, "group"))]
    optional = [project.get("optional-dependencies"), document.get("dependency-groups")]
    optional += [_table(document, "tool", name).get("dev-dependencies") for name in ("uv", "pdm")]
    found = parse(_strings(project.get("dependencies")), place)
    for group in groups:
        for key in ("dependencies", "dev-dependencies"):
            found += _in_poetry(_table(group, key), place, _poetry_index(settings))
    found += parse(_strings(optional), place)
    # Only the root's sources apply to a pack that is built there.
    sources = _table(document, "tool", "uv", "sources") if "/" in place else {}
    problem = f"[tool.uv.sources] of {place} says where it comes from"
    return [one._replace(problem=problem) if one.name in sources else one for one in found]


def _in_poetry(table: Mapping[str, Any], place: str, index: str) -> Iterator[Requirement]:
    for name, value in table.items():
        for one in value if isinstance(value, list) else [value]:
            entry = one if isinstance(one, dict) else {"version": one}
            try:
                yield from parse([poetry.requirement_line(name, entry)], place, index)
            except ValueError as error:
                yield Requirement(name, (), name, place, index, str(error))


def _poetry_index(settings: Mapping[str, Any]) -> str:
    sources = settings.get("source")
    for source in sources if isinstance(sources, list) else ():
        if isinstance(source, dict) and source.get("priority") not in ("explicit", "supplemental"):
            return str(source.get("url", ""))
    return ""


def _in_pipfile(document: Mapping[str, Any]) -> list[Requirement]:
    sources = document.get("source")
    first = sources[0] if isinstance(sources, list) and sources else {}
    is_public = not isinstance(first, dict) or first.get("name", "pypi") == "pypi"
    packages = {**_table(document, "dev-packages"), **_table(document, "packages")}
    renamed = {"index": "source", "ref": "rev", "file": "url"}  # The rest is as in Poetry.
    for name, entry in packages.items():
        if isinstance(entry, dict):
            packages[name] = {renamed.get(key, key): value for key, value in entry.items()}
    return list(_in_poetry(packages, "Pipfile", "" if is_public else str(first.get("url", ""))))


def _requirement_files(
    view: View, folder: str, document: Mapping[str, Any], setup_cfg: str
) -> list[str]:
    hatch = _table(document, "tool", "hatch", "metadata", "hooks", "requirements_txt")
    dynamic = _table(document, "tool", "setuptools", "dynamic")
    named = _strings([dynamic.get("dependencies"), hatch.get("filename"), hatch.get("files")])
    for files in re.findall(r"(?m)^install_requires\s*=\s*file:(.*)", setup_cfg):
        named += [name.strip() for name in files.split(",")]
    listing = view.listing(folder)
    usual = [name for name in listing.files if "requirements" in name]
    if "requirements" in listing.folders:
        inner = view.listing(os.path.join(folder, "requirements"))
        usual += [f"requirements/{name}" for name in inner.files]
    usual = [name for name in usual if name.endswith((".txt", ".in"))]
    usual.sort(key=lambda name: (name != "requirements.txt", len(name), name))
    return list(dict.fromkeys([*named, *usual]))


def _in_requirements(view: View, path: str, place: str) -> list[Requirement]:
    lines, index = [], ""
    for line in _lines_with_includes(view, path, set()):
        option = re.fullmatch(r"(?:-i|--index-url)[ =]*(\S+)", line)
        index = option[1] if option else index
        lines.append(line)
    found = parse(lines, place, index)
    if "--no-index" in lines:
        return [one._replace(problem=f"{place} asks no index for it") for one in found]
    return found


def _lines_with_includes(view: View, path: str, seen: set[str]) -> Iterator[str]:
    seen.add(path)
    for written in re.sub(r"\\\r?\n", " ", view.read_text(path) or "").splitlines():
        line = re.sub(r"(^|\s)(#|--hash).*", "", written).strip()
        included = re.fullmatch(r"(?:-r|--requirement)[ =]*([^\0]+)", line)
        if not included:
            yield line
            continue
        other = os.path.normpath(os.path.join(os.path.dirname(path), included[1]))
        if other not in seen and len(seen) < MAX_INCLUDED_FILES:
            yield from _lines_with_includes(view, other, seen)


def _in_setup_cfg(text: str) -> list[str]:
    blocks = re.findall(r"(?m)^install_requires\s*=(?!\s*file:)(.*(?:\n[ \t]+.*)*)", text)
    for section in re.findall(r"(?ms)^\[options\.extras_require\]\s*$(.*?)(?=^\[|\Z)", text):
        blocks += re.findall(r"(?m)^[\w.-]+\s*=(.*(?:\n[ \t]+.*)*)", section)
    # As setuptools reads it: on a single line, a semicolon parts requirements and starts no marker.
    lines = [line for block in blocks for line in block.split("\n" if "\n" in block else ";")]
    return [re.sub(r"(^|\s)#.*", "", line) for line in lines]


def _in_setup_py(module: Module) -> list[str]:
    values = [
        constant(keyword.value, scope)
        for wanted in ("install_requires", "extras_require")
        for call, scope in module.calls("setup")
        for keyword in call.keywords
        if keyword.arg == wanted
    ]
    return [line for text in _strings(values) for line in text.splitlines()]


def _read_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def _table(document: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document


def _strings(value: object) -> list[str]:
    """Return every string in nested lists and tables."""
    if isinstance(value, dict):
        return _strings(list(value.values()))
    if isinstance(value, list | tuple):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []
