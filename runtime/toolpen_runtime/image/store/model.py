"""An image whose blobs are all in the cache."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.documents import Descriptor, decode, encode, field, parts_of, texts
from toolpen_sdk.errors import PackError

if TYPE_CHECKING:
    from toolpen_sdk.manifest import Manifest

_NOT_A_PACK = "the image is not a toolpen pack. Make one with `toolpen build`."


@dataclass(frozen=True)
class Layer(Descriptor):
    """A tar of files. `digest` names it as stored, and `diff_id` as it is once decompressed."""

    diff_id: str

    @property
    def path(self) -> Path:
        return blobs.path_of(self.digest)


@dataclass(frozen=True)
class Image:
    """A pack's image, the code cell's, or a base.

    Docker's classic store knows an image by `config_digest`. containerd's store and registries know
    it by `digest`.
    """

    descriptor: Descriptor
    config_descriptor: Descriptor
    config: dict[str, Any]
    layers: tuple[Layer, ...]
    reference: str | None = None

    @classmethod
    def from_cache(cls, digest: str, reference: str | None = None) -> Image:
        content = blobs.read(digest)
        manifest = decode(content, "the image's manifest")
        config_descriptor, stored = parts_of(manifest)
        config = decode(blobs.read(config_descriptor.digest), "the image's config")
        diff_ids = texts(field(config, "rootfs", dict), "diff_ids")
        if len(diff_ids) != len(stored):
            raise PackError(
                f"the image's config lists {len(diff_ids)} layers, "
                f"but its manifest lists {len(stored)}"
            )
        layers = tuple(
            Layer(layout.LAYER_TYPES[layer.media_type], layer.digest, layer.size, diff_id)
            for layer, diff_id in zip(stored, diff_ids, strict=True)
        )
        media_type = field(manifest, "mediaType", str, layout.MANIFEST_TYPE)
        descriptor = Descriptor(media_type, digest, len(content))
        return cls(descriptor, config_descriptor, config, layers, reference)

    @classmethod
    def store(cls, config: Descriptor, layers: Iterable[Descriptor]) -> Image:
        """Write the manifest for a config and layers that are in the cache."""
        manifest = {
            "schemaVersion": 2,
            "mediaType": layout.MANIFEST_TYPE,
            "config": config.to_json(),
            "layers": [layer.to_json() for layer in layers],
        }
        digest, _ = blobs.add([encode(manifest)])
        return cls.from_cache(digest)

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def digest(self) -> str:
        return self.descriptor.digest

    @property
    def config_digest(self) -> str:
        return self.config_descriptor.digest

    @property
    def parts(self) -> tuple[Descriptor, ...]:
        """Every blob of the image."""
        return (self.descriptor, self.config_descriptor, *self.layers)

    @property
    def size(self) -> int:
        """The bytes that a pull or a push transfers."""
        return sum(part.size for part in self.parts)

    @property
    def platform(self) -> str:
        return f"{field(self.config, 'os', str)}/{field(self.config, 'architecture', str)}"

    @property
    def environment(self) -> dict[str, str]:
        """The variables that the image asks for. They must never reach a process on the host."""
        pairs = (text.partition("=") for text in texts(self._settings, "Env"))
        return {name: value for name, _, value in pairs if name}

    @property
    def python(self) -> str:
        """The interpreter's path inside the image."""
        path = field(self.facts, "python", str, "")
        if not path.startswith("/") or not path.isprintable():
            raise PackError(
                "the image has no Python of its own, so only the `local` executor can run it"
            )
        return path

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What toolpen's builder recorded about the image."""
        label = self._label(layout.IMAGE_LABEL)
        if not label:
            raise PackError(_NOT_A_PACK)
        facts: dict[str, Any] = decode(label, f"the label {layout.IMAGE_LABEL}")
        version = field(facts, "format", int)
        if version > layout.FORMAT:
            raise PackError(
                f"the image has format {version}, and this toolpen reads up to format "
                f"{layout.FORMAT}. Upgrade toolpen."
            )
        return facts

    @cached_property
    def manifest(self) -> Manifest | None:
        """The pack's tools and grants. The code cell's image has none."""
        label = self._label(layout.MANIFEST_LABEL)
        if not label:
            return None
        from toolpen_sdk.manifest import Manifest

        return Manifest.from_json(decode(label, "the pack's manifest"))

    def require_pack(self) -> Manifest:
        """Return the pack's manifest, or say why this toolpen cannot load the image."""
        if not self.facts or self.manifest is None or not self.layers:
            raise PackError(_NOT_A_PACK)
        return self.manifest

    def record(self) -> Record:
        """Return what `cache.remember` should keep of the image. It holds while the blobs do."""
        for part in self.parts:
            watch(blobs.path_of(part.digest))
        return {"digest": self.digest}

    @property
    def _settings(self) -> dict[str, Any]:
        return field(self.config, "config", dict, {})

    def _label(self, name: str) -> str:
        return field(field(self._settings, "Labels", dict, {}), name, str, "")
