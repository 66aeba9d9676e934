"""The dependencies that a project lists outside `[project]`. Its files are read, and none is run."""

import ast
import codecs
import configparser
import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from toolpen_sdk.records import Record
from toolpen_sdk.text import shorten
from toolpen_templates import poetry

_INDEX_OPTION = re.compile(
    r"(?P<replacing>-i|--index-url|--no-index)|-f|--find-links|--extra-index-url"
)


@dataclass
class Listed:
    place: str
    requirements: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Each is a name, with the reason."""
    adds_index: bool = False
    replaces_index: bool = False
    """On the public index, which the project does not ask, the same names may be a stranger's packages."""
    _seen: set[Path] = field(default_factory=set)

    def add_file(self, path: Path) -> None:
        """Add a requirements file and those that it includes."""
        if not path.is_file():
            self.left_out.append(
                f"`{shorten(path.name.partition('?')[0], 80)}` (there is no such file)"
            )
        elif path.resolve() not in self._seen:
            self._seen.add(path.resolve())
            self.add_lines(_text(path), path)

    def add_lines(self, text: str, path: Path) -> "Listed":
        for written in re.sub(r"\\\r?\n", " ", text).splitlines():
            line = re.sub(r"(^|\s)(#|--hash).*", "", written).strip()
            line = re.sub(
                r"^(?:(?:-e|--editable)[\s=]*)?([\w+]+://[^#\s]+)#egg=([\w.\[\],-]+)$",
                r"\2 @ \1",
                line,
            )
            if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
                self.add_file(path.parent / included[1])
            elif option := _INDEX_OPTION.match(line):
                self.add_index(replacing=bool(option["replacing"]))
            elif line and (
                not line.startswith("-") or re.match(r"(-e|--editable)[\s=]*[\w+]+://", line)
            ):
                self._add_requirement(line)
        return self

    def add_index(self, *, replacing: bool) -> None:
        self.replaces_index |= replacing
        self.adds_index |= not replacing

    def _add_requirement(self, line: str) -> None:
        try:
            self.requirements += [line] if Requirement(line).name.lower() != "toolpen" else []
        except InvalidRequirement:
            shown = shorten(
                re.sub(r"(?<=//)[^/]*@|\?.*", "", line), 80
            )  # A URL may hold a password or a key.
            self.left_out.append(f"`{shown}` (it names no project)")


def listed_dependencies(folder: Path, pyproject: Record) -> Listed | None:
    tool = pyproject.child("tool")
    return (
        _in_poetry(tool.child("poetry"))
        or _in_named_files(folder, tool)
        or _in_setup_py(folder / "setup.py")
        or _in_setup_cfg(folder / "setup.cfg")
        or _in_files(folder, ["requirements.txt"] * (folder / "requirements.txt").is_file())
    )


def _in_poetry(table: Record) -> Listed | None:
    if "dependencies" not in table.data:
        return None
    listed = Listed("[tool.poetry]")
    for source in (Record(each, table.place).data for each in table.get("source", list, [])):
        if "url" in source and source.get("priority") != "explicit":
            listed.add_index(replacing=source.get("priority") != "supplemental")
    for name, declared in table.child("dependencies").data.items():
        try:
            listed.requirements += (
                [] if name.lower() in ("python", "toolpen") else poetry.requirements(name, declared)
            )
        except ValueError as error:
            listed.left_out.append(f"`{name}` ({str(error).splitlines()[0]})")
    return listed


def _in_named_files(folder: Path, tool: Record) -> Listed | None:
    """Read the files from which setuptools or Hatch fills in `dynamic` dependencies."""
    hatch = tool.child("hatch").child("metadata").child("hooks").child("requirements_txt")
    setuptools = tool.child("setuptools").child("dynamic").child("dependencies")
    one = setuptools.data.get("file") or hatch.data.get("filename")
    return _in_files(
        folder,
        [one] if isinstance(one, str) else [*setuptools.texts("file"), *hatch.texts("files")],
    )


def _in_files(folder: Path, names: list[str]) -> Listed | None:
    listed = Listed(", ".join(names))
    for name in names:
        listed.add_file(folder / name)
    return listed if names else None


def _in_setup_py(path: Path) -> Listed | None:
    """Read an `install_requires` that is written out, in the call or in a variable that nothing else touches."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        given = next(
            node.value
            for node in nodes
            if isinstance(node, ast.keyword) and node.arg == "install_requires"
        )
        value = ast.literal_eval(
            _only_value(given, nodes) if isinstance(given, ast.Name) else given
        )
        text = value if isinstance(value, str) else "\n".join(value)
    except (OSError, SyntaxError, ValueError, TypeError, StopIteration, RecursionError):
        return None
    return Listed(path.name).add_lines(text, path)


def _only_value(use: ast.Name, nodes: list[ast.AST]) -> ast.expr:
    (other,) = (
        node
        for node in nodes
        if isinstance(node, ast.Name) and node.id == use.id and node is not use
    )
    for node in nodes:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value) if (
                target is other
            ):
                return value
    raise ValueError(f"{use.id} is not assigned")


def _in_setup_cfg(path: Path) -> Listed | None:
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read_string(_text(path))
        text = settings.get("options", "install_requires")
    except (OSError, configparser.Error):
        return None
    if named := re.match(r"\s*file:(.*)", text, re.DOTALL):
        return _in_files(path.parent, [name.strip() for name in named[1].split(",")])
    # As setuptools reads it: on a single line, a semicolon parts requirements and starts no marker.
    return Listed(path.name).add_lines(text if "\n" in text else text.replace(";", "\n"), path)


def _text(path: Path) -> str:
    content = path.read_bytes()
    # PowerShell's `pip freeze >` writes UTF-16.
    encoding = (
        "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    )
    return content.decode(encoding, "replace")
