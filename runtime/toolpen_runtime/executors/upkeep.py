"""What toolpen keeps on a machine, files and Docker images alike, and how to be rid of it."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from docker.errors import DockerException

from toolpen_runtime.executors.docker.engine import connect
from toolpen_runtime.executors.docker.images import loaded_images, prune_images
from toolpen_runtime.image.store import pruning
from toolpen_runtime.image.store.claims import claims_frozen, live_claims
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.progress import waiting

_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Usage:
    """`size` and `in_use` are in bytes."""

    kind: str
    entries: int
    size: int
    in_use: int


def cache_usage() -> list[Usage]:
    kinds = {kind: pruning.list_entries(section) for section, kind in pruning.SECTIONS.items()}
    kinds["Docker images"] = loaded_images()
    with claims_frozen():
        claimed = live_claims()
    return [
        Usage(
            kind,
            entries=len(entries),
            size=sum(entry.size for entry in entries),
            in_use=sum(entry.size for entry in entries if entry.name in claimed),
        )
        for kind, entries in kinds.items()
        if entries
    ]


def trim_cache(limit: int) -> int:
    """Bring the files under a size, and the Docker images too. Return the bytes freed."""
    with waiting("Removing files"):
        pruning.remove_abandoned_drafts(_ABANDONED_AFTER_SECONDS)
        freed = pruning.prune(limit)
    if sum(entry.size for entry in loaded_images()) > limit:
        try:
            with waiting("Removing Docker images"):
                freed += prune_images(connect(), limit)
        except (ExecutorError, DockerException, OSError) as error:
            warnings.warn(f"No Docker image was removed. {error}", stacklevel=2)
    return freed
