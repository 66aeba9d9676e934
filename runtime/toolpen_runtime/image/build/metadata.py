"""What `importlib.metadata` finds of a pack, as if the pack had been installed."""

from __future__ import annotations

import re

from toolpen_runtime.image.lock.sources import read_project, without_password
from toolpen_sdk.packs.pack_config import PackConfig


def pack_metadata(config: PackConfig) -> dict[str, bytes]:
    """Return the files of the pack's .dist-info folder, by their paths from the import path."""
    fields = [
        ("Metadata-Version", "2.1"),
        ("Name", config.name),
        ("Version", config.version),
        ("Summary", config.description),
        ("Requires-Python", config.requires_python or ""),
        *(("Requires-Dist", without_password(text)) for text in config.dependencies),
    ]
    project = read_project(config.root).child("project")
    plugins = project.child("entry-points")
    groups = {group: plugins.text_table(group) for group in plugins.data}
    groups["console_scripts"] = pack_scripts(config)
    entry_points = []
    for group, targets in groups.items():
        entry_points += [f"[{group}]", *(f"{name} = {target}" for name, target in targets.items())]
    files = {
        "METADATA": [f"{name}: {' '.join(value.split())}" for name, value in fields if value],
        "entry_points.txt": entry_points,
        "top_level.txt": list(config.modules),
    }
    name = re.sub(r"[\W_]+", "_", config.name).lower()
    version = re.sub(r"[^\w.]+", "_", config.version)
    return {
        f"{name}-{version}.dist-info/{file}": "".join(f"{line}\n" for line in lines).encode()
        for file, lines in files.items()
    }


def pack_scripts(config: PackConfig) -> dict[str, str]:
    return read_project(config.root).child("project").text_table("scripts")
