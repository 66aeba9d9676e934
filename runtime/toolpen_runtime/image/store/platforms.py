"""What an image's wheels and bytecode are for."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES

from toolpen_sdk.errors import PackError

# Architectures by their OCI names, with the names that wheels use.
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_ALIASES = {"x86_64": "amd64", "aarch64": "arm64", "arm64/v8": "arm64"}
_THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Target:
    """An interpreter. `wheel_platform` is uv's name for its system, or None for the running one."""

    python_version: str = _THIS_PYTHON
    wheel_platform: str | None = None

    @property
    def is_this_python(self) -> bool:
        return self.wheel_platform is None

    @property
    def reads_our_bytecode(self) -> bool:
        return self.python_version == _THIS_PYTHON

    @property
    def abi(self) -> str:
        """A name that two interpreters share if one's wheels work in the other."""
        if self.is_this_python:
            return EXTENSION_SUFFIXES[0].split(".")[1]
        return f"cpython-{self.python_version.replace('.', '')}-{self.wheel_platform}"

    @property
    def key(self) -> tuple[str, ...]:
        """What tells this interpreter from others in the cache."""
        return (self.abi, sys.version, sys.base_prefix)


def host_platform() -> str:
    """Return the platform of the Linux containers that this machine runs."""
    if sys.platform == "win32":
        return platform_of(os.environ.get("PROCESSOR_ARCHITECTURE", "amd64"))
    return platform_of(os.uname().machine)


def platform_of(machine: str) -> str:
    """Return the Linux platform for an architecture, by either of its usual names."""
    return f"linux/{_ALIASES.get(machine.lower(), machine.lower())}"


def parse_platform(text: str | None) -> str:
    """Return `linux/amd64` or `linux/arm64`, however it was written, and the host's for None."""
    if text is None or text == host_platform():
        return host_platform()
    name = text.lower().removeprefix("linux/")
    architecture = _ALIASES.get(name, name)
    if architecture not in MACHINES:
        raise PackError(
            f"cannot build for the platform {text!r}. Choose linux/amd64 or linux/arm64."
        )
    return f"linux/{architecture}"
