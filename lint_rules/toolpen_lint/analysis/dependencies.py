"""The distributions that a project or a script declares."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from toolpen_lint.analysis.distributions import is_provided, normalise, with_companions
from toolpen_lint.project.constants import constant
from toolpen_lint.project.module import Module
from toolpen_lint.project.project import View

# Removed from the standard library, or added to it, since the oldest Python that toolpen runs on.
_OTHER_VERSIONS = frozenset(
    """
    aifc annotationlib asynchat asyncore audioop cgi cgitb chunk compression crypt distutils imghdr imp lib2to3
    mailcap nntplib pipes smtpd sndhdr sunau telnetlib uu xdrlib __main__
    """.split()  # noqa: SIM905
)
TOOLPEN_PACKAGES = frozenset({"toolpen", "toolpen_sdk", "toolpen_runtime"})
_SCRIPT_BLOCK = r"(?m)^# /// script[ \t]*$\n((?:^#(?: .*)?$\n)+?)^# ///[ \t]*$"


class Dependencies(NamedTuple):
    names: frozenset[str]
    place: str
    """Where to declare another, in words."""

    def provide(self, module: str) -> bool:
        return is_standard(module) or module in TOOLPEN_PACKAGES or is_provided(module, self.names)


def is_standard(module: str) -> bool:
    return module in sys.stdlib_module_names or module in _OTHER_VERSIONS


def dependencies_of(module: Module, *, of_pack: bool = False) -> Dependencies | None:
    """Return what is installed where a module runs, or None if nothing says."""
    if of_pack and (pack := module.view.pack):
        # An image holds these and nothing else: no extras, no development groups.
        return _named(
            [*pack.dependencies, "toolpen"], "the pack's `dependencies` in pyproject.toml"
        )
    if "# /// script" in module.text and (block := re.search(_SCRIPT_BLOCK, module.text + "\n")):
        metadata = _read_toml(re.sub(r"(?m)^# ?", "", block[1]))
        return (
            _named(_strings(metadata.get("dependencies")), "the script's `dependencies`")
            if metadata
            else None
        )
    project = module.view.shared(_of_project)
    if module.path.endswith(".ipynb"):
        lines = re.findall(r"(?m)^\s*[!%].*?\b(?:pip3?|conda|uv) (?:install|add) (.*)", module.text)
        words = [word.strip("'\"") for line in lines for word in line.split()]
        # A hosted notebook comes with much installed, so its own `pip` lines are never the whole list.
        return project and project._replace(names=project.names | _named(words, "").names)
    return project


def _named(requirements: Iterable[str], place: str) -> Dependencies:
    names: set[str] = set()
    for requirement in requirements:
        text = re.sub(r"^(-e|--editable)[ =]+", "", requirement.strip())
        if "#egg=" in text:
            text = text.partition("#egg=")[2]
        elif re.match(
            r"[\w+]+://|\.{0,2}/", text
        ):  # A repository or a file is usually named after its distribution.
            text = re.sub(r"(\.git|-\d|@).*", "", text.rstrip("/").rpartition("/")[2])
        if match := re.match(r"([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?", text):
            # An extra is most often named after what it adds, as in `smolagents[openai]`.
            extras = re.findall(r"[\w.-]+", match[2] or "")
            names.update(
                map(normalise, (match[1], *extras, *(f"{match[1]}[{extra}]" for extra in extras)))
            )
    return Dependencies(with_companions(frozenset(names)), place)


def _of_project(view: View) -> Dependencies | None:
    found: dict[str, list[str]] = {}
    listing = view.listing(view.root)
    if (listed := _in_pyproject(view.settings.pyproject)) is not None:
        found["pyproject.toml"] = listed
    for path in _requirement_files(view):
        found[os.path.relpath(path, view.root)] = list(_in_requirements(view, path, set()))
    for name, read in (("Pipfile", _in_pipfile), ("setup.cfg", _in_setup_cfg)):
        if name in listing.files and (
            listed := read(view.read_text(os.path.join(view.root, name)) or "")
        ):
            found[name] = listed
    for name in (
        ("environment.yml", "environment.yaml") if found else ()
    ):  # conda's names only add to the others.
        found[name] = re.findall(
            r"(?m)^\s*- +(?:[\w-]+::)?(.+)", view.read_text(os.path.join(view.root, name)) or ""
        )
    if "setup.py" in listing.files and (
        listed := _in_setup_py(view.load(os.path.join(view.root, "setup.py")))
    ):
        found["setup.py"] = listed
    for folder in sorted(name for name in listing.folders if name.endswith(".dist-info")):
        metadata = view.read_text(os.path.join(view.root, folder, "METADATA")) or ""
        found[f"{folder}/METADATA"] = re.findall(
            r"(?m)^(?:Requires-Dist|Name): *(.*)", metadata.partition("\n\n")[0]
        )
    if not found:
        return None
    place = next(
        (name for name in ("pyproject.toml", "requirements.txt") if found.get(name)),
        next(iter(found)),
    )
    return _named((requirement for listed in found.values() for requirement in listed), place)


def _in_pyproject(document: Mapping[str, Any]) -> list[str] | None:
    project, tools = _table(document, "project"), _table(document, "tool")
    poetry = _table(tools, "poetry")
    if not poetry and (not project or "dependencies" in _strings(project.get("dynamic"))):
        return None
    lists = [
        project.get("dependencies"),
        project.get("optional-dependencies"),
        document.get("dependency-groups"),
    ]
    lists += [
        _table(tools, "uv").get("dev-dependencies"),
        _table(tools, "pdm").get("dev-dependencies"),
    ]
    groups = [poetry, *(_table(_table(poetry, "group"), name) for name in _table(poetry, "group"))]
    tables = [
        _table(group, key) for group in groups for key in ("dependencies", "dev-dependencies")
    ]
    return [*_strings(lists), *(name for table in tables for name in table)]


def _requirement_files(view: View) -> Iterator[str]:
    folders = [
        view.root,
        *(os.path.join(view.root, n) for n in view.listing(view.root).folders & {"requirements"}),
    ]
    for folder in folders:
        for name in sorted(view.listing(folder).files):
            if name.endswith((".txt", ".in")) and ("requirements" in name or folder != view.root):
                yield os.path.join(folder, name)
    dynamic = _table(_table(_table(view.settings.pyproject, "tool"), "setuptools"), "dynamic")
    yield from (os.path.join(view.root, name) for name in _strings(dynamic.get("dependencies")))


def _in_requirements(view: View, path: str, seen: set[str]) -> Iterator[str]:
    seen.add(path)
    for line in (
        (view.read_text(path) or "").replace("\\\r\n", " ").replace("\\\n", " ").splitlines()
    ):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", line):
            other = os.path.normpath(
                os.path.join(os.path.dirname(path), included[1].replace("\0", ""))
            )
            if other not in seen and len(seen) < 100:
                yield from _in_requirements(view, other, seen)
        elif line:
            yield line


def _in_pipfile(text: str) -> list[str]:
    document = _read_toml(text)
    return [*_table(document, "packages"), *_table(document, "dev-packages")]


def _in_setup_cfg(text: str) -> list[str]:
    blocks = re.findall(r"(?m)^install_requires\s*=(.*(?:\n[ \t]+.*)*)", text)
    blocks += re.findall(r"(?ms)^\[options\.extras_require\]\s*$(.*?)(?=^\[|\Z)", text)
    return [word for block in blocks for word in re.split(r"\n|;|\s=\s", block)]


def _in_setup_py(module: Module) -> list[str]:
    keywords = [
        (keyword, scope) for call, scope in module.calls("setup") for keyword in call.keywords
    ]
    wanted = [(k.value, s) for k, s in keywords if k.arg in ("install_requires", "extras_require")]
    return _strings([constant(value, scope) for value, scope in wanted])


def _read_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def _table(document: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = document.get(key)
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> list[str]:
    """Return every string in nested lists and tables."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return (
        [value] if isinstance(value, str) else [text for item in inner for text in _strings(item)]
    )
