"""Fetching a git dependency, with the user's own git and so with their credentials."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from toolpen_runtime.image.lock.sources import Source, find_sources, without_password
from toolpen_runtime.image.store.cache import draft, remember_folder
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

_TIMEOUT_SECONDS = 1800


def current_commit(source: Source) -> str:
    """Return the commit that a source's branch, tag or abbreviation now stands for."""
    if COMMIT.fullmatch(source.ref):
        return source.ref
    with draft() as folder, waiting(f"Fetching {without_password(source.location)}"):
        _git(None, "clone", "--bare", "--filter=tree:0", "--", source.location, str(folder))
        revision = f"{source.ref or 'HEAD'}^{{commit}}"
        try:
            return _git(folder, "rev-parse", "--verify", "--end-of-options", revision)
        except PackError:
            raise PackError(
                f"{without_password(source.location)} has no branch, tag or commit {source.ref!r}."
            ) from None


def checkout(source: Source, commit: str) -> Path:
    """Return a folder with a repository at a commit. It must not be written to."""
    address = without_password(source.location)

    def fill(folder: Path) -> None:
        with waiting(f"Fetching {address}"):
            _git(
                None, "clone", "--no-checkout", "--no-hardlinks", "--", source.location, str(folder)
            )
            _git(folder, "checkout", "--detach", commit)
            _git(folder, "submodule", "update", "--init", "--recursive")
            _git(folder, "remote", "set-url", "--", "origin", address)

    return remember_folder("sources", ("checkout", address, commit), fill).resolve()


def project_folder(source: Source, commit: str) -> Path:
    """Return the folder of the checkout that holds the dependency."""
    root = checkout(source, commit)
    folder = (root / source.subdirectory).resolve()
    if not folder.is_relative_to(root) or not folder.is_dir():
        address = without_password(source.location)
        raise PackError(f"{address} has no folder {source.subdirectory!r} at {commit[:12]}.")
    return folder


def sources_within(source: Source, commit: str) -> dict[str, Source]:
    """Return the sources that a git dependency declares. Its folders become git sources too."""
    root = checkout(source, commit)
    found = find_sources(project_folder(source, commit), top=root)
    for name, inner in found.items():
        if inner.kind in ("folder", "wheel"):
            subdirectory = Path(os.path.relpath(inner.location, root)).as_posix()
            found[name] = Source("git", source.location, commit, subdirectory)
    return found


def newest_tag(folder: Path) -> str | None:
    """Return the last tag in the history of the repository that a folder lies in, if any."""
    try:
        return _git(folder, "describe", "--tags", "--abbrev=0")
    except PackError:
        return None


def _git(folder: Path | None, *arguments: str) -> str:
    program = shutil.which("git")
    if program is None:
        raise PackError("a git dependency needs the program `git`, which is not on PATH.")
    # In a commit hook, these would point git at the user's own repository.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in local}
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=folder,
            env={**environment, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PackError(f"`git {arguments[0]}` took over {_TIMEOUT_SECONDS} s.") from None
    if done.returncode:
        report = without_password(done.stderr.strip()[-1000:])
        raise PackError(f"cannot fetch a git dependency. `git {arguments[0]}` says:\n{report}")
    return done.stdout.strip()
