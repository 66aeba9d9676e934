"""Getting a release's manifest from an image, a source folder or a git revision."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from toolpen_runtime.packs.references import open_image
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import Manifest
from toolpen_sdk.pack_config import read_pack


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    accept: tuple[
        str, ...
    ] = ()  # From a source's pyproject.toml. An image cannot accept its own changes.


def open_release(ref: str, folder: Path, progress: Callable[[str], None] | None = None) -> Release:
    """Read a release. A git revision, bare or as `git:REV`, means `folder` as it was then."""
    revision = ref.removeprefix("git:")
    if ref != revision or not os.path.exists(ref):
        if commit := _commit(revision, folder):
            return _from_git(commit, revision, folder, progress)
        if ref != revision:
            raise PackError(
                f"git knows no revision {revision!r} in {folder}. In a shallow clone, fetch it first."
            )
    manifest = open_image(ref, progress=progress, native=True).manifest
    if manifest is None:
        raise PackError(f"{ref} is an image, but not a pack.")
    return Release(manifest, read_pack(ref).accept if os.path.isdir(ref) else ())


def _commit(revision: str, folder: Path) -> str | None:
    if not shutil.which("git"):
        return None
    done = _git(
        folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    )
    return done.stdout.strip() if done.returncode == 0 else None


def _from_git(
    commit: str, revision: str, folder: Path, progress: Callable[[str], None] | None
) -> Release:
    prefix = _git(folder, "rev-parse", "--show-prefix").stdout.removesuffix("\n")
    top = folder.resolve().joinpath(*[".."] * prefix.count("/"))
    with tempfile.TemporaryDirectory(prefix="toolpen-") as scratch:
        # An index of its own leaves the user's alone; `git archive` would leave out what is marked export-ignore.
        source, index = Path(scratch, folder.resolve().name), os.path.join(scratch, ".index")
        for command in (
            ("read-tree", f"{commit}:{prefix}"),
            ("checkout-index", "--all", f"--prefix={source}/"),
        ):
            if (done := _git(top, *command, GIT_INDEX_FILE=index)).returncode:
                raise PackError(f"cannot read {folder} at {revision}: {done.stderr.strip()}")
        try:
            return open_release(str(source), source, progress)
        except PackError as error:
            raise PackError(
                str(error).replace(str(source), f"{revision}:{prefix.rstrip('/') or '.'}")
            ) from None


def _git(folder: Path, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, errors="replace"
    )
