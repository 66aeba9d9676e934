"""Writing a pack's settings into a project's pyproject.toml, with the rest left as it is."""

from __future__ import annotations

import platform
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from toolpen_lint.analysis.footprint import Footprint
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.packs.pack_config import read_pyproject
from toolpen_sdk.records import Record
from toolpen_sdk.text import printable
from toolpen_templates.errors import TemplateError
from toolpen_templates.layout import edited_toml_text, lists_dependencies_elsewhere
from toolpen_templates.packs import project_name

MAX_LINE_LENGTH = 100

PACK = ("tool", "toolpen", "pack")
TOOLS = ("tool", "toolpen", "tools")
SERVER = ("tool", "toolpen", "server")

Table = dict[str, Any]
Tables = dict[tuple[str, ...], Table]


class Pyproject:
    """A project's pyproject.toml as it was before the pack, and its text with the pack added."""

    def __init__(
        self, folder: Path, name: str = "", description: str = "", *, is_new: bool = False
    ) -> None:
        self.path = folder / "pyproject.toml"
        self.exists = self.path.is_file() and not is_new
        self._document = read_pyproject(self.path).data if self.exists else {}
        self._text = self.path.read_bytes().decode() if self.exists else ""
        self._project: Table = {}
        is_described = "project" in self._document or lists_dependencies_elsewhere(
            folder, self._document
        )
        if is_new or not is_described:
            summary = printable(" ".join(description.split()))
            self._project = {"name": project_name(folder, name), "version": "0.1.0"}
            self._project |= {"description": summary} if summary else {}
        elif name or description:
            raise TemplateError(
                f"The project in {folder} has a name and description. Leave those options out."
            )

    def has(self, *keys: str) -> bool:
        value: Any = self._document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value is not None

    def python_setting(self) -> Table:
        """Return the pack's own `requires-python`, if the project's rules this Python out."""
        project = Record(self._document, str(self.path)).child("project")
        try:
            allowed = SpecifierSet(project.get("requires-python", str, ""))
        except InvalidSpecifier:
            return {}
        if allowed.contains(platform.python_version(), prereleases=True):
            return {}
        return {"requires-python": f">={sys.version_info.major}.{sys.version_info.minor}"}

    def index_table(self, url: str) -> Tables:
        """Name the project's own index for uv. On the public one, a name may be a stranger's."""
        if not url or any(self.has("tool", "uv", key) for key in ("index", "index-url")):
            return {}
        if self.has("tool", "uv", "pip"):
            raise TemplateError("The project uses an index of its own. Name it under [tool.uv].")
        return {("tool", "uv", "pip"): {"index-url": re.sub(r"(?<=//)[^/]*@", "", url)}}

    def text_with(self, tables: Tables) -> str:
        """Return the file with these tables after all that it holds. One that it has stays."""
        new: Tables = {("project",): self._project} if self._project else {}
        new |= {keys: table for keys, table in tables.items() if not self.has(*keys)}
        addition = "\n".join(_table(keys, table) for keys, table in new.items())
        if not self.exists:
            return addition
        return edited_toml_text(self._text, self.path, addition=addition)


def sealed_grants(footprint: Footprint) -> Grants:
    """Return a tool's grants, with each secret sealed that only goes into a request."""
    secrets = {name: footprint.sealable.get(name, {}) for name in footprint.grants.secrets}
    return Grants(**{**footprint.grants.to_json(), "secrets": secrets})


def without_covered_hosts(grants: Grants) -> Grants:
    """Return the same grants, less each `network` rule that a wider one makes needless."""
    rules = grants.rules
    kept = [
        one for one in rules if not any(wide.covers(one) and not one.covers(wide) for wide in rules)
    ]
    return Grants(**{**grants.to_json(), "network": list(map(str, kept))})


def required_variables(footprints: Iterable[Footprint]) -> set[str]:
    """Return the variables that code reads with no fallback, as `os.environ["NAME"]` does."""
    texts = {module.text for footprint in footprints for module in footprint.modules}
    return {name for text in texts for name in re.findall(r"""environ\[\s*["'](\w+)""", text)}


def grant_settings(grants: Grants, required: Collection[str]) -> Table:
    """Return grants as settings. Whoever loads the pack must give only the `required` variables."""
    table = without_covered_hosts(grants).to_json()
    table["env"] = [name for name in grants.env if name in required]
    table["optional-env"] = [name for name in grants.env if name not in required]
    return {name: value for name, value in table.items() if value}


def server_settings(
    run: str, grants: Grants, required: Collection[str], args: Sequence[str] = ()
) -> Table:
    table = {"run": run, "args": list(args), **grant_settings(grants, required)}
    table.pop("imports", None)  # They bind a tool's own code, and nothing of a server.
    return table


def hint_settings(hints: Mapping[str, bool]) -> Table:
    return {name.replace("_", "-"): value for name, value in hints.items()}


def _table(keys: tuple[str, ...], table: Table) -> str:
    header = ".".join(map(_key, keys))
    lines = [_setting(key, value) for key, value in table.items()]
    return "\n".join([f"[{header}]", *lines, ""])


def _setting(key: str, value: object) -> str:
    line = f"{_key(key)} = {_value(value)}"
    if len(line) <= MAX_LINE_LENGTH or not isinstance(value, list):
        return line
    return "\n".join([f"{_key(key)} = [", *(f"    {_value(item)}," for item in value), "]"])


def _key(key: str) -> str:
    return tomlkit.key(key).as_string()


def _value(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return str(tomlkit.item(value).as_string())
