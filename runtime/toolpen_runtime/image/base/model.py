"""What the builder knows of a base."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from toolpen_runtime.image.store.cache import Record
from toolpen_runtime.image.store.model import Layer
from toolpen_runtime.image.store.platforms import Target


@dataclass(frozen=True)
class Base:
    platform: str
    target: Target = field(default_factory=Target)
    python: str | None = None
    layers: tuple[Layer, ...] = ()
    unpacked_size: int = 0
    environment: Mapping[str, str] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    """The shared libraries that were copied from this machine."""
    library_folder: str | None = None
    """Where they lie. None for a base that is not made from this machine."""
    programs: tuple[str, ...] = ()
    """The programs on a registry image's PATH."""
    components: tuple[Record, ...] = ()
    """The base's part of the bill of materials."""
    reference: str | None = None

    def with_layer(self, added: Record) -> Base:
        """Return the base with one more layer of this machine's files."""
        return replace(
            self,
            layers=(*self.layers, Layer(*added["layer"])),
            unpacked_size=self.unpacked_size + added["size"],
            libraries=(*self.libraries, *added["libraries"]),
            components=(*self.components, *added["components"]),
        )
