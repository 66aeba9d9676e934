"""The two kinds of edit that a `Fix` is made of.

Several edits may reach one node in turn. So a change works on what it is given, not on what the
rule saw, and returns that untouched if there is nothing left to do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

    from toolpen_lint.project.scopes import Scope


class CodeEdit(NamedTuple):
    """Replace the libcst node of a module, class or function with what `change` makes of it.

    A change may not add, remove or reorder definitions: they are found by their order in the file.
    """

    scope: Scope
    change: Callable[[Any], Any]

    @property
    def path(self) -> str:
        return self.scope.module.path


class SettingsEdit(NamedTuple):
    """Change a TOML file in place."""

    path: str
    change: Callable[[TOMLDocument], None]
