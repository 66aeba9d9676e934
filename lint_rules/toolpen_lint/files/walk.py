"""Which files under a folder are linted: not those that Git ignores, the settings exclude, or a tool installed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from toolpen_lint.files.disk import SOURCE_SUFFIXES, Disk

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    from toolpen_lint.files.settings import Settings

_NEVER = frozenset(
    {
        ".git",
        ".hg",
        ".svn",
        ".direnv",
        ".eggs",
        ".ipynb_checkpoints",
        ".nox",
        ".pixi",
        ".pyenv",
        ".tox",
        ".venv",
    }
    | {"__pypackages__", "_build", "dist", "node_modules", "site-packages", "venv"}
)


class Patterns:
    """Patterns as in .gitignore, relative to a folder."""

    def __init__(self, folder: str, lines: tuple[str, ...]) -> None:
        self._prefix, self._lines = os.path.join(folder, ""), lines

    def verdict(self, path: str, is_folder: bool = False) -> bool | None:
        """Say whether a path is matched, or let back in by `!`; None if no pattern speaks of it."""
        if not self._lines or not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :].replace(os.sep, "/")
        return _compiled(self._lines).check_file(f"{relative}/" if is_folder else relative).include


def is_pattern(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except Exception:  # pathspec lets the errors of `re` through.
        return False
    return True


@lru_cache(maxsize=256)
def _compiled(lines: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines, backend="simple")
    except Exception:  # Git passes over a line that it cannot read.
        return GitIgnoreSpec.from_lines(filter(is_pattern, lines), backend="simple")


def walk(
    top: str, disk: Disk, settings_for: Callable[[str], Settings], *, whole_tree: bool = True
) -> Iterator[str]:
    """Give the source files under `top`, in order. Without `whole_tree`, only folders that hold code are entered."""
    # A folder that was asked for by name is linted even if a rule further up ignores it.
    pending = [
        (
            top,
            [patterns for patterns in _ignores_above(top, disk) if not patterns.verdict(top, True)],
        )
    ]
    is_excluded = settings_for(top).exclude.verdict(top, True)
    while pending:
        folder, ignores = pending.pop()
        listing = disk.listing(folder)
        if not listing.is_readable:
            yield folder  # Reading it fails too, and that is reported.
        files = sorted(name for name in listing.files if name.endswith(SOURCE_SUFFIXES))
        if folder != top and ("pyvenv.cfg" in listing.files or "conda-meta" in listing.folders):
            continue
        if folder != top and not whole_tree and not files:
            continue
        ignores = [*_ignores_in(folder, disk), *ignores]
        checks = ignores if is_excluded else [settings_for(folder).exclude, *ignores]
        for name in files:
            if not _is_matched(path := os.path.join(folder, name), False, checks):
                yield path
        for name in sorted(listing.folders - listing.links - _NEVER, reverse=True):
            if not _is_matched(path := os.path.join(folder, name), True, checks):
                pending.append((path, ignores))


def folders_above(folder: str, disk: Disk) -> Iterator[str]:
    """Give a folder and those above it, as far as the top of its repository."""
    while True:
        yield folder
        if _is_repository(folder, disk) or folder == os.path.dirname(folder):
            return
        folder = os.path.dirname(folder)


def _is_repository(folder: str, disk: Disk) -> bool:
    return disk.exists(os.path.join(folder, ".git"))


def _is_matched(path: str, is_folder: bool, checks: list[Patterns]) -> bool:
    verdicts = (patterns.verdict(path, is_folder) for patterns in checks)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _ignores_above(folder: str, disk: Disk) -> list[Patterns]:
    return [
        patterns
        for above in list(folders_above(folder, disk))[1:]
        for patterns in _ignores_in(above, disk)
    ]


def _ignores_in(folder: str, disk: Disk) -> list[Patterns]:
    paths = (os.path.join(folder, ".gitignore"), os.path.join(folder, ".git", "info", "exclude"))
    texts = (disk.read_text(path) or "" for path in paths if disk.exists(path))
    return [
        Patterns(
            folder,
            tuple(line for line in text.splitlines() if line.strip() and not line.startswith("#")),
        )
        for text in texts
    ]
