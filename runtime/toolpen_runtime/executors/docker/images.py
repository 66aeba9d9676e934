"""Loading images into an engine, and removing those that this cache has loaded.

Others may use the engine too. So an image is only ever removed by the tag that a receipt in the
cache names, and never by force.
"""

from __future__ import annotations

import hashlib
import json
import os
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound

from toolpen_runtime.executors.docker.engine import Engine
from toolpen_runtime.image.store import pruning
from toolpen_runtime.image.store.archive import archive_chunks
from toolpen_runtime.image.store.cache import cache_section
from toolpen_runtime.image.store.claims import claim, claims_frozen, live_claims
from toolpen_runtime.image.store.model import Image
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.progress import waiting
from toolpen_sdk.storage import write_atomically

SECTION = "docker"

_loading = threading.Lock()


def find_or_load(engine: Engine, image: Image) -> dict[str, Any]:
    """Return what the engine says of an image, which is loaded if the engine lacks it."""
    receipt = _receipt(engine, image)
    claim(receipt)
    found = _find(engine, image)
    if found:
        return found
    with _loading, waiting("Loading the image into Docker"):
        return _find(engine, image) or _load(engine, image, receipt)


def loaded_images(address: str | None = None) -> list[pruning.Entry]:
    """Return the receipts for one engine or for all, each with the size of its image."""
    entries = []
    for entry in pruning.list_entries(SECTION):
        with suppress(OSError, ValueError, LookupError, TypeError):
            receipt = _read(entry)
            if address in (None, receipt["engine"]):
                entries.append(replace(entry, size=int(receipt["size"])))
    return entries


def prune_images(engine: Engine, limit: int) -> int:
    """Bring this cache's images in an engine under a size. Return the bytes freed."""
    with claims_frozen():
        surplus = pruning.surplus(loaded_images(engine.address), limit)
    freed = 0
    for entry in surplus:
        with claims_frozen(), suppress(APIError):  # The engine refuses if a container uses it.
            if entry.name not in live_claims():
                with suppress(NotFound):
                    engine.api.remove_image(_tag(entry.path.stem.rpartition("-")[2]))
                    freed += entry.size
                entry.path.unlink(missing_ok=True)
    return freed


def _find(engine: Engine, image: Image) -> dict[str, Any] | None:
    # Never by tag, which anyone could move. Which digest is the ID depends on the engine's store.
    for digest in (image.config_digest, image.digest):
        with suppress(NotFound):
            return dict(engine.api.inspect_image(digest))
    return None


def _load(engine: Engine, image: Image, receipt: Path) -> dict[str, Any]:
    report = engine.api.load_image(archive_chunks(image, _tag(image.digest)))
    problems = [line["error"] for line in report if "error" in line]
    found = _find(engine, image)
    if found is None:
        reason = "; ".join(problems) or "it gave no reason"
        raise ExecutorError(f"Docker did not load the sandbox's image: {reason}")
    write_atomically(receipt, json.dumps({"engine": engine.address, "size": found.get("Size", 0)}))
    prune_images(engine, pruning.size_limit())
    return found


def _receipt(engine: Engine, image: Image) -> Path:
    place = hashlib.sha256(engine.address.encode()).hexdigest()[:12]
    return cache_section(SECTION) / f"{place}-{image.digest.removeprefix('sha256:')}.json"


def _read(entry: pruning.Entry) -> Any:
    """Read a receipt, and put back the time of its last use, which reading may have changed."""
    status = entry.path.stat()
    content = entry.path.read_bytes()
    os.utime(entry.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return json.loads(content)


def _tag(digest: str) -> str:
    return f"toolpen-cell:{digest.removeprefix('sha256:')[:12]}"
