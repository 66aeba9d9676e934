"""What a caller asks of the linter."""

from __future__ import annotations

from typing import NamedTuple


class Request(NamedTuple):
    """What to lint, and how. All paths are absolute."""

    paths: tuple[str, ...]
    cwd: str
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    ignores: bool = True
    """Whether ignore comments and waivers count."""
    baseline: str | bool = True
    """A file; or True for the nearest baseline, if there is one."""
    force_exclude: bool = False
    plugins: tuple[str, ...] = ()
    """Modules or files of rules, beside the installed plug-ins."""
    callers: bool = False
    """Whether to check also the tools of other files that reach a file named in `paths`."""
    packed_only: bool = False
    """Whether to pass over the tools that a pack leaves out."""
    skipped_tools: frozenset[str] = frozenset()
    """The names of tools not to check, as an editor already has their findings."""
