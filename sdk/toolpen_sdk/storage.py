"""Where toolpen keeps its cache, and how it hashes a file and safely replaces one."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path


def cache_folder(*parts: str) -> Path:
    """Return a folder of the user's cache, made if missing. `TOOLPEN_CACHE_DIR` moves them all."""
    chosen = os.environ.get("TOOLPEN_CACHE_DIR")
    if chosen:
        root = Path(chosen).absolute()
    elif sys.platform == "win32":
        root = Path(os.environ.get("LOCALAPPDATA") or Path.home()) / "toolpen"
    else:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolpen"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def file_sha256(path: Path) -> str:
    """Return a file's SHA-256, in hexadecimal."""
    import hashlib

    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BufferedWriter]:
    """Open a file that replaces `path` if the block ends well. Links and permissions are kept."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or pipe, such as /dev/stdout, must be written to and never replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as stream:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace a file's content in one step. Text is written as UTF-8, its line ends unchanged."""
    with atomic_writer(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
