"""The image's bill of materials, in CycloneDX. To be reproducible it has no time or serial."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.base.system_packages import Component
from toolpen_runtime.image.lock.lock_file import Lock
from toolpen_sdk import __version__
from toolpen_sdk.packs.pack_config import PackConfig


def bill_of_materials(
    config: PackConfig,
    base: Base,
    distributions: Iterable[Mapping[str, str]],
    lock: Lock | None,
    programs: Iterable[str],
) -> bytes:
    # toolpen has no `pkg:pypi` address: whatever an index has under that name is not this.
    toolpen = {"type": "library", "name": "toolpen", "version": __version__}
    parts = [*(_wheel(one, lock) for one in distributions), toolpen, *base.components]
    components = {part.get("purl", part["name"]): part for part in parts}
    for name in sorted(programs):
        components.setdefault(name, {"type": "application", "name": name})
    pack = {
        "type": "container",
        "name": config.name,
        "version": config.version,
        "bom-ref": "the pack",
    }
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {"components": [{**toolpen, "type": "application"}]},
            "component": pack,
        },
        "components": [{**part, "bom-ref": name} for name, part in components.items()],
        "dependencies": [{"ref": pack["bom-ref"], "dependsOn": list(components)}],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def _wheel(distribution: Mapping[str, str], lock: Lock | None) -> Component:
    name, version = distribution["name"], distribution["version"]
    wheel: Component = {"type": "library", "name": name, "version": version}
    source = lock.sources.get(name) if lock else None
    if source and source.revision:
        # A scanner must not take the project's own library for an index's of the same name.
        wheel["purl"] = f"pkg:generic/{name}@{quote(version)}"
        wheel["properties"] = [
            {"name": "toolpen:origin", "value": source.origin},
            {"name": "toolpen:revision", "value": source.revision},
        ]
    else:
        wheel["purl"] = f"pkg:pypi/{name}@{quote(version)}"
    if distribution["licence"]:
        wheel["licenses"] = [{"license": {"name": distribution["licence"]}}]
    return wheel
