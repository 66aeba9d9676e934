"""The pack manifest: what an image says about itself. It is read as untrusted input."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from toolpen_sdk import __version__
from toolpen_sdk.errors import PackError
from toolpen_sdk.records import Record
from toolpen_sdk.spec import ToolSpec

FORMAT = 2  # The newest that can be read. A manifest is written in the oldest that holds it.
MAX_TOOLS = 10_000

# A module is named after its file, which need not be an identifier.
TARGET = re.compile(r"[^:;/\\\x00-\x1f]+:\w+(\.\w+)*")
_FORMAT_1_TARGET = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


@dataclass(frozen=True)
class SealedServer:
    """A published MCP server's arguments, and the digest of the tools that it must list."""

    args: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class ToolEntry:
    """A tool, and how a cell gets it."""

    spec: ToolSpec
    target: str  # `module:attribute`.
    arguments: Mapping[str, Any] = field(default_factory=dict)  # For a class on the way there.
    member: str | None = None  # The tool's name in the server, toolset or list at `target`.
    factory: str | None = None  # The `module:function` that supplies its live objects.
    import_paths: tuple[str, ...] = ()
    server: SealedServer | None = None  # If set, `target` is the function that runs this server.
    is_async: bool = False
    registered_by: tuple[str, ...] = ()  # Other modules whose import may add `member` to `target`.

    @property
    def needs_format_2(self) -> bool:
        """Whether a reader of format 1 would run the tool wrongly, or with weaker walls."""
        is_plain = _FORMAT_1_TARGET.fullmatch(self.target) and not self._loading_details()
        return self.spec.grants.needs_format_2 or not is_plain

    def to_json(self) -> dict[str, Any]:
        source: dict[str, Any] = {"target": self.target, "arguments": dict(self.arguments)}
        if self.is_async:
            source["is_async"] = True
        return {**self.spec.to_json(), **source, **self._loading_details()}

    def _loading_details(self) -> dict[str, Any]:
        details = {
            "member": self.member,
            "registered_by": list(self.registered_by),
            "factory": self.factory,
            "import_paths": list(self.import_paths),
            "server": self.server
            and {"args": list(self.server.args), "digest": self.server.digest},
        }
        return {key: value for key, value in details.items() if value}

    @classmethod
    def from_json(cls, data: object) -> ToolEntry:
        spec = ToolSpec.from_json(data)
        record = Record(data, f"the tool `{spec.name}`")
        target, factory = record.get("target", str), record.optional("factory", str)
        if not TARGET.fullmatch(target) or not TARGET.fullmatch(factory or target):
            raise record.error("`target` and `factory` must be written as `module:attribute`")
        server = None
        if record.optional("server", dict) is not None:
            sealed = record.child("server")
            server = SealedServer(sealed.texts("args"), sealed.get("digest", str))
        return cls(
            spec,
            target,
            record.get("arguments", dict, {}),
            record.optional("member", str),
            factory,
            record.texts("import_paths"),
            server,
            record.get("is_async", bool, False),
            record.texts("registered_by"),
        )


@dataclass(frozen=True)
class Waiver:
    """A lint finding that the author set aside, and why."""

    rule: str
    reason: str
    tool: str | None = None
    path: str | None = None
    line: int | None = None

    @classmethod
    def from_json(cls, data: object) -> Waiver:
        record = Record(data, "a waiver of the manifest")
        place = (
            record.optional("tool", str),
            record.optional("path", str),
            record.optional("line", int),
        )
        return cls(record.get("rule", str), record.get("reason", str, ""), *place)


@dataclass(frozen=True)
class GateRecord:
    """What the gate found. It holds no time or path, so that builds stay reproducible."""

    passed: bool
    stages: Mapping[str, str] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "stages": dict(self.stages),
            "waivers": [asdict(one) for one in self.waivers],
        }

    @classmethod
    def from_json(cls, data: object) -> GateRecord:
        record = Record(data, "the gate's record")
        waivers = tuple(map(Waiver.from_json, record.get("waivers", list, [])))
        return cls(record.get("passed", bool), record.text_table("stages"), waivers)


@dataclass(frozen=True)
class Manifest:
    name: str
    version: str
    description: str = ""
    tools: tuple[ToolEntry, ...] = ()
    dependencies: Mapping[str, str] = field(default_factory=dict)
    gate: GateRecord | None = None
    toolpen_version: str = __version__

    @property
    def format(self) -> int:
        """The oldest format that says all of this, so that no reader runs it with weaker walls."""
        return 2 if any(entry.needs_format_2 for entry in self.tools) else 1

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "name": self.name,
            "version": self.version,
            "description": self.description,
            "tools": [entry.to_json() for entry in self.tools],
            "dependencies": dict(self.dependencies),
            "gate": self.gate.to_json() if self.gate else None,
            "toolpen_version": self.toolpen_version,
        }

    @classmethod
    def from_json(cls, data: object) -> Manifest:
        record = Record(data, "the pack's manifest")
        found = record.get("format", int)
        if not 1 <= found <= FORMAT:
            advice = "Upgrade toolpen to open it." if found > FORMAT else "Build the pack again."
            raise PackError(
                f"The pack's manifest has format {found}, and toolpen {__version__} reads formats "
                f"1 to {FORMAT}. {advice}"
            )
        gate = record.optional("gate", dict)
        return cls(
            record.get("name", str),
            record.get("version", str),
            record.get("description", str, ""),
            _read_tools(record),
            record.text_table("dependencies"),
            None if gate is None else GateRecord.from_json(gate),
            record.get("toolpen_version", str, ""),
        )


def _read_tools(record: Record) -> tuple[ToolEntry, ...]:
    listed = record.get("tools", list)
    if len(listed) > MAX_TOOLS:
        raise record.error(f"there are more tools than the limit of {MAX_TOOLS:,}")
    entries: dict[str, ToolEntry] = {}
    for entry in map(ToolEntry.from_json, listed):
        if entries.setdefault(entry.spec.name, entry) is not entry:
            raise record.error(
                f"two tools are named `{entry.spec.name}`, so one would hide the other"
            )
    return tuple(entries.values())
