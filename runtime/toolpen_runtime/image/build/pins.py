"""Keeping a pack's lock complete: its wheels, and the digest of the base that it is built on."""

from __future__ import annotations

from toolpen_runtime.image.base.bases import DISTROLESS, default_reference
from toolpen_runtime.image.lock.locking import (
    has_dependencies,
    lock_path,
    lock_problem,
    pinned_bases,
    update_lock,
)
from toolpen_runtime.image.lock.trust import trusting
from toolpen_runtime.image.store.names import Reference
from toolpen_sdk.packs.pack_config import PackConfig


def write_lock(config: PackConfig, *, upgrade: bool = False, platform: str | None = None) -> bool:
    """Bring the lock up to date, and return whether it changed."""
    pinned = pinned_bases(config)
    # The default base's pin is kept for colleagues on other systems, even if it is not used here.
    default = default_reference(platform) if platform else None
    wanted = config.base or default or (DISTROLESS if DISTROLESS in pinned else None)
    bases = {}
    if wanted and wanted in pinned and not upgrade:
        bases[wanted] = pinned[wanted]
    elif wanted and "@" not in wanted:
        from toolpen_runtime.image.registry.transfer import current_digest

        bases[wanted] = current_digest(Reference.parse(wanted))
    with trusting(config.server is None):
        return update_lock(config, upgrade, bases)


def complete_lock(config: PackConfig, platform: str) -> bool:
    """Write what a release needs and the lock lacks. A stale one is left for the gate to refuse."""
    has_base = config.base or default_reference(platform)
    if not (has_base or has_dependencies(config) or lock_path(config).exists()):
        return False
    return lock_problem(config) is None and write_lock(config, platform=platform)
