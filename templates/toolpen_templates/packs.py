"""Generating a whole pack."""

import keyword
import os
import re
from pathlib import Path

from toolpen_sdk.packs.pack_config import read_pyproject
from toolpen_sdk.text import printable
from toolpen_templates.catalog import load_template
from toolpen_templates.changes import Changes
from toolpen_templates.docstrings import docstring
from toolpen_templates.errors import TemplateError
from toolpen_templates.layout import TAKEN, Layout, without_accents
from toolpen_templates.origin import find_origin
from toolpen_templates.rendering import FILES, LINE_LENGTH, render
from toolpen_templates.repository import with_automation
from toolpen_templates.tools import ToolRequest, tool_files

FIRST_TOOL = "word_count"

_TEMPLATES = {
    "pyproject.toml": "pyproject.toml.jinja",
    "README.md": "README.md.jinja",
    "requirements-dev.txt": "requirements-dev.txt.jinja",
    ".gitignore": "gitignore.jinja",
}


def holds_project(folder: Path) -> bool:
    """Return whether a folder holds a Python project that is not a pack yet."""
    pyproject = folder / "pyproject.toml"
    if pyproject.is_file():
        return "pack" not in read_pyproject(pyproject).child("tool").child("toolpen").data
    for _, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files:
            folders.clear()
        elif any(name.endswith(".py") for name in files):
            return True
        folders[:] = [name for name in folders if not name.startswith(".")]
    return False


def new_pack(
    folder: Path, *, name: str = "", description: str = "", toolpen_source: str | None = None
) -> Changes:
    name = project_name(folder, name)
    package = re.sub(r"[-.]+", "_", name).lower()
    if package in TAKEN or keyword.iskeyword(package) or not package.isidentifier():
        package = f"pack_{package}"
    description = printable(description.strip().replace("\r", "")) or "Tools for LLM agents."
    origin = find_origin(toolpen_source)
    values = {
        "name": name,
        "package": package,
        "description": " ".join(description.split()),  # Package metadata allows one line.
        "markdown_description": _as_markdown(description),
        "origin": origin,
        "line_length": LINE_LENGTH,
    }
    files = {path: render(FILES / "pack" / source, values) for path, source in _TEMPLATES.items()}
    files[f"src/{package}/__init__.py"] = docstring(description, {}, indent=0) + "\n"
    files |= tool_files(Layout("src", package), ToolRequest(FIRST_TOOL, load_template("basic")))
    return with_automation(Changes(folder, {**files, **origin.files}), name, origin)


def project_name(folder: Path, chosen: str) -> str:
    """Return the chosen name if it is valid for a project, or else one made from the folder's."""
    if chosen and not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?", chosen):
        raise TemplateError(
            f"--name {chosen[:80]!r}: a name has ASCII letters and digits, joined by - _ or a dot."
        )
    plain = without_accents(folder.resolve().name)
    name = chosen or "-".join(re.findall(r"[a-z0-9]+", plain.lower()[:100]))
    if name:
        return name
    raise TemplateError(f"No project name can be made from {folder.resolve().name!r}. Pass --name.")


def _as_markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_{}\[\]<>#|~&]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+]|(?<=\d)[.)])", r"\1\\\2", escaped)
