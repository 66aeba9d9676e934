"""The text of `toolpen.lock`: a requirements file with hashes, under a comment that says what it was made from."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolpen_runtime.image.store.blobs import DIGEST
from toolpen_sdk.errors import PackError
from toolpen_sdk.records import Record
from toolpen_sdk.text import shorten

FORMAT = 1
MAX_BYTES = 8 << 20

_TITLE = "# Written by `toolpen lock`. Commit it, and do not edit it."
_HEADER = "# toolpen-lock: "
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
class Lock:
    """`bases` has the digest that each base's reference had when it was first used."""

    inputs: Inputs
    pins: tuple[Pin, ...]
    bases: Mapping[str, str] = field(default_factory=dict)

    @property
    def requirements(self) -> str:
        return "".join(f"{pin}\n" for pin in self.pins)

    def __str__(self) -> str:
        header = {
            "format": FORMAT,
            "dependencies": self.inputs.dependencies,
            "python": self.inputs.python,
            "source-builds": self.inputs.source_builds,
            "bases": dict(sorted(self.bases.items())),
        }
        return f"{_TITLE}\n{_HEADER}{json.dumps(header)}\n{self.requirements}"


def parse_lock(content: bytes, place: str) -> Lock:
    if len(content) > MAX_BYTES:
        raise PackError(f"{place} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    text = content.decode(
        "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace"
    )
    try:
        line = next(line for line in text.splitlines() if line.startswith(_HEADER))
        header = Record(json.loads(line.removeprefix(_HEADER)), place)
    except (StopIteration, ValueError, RecursionError):
        raise PackError(
            f"{place} has lost its `{_HEADER.strip()}` line, or is no lock. {_AGAIN}"
        ) from None
    if (found := header.get("format", int)) > FORMAT:
        raise NewerLockError(
            f"{place} has format {found}, and this toolpen reads up to {FORMAT}. Upgrade toolpen."
        )
    bases = header.text_table("bases")
    if not all(map(DIGEST.fullmatch, bases.values())):
        raise PackError(f"{place} pins a base to something other than a SHA-256 digest. {_AGAIN}")
    inputs = Inputs(
        header.texts("dependencies"), header.get("python", str), header.texts("source-builds")
    )
    return Lock(inputs, parse_pins(text, place), bases)


class NewerLockError(PackError):
    """The lock is a later release's, and must be neither used nor written over."""


def parse_pins(text: str, place: str) -> tuple[Pin, ...]:
    """Read requirements that each name one version and its hashes. Options, which could name an index, are refused."""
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
