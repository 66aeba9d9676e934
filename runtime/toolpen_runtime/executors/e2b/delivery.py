"""What is uploaded to a sandbox: the image's files, the plan, and the program that starts it."""

from __future__ import annotations

import dataclasses
import json
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen_runtime.executors.protocol import USER_ID, CellPlan
from toolpen_runtime.executors.sandbox.seccomp import compile_filter
from toolpen_runtime.image.store.cache import remember_folder
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_sdk.errors import ExecutorError

if TYPE_CHECKING:
    from toolpen_runtime.image.store.model import Image

FOLDER = "/var/tmp/toolpen"
COMMAND = f"exec python3 -I -S {FOLDER}/guest.py"

PLATFORM = "linux/amd64"
_MADE_IN_THE_GUEST = {"./dev", "./proc", "./sys", "./tmp"}


def uploads(plan: CellPlan) -> dict[str, bytes | Path]:
    """Return the content of each file by its path in the sandbox."""
    assert plan.image is not None
    if plan.image.platform != PLATFORM:
        raise ExecutorError(
            f"E2B's sandboxes are {PLATFORM}, and this image is for {plan.image.platform}. "
            f"Build the pack with `--platform {PLATFORM}`."
        )
    description = {
        "role": plan.role,
        "command": plan.command,
        "environment": plan.environment,
        "limits": dataclasses.asdict(plan.limits),
        "user": USER_ID,
        "seccomp": compile_filter("x86_64", has_cgroup=True).hex(),
    }
    return {
        f"{FOLDER}/plan.json": json.dumps(description).encode(),
        f"{FOLDER}/guest.py": Path(__file__).with_name("guest.py").read_bytes(),
        f"{FOLDER}/image.tar.gz": _flattened(plan.image),
    }


def _flattened(image: Image) -> Path:
    """Root unpacks this, so it is made from the files as checked here and not from the layers."""

    def fill(folder: Path) -> None:
        with tarfile.open(folder / "image.tar.gz", "w:gz", compresslevel=3) as archive:
            archive.add(unpacked(image.layers), ".", filter=_owned_by_root)

    return remember_folder("e2b", image.digest, fill) / "image.tar.gz"


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if member.name in _MADE_IN_THE_GUEST:
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
