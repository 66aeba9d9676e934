"""What a new tool cell is given: its walls, and its first message."""

from __future__ import annotations

import os
import posixpath
from typing import TYPE_CHECKING

from toolpen_runtime.executors.protocol import CellPlan, Mount
from toolpen_runtime.image.store import layout
from toolpen_sdk.errors import GrantError

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.packs.settings import PackSettings
    from toolpen_sdk.access.grants import Grants

_IMAGE_PARTS = (*layout.IMPORT_PATH, layout.ENVIRONMENT, layout.LOCK, layout.SBOM)


def plan_cell(settings: PackSettings, grants: Grants) -> tuple[CellPlan, Message]:
    provisions, debugging = settings.provisions, settings.debugging
    provisions.check_mounts(grants)
    mounts = provisions.mounts_for(grants)
    path, environment = list(layout.IMPORT_PATH), provisions.environment_for(grants)
    if not settings.executor.launcher.isolated:
        from toolpen_runtime.image.build.native import native_path

        path = list(map(str, native_path(settings.image)))
        environment["PYTHONPATH"] = os.pathsep.join(path)  # For a child Python.
    return CellPlan("tool", settings.image, settings.executor.limits, mounts), {
        "path": path,
        "pack": path[layout.IMPORT_PATH.index(layout.PACK)],
        "image_parts": list(map(posixpath.basename, _IMAGE_PARTS)),
        "environment": environment,
        "certificates": provisions.certificates_for(grants),
        "mounts": {mount.target: mount.writable for mount in mounts},
        "has_terminal": bool(debugging and debugging.prompt),
        "post_mortem": bool(debugging and debugging.post_mortem),
    }


def closed_mount_error(mount: Mount) -> GrantError:
    action, modes = ("write to", "rwX") if mount.writable else ("read", "rX")
    return GrantError(
        f"The tool cannot {action} {mount.source}, mounted at {mount.target}. Tools never run as "
        "root, so give the folder to another user with `chown`, or open it with "
        f"`chmod -R o+{modes}`."
    )
