"""The image's bill of materials, in CycloneDX. It has no time and no serial number, so builds stay reproducible."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from toolpen_runtime.image.base.bases import Base
from toolpen_runtime.image.base.system_packages import Component
from toolpen_sdk import __version__
from toolpen_sdk.pack_config import PackConfig


def bill_of_materials(
    config: PackConfig, base: Base, distributions: Iterable[Mapping[str, str]]
) -> bytes:
    # toolpen has no `pkg:pypi` address: whatever an index has under that name is not this.
    toolpen = {"type": "library", "name": "toolpen", "version": __version__}
    parts = [*map(_wheel, distributions), toolpen, *base.components]
    components = {part.get("purl", part["name"]): part for part in parts}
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


def _wheel(distribution: Mapping[str, str]) -> Component:
    name, version, licence = distribution["name"], distribution["version"], distribution["licence"]
    wheel: Component = {
        "type": "library",
        "name": name,
        "version": version,
        "purl": f"pkg:pypi/{name}@{quote(version)}",
    }
    return {**wheel, "licenses": [{"license": {"name": licence}}]} if licence else wheel
