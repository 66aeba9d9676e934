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

TARGET = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


@dataclass(frozen=True)
class ToolEntry:
    """A tool, and how a cell gets it: `module:attribute`, with `arguments` for the class on the way, if any."""

    spec: ToolSpec
    target: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {**self.spec.to_json(), "target": self.target, "arguments": dict(self.arguments)}

    @classmethod
    def from_json(cls, data: object) -> ToolEntry:
        spec = ToolSpec.from_json(data)
        record = Record(data, f"the tool `{spec.name}`")
        target = record.get("target", str)
        if not TARGET.fullmatch(target):
            raise record.error("`target` must be written as `module:attribute`")
        return cls(spec, target, record.get("arguments", dict, {}))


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
    """What the gate found. It holds no time or path of the builder's, so that builds stay reproducible."""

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
        return 2 if any(entry.spec.grants.needs_format_2 for entry in self.tools) else 1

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
