"""The grants that a tool's code needs."""

from __future__ import annotations

import ast
import posixpath
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.analysis.dependencies import TOOLPEN_PACKAGES
from toolpen_lint.analysis.loading import import_reach, loaded_modules
from toolpen_lint.analysis.reach import Reach, reach_of
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.operations import unsafe_arguments
from toolpen_lint.flow.domain.taint import ENVIRONMENT, OWN_FILES, URL, Taint
from toolpen_lint.flow.domain.values import HOLE, Text, constant_of, taints_of, texts_of
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import SAFE_IMPORTS, HostRule
from toolpen_sdk.access.secret_names import is_secret_name

_PORTS = {
    "http": 80,
    "https": 443,
    "ws": 80,
    "wss": 443,
    "ftp": 21,
    "postgres": 5432,
    "postgresql": 5432,
}
_PORTS |= {"mysql": 3306, "redis": 6379, "rediss": 6379, "mongodb": 27017, "amqp": 5672}
# Every packed tool has these, whatever is granted.
_GIVEN_VARIABLES = frozenset(
    expand(
        "PATH HOME TMPDIR LANG LC_ALL TZ PYTHONPATH "
        "{HTTP,HTTPS,ALL,NO}_PROXY {http,https,all,no}_proxy"
    )
)
_GIVEN_FOLDERS = ("/tmp/", "/dev/", "/proc/", "/opt/toolpen/")
# Libraries whose every connection, variable and file shows in the calls made to them.
_PLAIN_LIBRARIES = frozenset(
    {"requests", "httpx", "aiohttp", "yaml", "bs4", "markdownify", "dateutil", "smolagents"}
)
_OPAQUE_STANDARD = frozenset(
    {"ctypes", "multiprocessing", "xmlrpc", "imaplib", "poplib", "dbm", "configparser"}
)


class Host(NamedTuple):
    """Where a tool connects.

    `name` may be `*.suffix`, `*` if the model picks it, or None if it is not known.
    """

    effect: Effect
    name: str | None
    port: int | None = None

    @property
    def grant(self) -> str | None:
        name = f"[{self.name}]" if ":" in (self.name or "") else self.name
        return name if self.port in (80, 443, None) else f"{name}:{self.port}"

    def is_allowed_by(self, rule: HostRule) -> bool:
        return rule.matches(self.name or "", self.port or rule.ports[0])

    def may_use(self, rule: HostRule) -> bool:
        """Return whether a grant allows some of the connections that this stands for."""
        own = HostRule(self.name or "*", self.port)
        return self.is_allowed_by(rule) or own.matches(rule.host, own.ports[0])


class File(NamedTuple):
    """A path that a tool uses: as much of its start as is known, and whether that is all of it."""

    effect: Effect
    start: str
    is_whole: bool
    is_chosen: bool
    """Whether the model or the environment has a say in it."""

    @property
    def is_written(self) -> bool:
        return self.effect.kind == Kind.WRITE

    @property
    def is_relative(self) -> bool:
        return bool(self.start) and not self.start.startswith(("/", "~"))

    @property
    def folder(self) -> str:
        """The folder to grant. A last part with no suffix is one, unless it is opened."""
        is_opened = self.effect.name.endswith(("open", "_text", "_bytes"))
        is_folder = self.is_whole and "." not in posixpath.basename(self.start) and not is_opened
        return self.start if is_folder else posixpath.dirname(self.start)


def needed_imports(tool: ToolDefinition) -> dict[str, Effect]:
    """Return each top-level module beyond the safe list that a tool reaches, with its first use."""
    found: dict[str, Effect] = {}
    for effect in reach_of(tool, exact=True).of(Kind.IMPORT):
        found.setdefault(effect.name.partition(".")[0], effect)
    return {
        name: effect
        for name, effect in found.items()
        if name not in SAFE_IMPORTS | TOOLPEN_PACKAGES and name.isidentifier()
    }


def needed_variables(tool: ToolDefinition) -> Iterator[tuple[str | None, Effect]]:
    """Yield each environment variable that a tool reads. None stands for an unknown name."""
    for effect in reach_of(tool, exact=True).of(Kind.ENVIRONMENT):
        for text in texts_of(effect.value):
            if text.constant not in _GIVEN_VARIABLES:
                yield text.constant, effect


