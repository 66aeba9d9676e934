"""Which files are linted: not those that Git ignores, the settings exclude or pip installed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from toolpen_lint.files.disk import SOURCE_SUFFIXES, Disk

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".direnv", ".eggs", ".ipynb_checkpoints", ".nox", ".pixi", ".pyenv"}
    | {".tox", ".venv", "venv", "__pypackages__", "_build", "dist", "node_modules", "site-packages"}
)


class Patterns:
    """Patterns as in .gitignore, relative to a folder."""

    def __init__(self, folder: str, lines: tuple[str, ...]) -> None:
        self._prefix, self._lines = os.path.join(folder, ""), _with_words(lines)

    def matches(self, path: str, is_folder: bool = False) -> bool | None:
        """Return True if a path matches, False if `!` lets it back in, and otherwise None."""
        if not self._lines or not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :].replace(os.sep, "/")
        # Compiling all of the usual .gitignore takes as long as linting a few files.
        lines = tuple([line for line, word in self._lines if word in relative])
        if not lines:
            return None
        return _compiled(lines).check_file(f"{relative}/" if is_folder else relative).include


@lru_cache(maxsize=256)
def _with_words(lines: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return each pattern with the longest text that a path must hold to match it."""
    words = (re.findall(r"[\w.-]+", re.sub(r"\[.*\]", "*", line)) for line in lines)
    return [(line, max(each, key=len, default="")) for line, each in zip(lines, words, strict=True)]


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
    top: str, disk: Disk, excluded_in: Callable[[str], Patterns], *, whole_tree: bool = True
) -> Iterator[str]:
    """Yield the source files under `top`, in order.

    Without `whole_tree`, only folders that hold code are entered.
    """
    # A folder that was asked for by name is linted even if a rule further up ignores it.
    above = [each for each in _ignores_above(top, disk) if not each.matches(top, True)]
    pending = [(top, above)]
    is_excluded = excluded_in(top).matches(top, True)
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
        checks = ignores if is_excluded else [excluded_in(folder), *ignores]
        for name in files:
            path = os.path.join(folder, name)
            if not _is_matched(path, False, checks):
                yield path
        for name in sorted(listing.folders - listing.links - _SKIPPED_FOLDERS, reverse=True):
            path = os.path.join(folder, name)
            if not _is_matched(path, True, checks):
                pending.append((path, ignores))


def folders_above(folder: str, disk: Disk) -> Iterator[str]:
    """Yield a folder and those above it, as far as the top of its repository."""
    while True:
        yield folder
        if is_repository(folder, disk) or folder == os.path.dirname(folder):
            return
        folder = os.path.dirname(folder)


def is_repository(folder: str, disk: Disk) -> bool:
    return disk.exists(os.path.join(folder, ".git"))


def _is_matched(path: str, is_folder: bool, checks: list[Patterns]) -> bool:
    verdicts = (patterns.matches(path, is_folder) for patterns in checks)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _ignores_above(folder: str, disk: Disk) -> list[Patterns]:
    return [
        patterns
        for above in list(folders_above(folder, disk))[1:]
        for patterns in _ignores_in(above, disk)
    ]


def _ignores_in(folder: str, disk: Disk) -> list[Patterns]:
    paths = (os.path.join(folder, ".gitignore"), os.path.join(folder, ".git", "info", "exclude"))
    found = []
    for path in filter(disk.exists, paths):
        lines = (disk.read_text(path) or "").splitlines()
        rules = tuple(line for line in lines if line.strip() and not line.startswith("#"))
        found.append(Patterns(folder, rules))
    return found
