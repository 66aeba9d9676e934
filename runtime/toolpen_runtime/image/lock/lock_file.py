"""The text of `toolpen.lock`: hashed requirements, under a comment that says what they are for."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolpen_runtime.image.store.blobs import DIGEST
from toolpen_sdk.errors import PackError
from toolpen_sdk.records import Record
from toolpen_sdk.text import shorten

FORMAT = 2
MAX_BYTES = 8 << 20

# What the SDK imports in a tool cell. The bounds are lower than toolpen's own, since a pack's
# dependencies may hold these libraries back.
SDK_REQUIREMENTS = ("docstring-parser>=0.15", "pydantic>=2.7", "typeguard>=4", "typing-extensions")
SDK_LIBRARIES = tuple(text.partition(">")[0] for text in SDK_REQUIREMENTS)

_TITLE = "# Written by `toolpen lock`. Commit it, and do not edit it."
_HEADER = "# toolpen-lock: "
_REVISION = re.compile(r"(sha256:)?[0-9a-f]{64}|[0-9a-f]{40}|")
_AGAIN = "Write it anew with `toolpen lock --upgrade`."


@dataclass(frozen=True)
class Inputs:
    """All that a lock's versions were chosen from. The lock is stale once these differ."""

    dependencies: tuple[str, ...]
    python: str
    source_builds: tuple[str, ...]


@dataclass(frozen=True)
class Pin:
    requirement: Requirement
    hashes: tuple[str, ...]

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def version(self) -> str | None:
        """None for a wheel that the author named by its address."""
        return next((specifier.version for specifier in self.requirement.specifier), None)

    def __str__(self) -> str:
        return " \\\n    --hash=".join((str(self.requirement), *self.hashes))


@dataclass(frozen=True)
class PinnedSource:
    """A dependency that has a source of its own.

    A library has a `revision`, and no line among the requirements, where it would be taken for an
    index's. One that `is_inherited` was declared by a git dependency, and not by the project.
    """

    origin: str
    revision: str = ""
    metadata: str = ""
    marker: str = ""
    is_inherited: bool = False

    def to_json(self) -> dict[str, object]:
        return {name.removeprefix("is_"): value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, record: Record) -> PinnedSource:
        revision, marker = record.get("revision", str, ""), record.get("marker", str, "")
        if not _REVISION.fullmatch(revision):
            raise record.error(f"a source's revision is malformed. {_AGAIN}")
        try:
            marker = marker and str(Marker(marker))
        except (InvalidMarker, RecursionError):
            raise record.error(f"a source's marker is malformed. {_AGAIN}") from None
        origin, metadata = record.get("origin", str), record.get("metadata", str, "")
        return cls(origin, revision, metadata, marker, record.get("inherited", bool, False))


@dataclass(frozen=True)
class Lock:
    """`bases` has the digest that each base's reference had when it was first used."""

    inputs: Inputs
    pins: tuple[Pin, ...]
    bases: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, PinnedSource] = field(default_factory=dict)

    def satisfies(self, requirement: Requirement) -> bool:
        name = canonicalize_name(requirement.name)
        versions = [pin.version for pin in self.pins if pin.name == name]
        if not versions:
            return name in self.sources
        return any(one is None or requirement.specifier.contains(one, True) for one in versions)

    @property
    def requirements(self) -> str:
        return "".join(f"{pin}\n" for pin in self.pins)

    def __str__(self) -> str:
        header: dict[str, object] = {
            "format": FORMAT if self.sources else 1,
            "dependencies": self.inputs.dependencies,
            "python": self.inputs.python,
            "source-builds": self.inputs.source_builds,
            "bases": dict(sorted(self.bases.items())),
        }
        if self.sources:
            header["sources"] = {
                name: self.sources[name].to_json() for name in sorted(self.sources)
            }
        return f"{_TITLE}\n{_HEADER}{json.dumps(header)}\n{self.requirements}"


def parse_lock(content: bytes, place: str) -> Lock:
    if len(content) > MAX_BYTES:
        raise PackError(f"{place} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    try:
        line = next(line for line in text.splitlines() if line.startswith(_HEADER))
        header = Record(json.loads(line.removeprefix(_HEADER)), place)
    except (StopIteration, ValueError, RecursionError):
        raise PackError(
            f"{place} has lost its `{_HEADER.strip()}` line, or is no lock. {_AGAIN}"
        ) from None
    found = header.get("format", int)
    if found > FORMAT:
        raise NewerLockError(
            f"{place} has format {found}, and this toolpen reads up to {FORMAT}. Upgrade toolpen."
        )
    bases = header.text_table("bases")
    if not all(map(DIGEST.fullmatch, bases.values())):
        raise PackError(f"{place} pins a base to something other than a SHA-256 digest. {_AGAIN}")
    python = header.get("python", str)
    if not re.fullmatch(r"3\.[0-9]{1,2}", python):
        raise PackError(f"{place} names no version of Python. {_AGAIN}")
    inputs = Inputs(header.texts("dependencies"), python, header.texts("source-builds"))
    table = header.child("sources")
    sources = {name: PinnedSource.from_json(table.child(name)) for name in table.data}
    return Lock(inputs, parse_pins(text, place), bases, sources)


class NewerLockError(PackError):
    """The lock is a later release's, and must be neither used nor written over."""


def parse_pins(text: str, place: str) -> tuple[Pin, ...]:
    """Read hashed requirements of one version each. Options, such as an index, are refused."""
    lines = (line.strip() for line in re.sub(r"\\[ \t]*(\r\n|\r|\n)", " ", text).splitlines())
    return tuple(_pin(line, place) for line in lines if line and not line.startswith("#"))


def _pin(line: str, place: str) -> Pin:
    wanted, *hashes = (part.strip() for part in line.split("--hash="))
    try:
        pin = Pin(Requirement(wanted), tuple(sorted(set(hashes))))
    except (InvalidRequirement, RecursionError):
        raise PackError(
            f"{place} has a line that is no requirement: {shorten(line, 80)!r}. {_AGAIN}"
        ) from None
    operators = [specifier.operator for specifier in pin.requirement.specifier]
    if not pin.requirement.url and (operators not in (["=="], ["==="]) or "*" in str(pin.version)):
        raise PackError(f"{place} does not pin `{pin.name}` to one version. {_AGAIN}")
    if not hashes or not all(map(DIGEST.fullmatch, hashes)):
        raise PackError(
            f"{place} has no SHA-256 hash, or a malformed one, for `{pin.name}`. {_AGAIN}"
        )
    if pin.name == "toolpen":
        raise PackError(
            f"{place} pins toolpen itself, which is never taken from an index. {_AGAIN}"
        )
    return pin
