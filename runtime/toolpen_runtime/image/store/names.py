"""The names of images in registries."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from toolpen_sdk.errors import PackError
from toolpen_sdk.text import shorten

DOCKER_HUB = "docker.io"

_MAX_LENGTH = 600
_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?")
_HOST = re.compile(r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?")
_WORD = r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*"
_NAME = re.compile(
    rf"({_WORD}(?:/{_WORD})*)(?::(\w[\w.-]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}))?", re.ASCII
)


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    @classmethod
    def parse(cls, text: str) -> Reference:
        """Read a reference as Docker does, for which a name with no registry is Docker Hub's."""
        registry, _, name = text.partition("/") if names_registry(text) else (DOCKER_HUB, "", text)
        found = _NAME.fullmatch(name[:_MAX_LENGTH])
        if found is None or len(text) > _MAX_LENGTH:
            raise PackError(
                f"{shorten(text, 200)!r} is not a reference to an image. Write it as "
                "registry.example/team/name:tag, or end it in @sha256:DIGEST, with the name in "
                "lower case."
            )
        repository, tag, digest = found.groups()
        registry = DOCKER_HUB if registry.lower() == f"index.{DOCKER_HUB}" else registry.lower()
        if registry == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(registry, repository, tag, digest)

    @property
    def is_on_loopback(self) -> bool:
        return bool(_LOOPBACK.fullmatch(self.registry))

    @property
    def is_insecure(self) -> bool:
        """Whether the user has said that this registry speaks plain HTTP."""
        listed = os.environ.get("TOOLPEN_INSECURE_REGISTRIES", "")
        return self.registry in listed.lower().replace(",", " ").split()

    def at(self, digest: str) -> Reference:
        return Reference(self.registry, self.repository, None, digest)

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        digest = f"@{self.digest}" if self.digest else ""
        return f"{self.registry}/{self.repository}{tag}{digest}"


def names_registry(text: str) -> bool:
    """Return whether a reference begins with a registry's host."""
    first, slash, _ = text.partition("/")
    is_host = first == "localhost" or "." in first or ":" in first
    return bool(slash and is_host and _HOST.fullmatch(first))
