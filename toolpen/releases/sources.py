"""Opening a release from an image, a source folder or a git revision."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolpen_runtime.executors.choice import Executor
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.packs.references import open_image, source_image
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import Manifest
from toolpen_sdk.packs.pack_config import find_pack, read_pack

ACCEPT_WAIVER = "accept"
"""The kind of waiver under which an image records the `accept` entries of its pack."""


class NoSuchPackError(PackError):
    """The pack did not yet exist at a git revision."""


@dataclass(frozen=True)
class Release:
    image: Image
    accept: frozenset[str]
    """The `accept` entries of its pyproject.toml."""
    is_source: bool

    @property
    def manifest(self) -> Manifest:
        return self.image.require_pack()


def open_release(
    ref: str,
    folder: Path,
    executor: Executor | None,
    env: Mapping[str, str],
) -> Release:
    """Return a release. A git revision, bare or as `git:REV`, means `folder` as it was then."""

    def from_source(root: Path) -> Release:
        config = read_pack(root)
        image = source_image(config, executor, env)
        return Release(image, frozenset(config.accept), is_source=True)

    if os.path.isdir(ref):
        return from_source(Path(ref))
    revision = ref.removeprefix("git:")
    commit = None if os.path.exists(ref) else _commit(revision, folder)
    if commit:
        with _checkout(commit, revision, folder) as root:
            return from_source(root)
    if ref != revision:
        raise PackError(
            f"git knows no revision {revision!r} in {folder}. In a shallow clone, fetch it first."
        )
    image = open_image(ref)
    gate = image.require_pack().gate
    waivers = gate.waivers if gate else ()
    accept = frozenset(waiver.reason for waiver in waivers if waiver.rule == ACCEPT_WAIVER)
    return Release(image, accept, is_source=False)


def _commit(revision: str, folder: Path) -> str | None:
    if not shutil.which("git"):
        return None
    name = f"{revision}^{{commit}}"
    done = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
    return done.stdout.strip() if done.returncode == 0 else None


@contextmanager
def _checkout(commit: str, revision: str, folder: Path) -> Iterator[Path]:
    """Yield `folder` as it was, within its whole repository, where its libraries may lie."""
    top = Path(_git(folder, "rev-parse", "--show-toplevel").stdout.removesuffix("\n"))
    prefix = _git(folder, "rev-parse", "--show-prefix").stdout.removesuffix("\n")
    with tempfile.TemporaryDirectory(prefix="toolpen-") as scratch:
        copy = Path(scratch).resolve() / top.name
        # An index of its own leaves the user's alone. `git archive` would obey export-ignore.
        index = os.path.join(scratch, ".index")
        for command in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={copy}/")):
            done = _git(top, *command, GIT_INDEX_FILE=index)
            if done.returncode:
                raise PackError(f"cannot read {folder} at {revision}: {done.stderr.strip()}")
        root = copy / prefix
        place = f"{revision}:{prefix.rstrip('/') or '.'}"
        try:
            config = find_pack(root) if root.is_dir() else None
            if config is None or config.root != root:
                raise NoSuchPackError(f"there is no pack in {place}.")
            yield root
        except PackError as error:
            raise type(error)(str(error).replace(str(root), place)) from None


def _git(folder: Path, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", "-C", str(folder), *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