def variables_used_on_import(tool: ToolDefinition) -> Iterator[tuple[str, Effect]]:
    """Yield each variable that importing a tool's modules may need, though the tool does not."""
    for module in loaded_modules(tool):
        for effect in import_reach(module).of(Kind.ENVIRONMENT):
            name = constant_of(effect.value)
            has_default = len(getattr(effect.at.node, "args", ())) > 1
            if name and name not in _GIVEN_VARIABLES and not has_default:
                yield name, effect


def optional_variables(tool: ToolDefinition) -> Iterator[str]:
    """Yield the variables that configure a tool through a settings class or a command line."""
    modules = loaded_modules(tool)
    for reach in (reach_of(tool, exact=True), *map(import_reach, modules)):
        yield from (constant_of(effect.value) or "" for effect in reach.of(Kind.SETTING))
    for module in modules:
        yield from re.findall(r"""envvar ?= ?["'](\w+)["']""", module.text)


def variables_required_on_import(tool: ToolDefinition) -> Iterator[tuple[str, Effect]]:
    """Yield those whose absence is sure to stop the import, as in `os.environ["KEY"]`."""
    for name, effect in variables_used_on_import(tool):
        if isinstance(effect.at.node, ast.Subscript):
            yield name, effect


def variable_grant(name: str) -> str:
    return "secrets" if is_secret_name(name) else "env"


def needed_hosts(tool: ToolDefinition) -> Iterator[Host]:
    for effect in reach_of(tool, exact=True).of(Kind.CONNECT):
        for text in texts_of(effect.value):
            yield host_of(effect, text)


def host_of(effect: Effect, address: Text) -> Host:
    spelled = address.spelled.strip()
    unknown = Host(effect, "*" if unsafe_arguments(address, URL) else None)
    match = re.match(
        r"([a-zA-Z]+)(?:\+\w+)?://(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*)(?::([^/?#]*))?", spelled
    )
    if match is None or not match[2]:
        return unknown
    name, port = match[2].lower().strip("[]"), match[3]
    number = _PORTS.get(match[1].lower())
    if port is not None:
        number = int(port) if re.fullmatch(r"[0-9]{1,5}", port) else None
    if HOLE not in name:
        return Host(effect, name, number)
    suffix = name.rpartition(HOLE)[2]
    if suffix.count(".") >= 2:
        return Host(effect, "*" + suffix[suffix.index(".") :], number)
    # What follows a whole host, with no slash between, is meant for its path.
    start = name.partition(HOLE)[0]
    is_whole = re.fullmatch(r"([\w-]+\.)+[a-z]{2,}", start) and not suffix
    return Host(effect, start, number) if is_whole else unknown


def needed_files(tool: ToolDefinition, *, exact: bool = True) -> Iterator[File]:
    """Return each path that a tool uses outside its own code and the scratch folder."""
    return _files_of(reach_of(tool, exact=exact))


def files_used_on_import(tool: ToolDefinition) -> Iterator[File]:
    for module in loaded_modules(tool):
        yield from _files_of(import_reach(module))


def _files_of(reach: Reach) -> Iterator[File]:
    for effect in reach.of(Kind.READ, Kind.WRITE, Kind.STAT):
        for text in texts_of(effect.value):
            first = text.parts[text.prefix in ("file:", "file://") and len(text.parts) > 1]
            start, query, _ = re.sub(r"^file:(//)?", "", text.prefix).partition("?")
            if start.startswith("/"):
                start = posixpath.normpath(start) + "/" * start.endswith("/")
            is_own = type(first) is Taint and first.source.kind == OWN_FILES
            if is_own or f"{start}/".startswith(_GIVEN_FOLDERS):
                continue
            is_chosen = text.tainted or any(
                taint.source.kind == ENVIRONMENT for taint in taints_of(text)
            )
            yield File(effect, start, bool(query or text.constant), is_chosen)


def is_transparent(tool: ToolDefinition) -> bool:
    """Return whether all that a tool does was seen. A library may use a grant out of sight."""
    reach = reach_of(tool)
    unseen = reach.of(Kind.UNFOLLOWED, Kind.PROGRAM, Kind.EVAL, Kind.DYNAMIC_IMPORT)
    if unseen or tool.function is None:
        return False
    modules = (
        {effect.name.partition(".")[0] for effect in reach.of(Kind.IMPORT)}
        - SAFE_IMPORTS
        - _PLAIN_LIBRARIES
    )
    return modules <= sys.stdlib_module_names - _OPAQUE_STANDARD and not any(
        effect.name.startswith("toolpen.")
        and effect.name not in ("toolpen.ToolError", "toolpen.ToolArgumentError")
        for effect in reach.of(Kind.IMPORT)
    )
