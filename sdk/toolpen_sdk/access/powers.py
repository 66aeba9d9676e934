"""What a tool could do for someone who has misled the model, judged from its declaration alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolpen_sdk.access.grants import Grants
    from toolpen_sdk.spec import Hints


@dataclass(frozen=True)
class Powers:
    outside: bool = False
    """It brings text that a stranger may have written."""
    private: bool = False
    """It brings private data."""
    sends: bool = False
    """It sends to a recipient or a public that the model chooses."""
    destructive: bool = False


def powers_of(grants: Grants, hints: Hints) -> Powers:
    """Return a tool's powers. A hint that is stated decides; otherwise the grants do."""
    return Powers(
        outside=_stated(hints.open_world, bool(grants.network)),
        private=_stated(hints.private, bool(grants.files or grants.secrets)),
        sends=_stated(hints.sends, any(rule.is_wildcard for rule in grants.rules)),
        destructive=hints.destructive is True,
    )


def _stated(hint: bool | None, default: bool) -> bool:
    return default if hint is None else hint


@dataclass(frozen=True)
class LeakPath:
    """The names of three tools, not always different, by which private data could be sent out."""

    outside: str
    private: str
    sends: str

    def __str__(self) -> str:
        return (
            f"`{self.outside}` brings outside text, `{self.private}` brings private data, "
            f"and `{self.sends}` sends where the model chooses"
        )


def find_leak_path(tools: Mapping[str, Powers]) -> LeakPath | None:
    """Return the first tool with each of the three powers, or None if the set lacks one of them."""
    outside = [name for name, powers in tools.items() if powers.outside]
    private = [name for name, powers in tools.items() if powers.private]
    sends = [name for name, powers in tools.items() if powers.sends]
    if outside and private and sends:
        return LeakPath(outside[0], private[0], sends[0])
    return None
