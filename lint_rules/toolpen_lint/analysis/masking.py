"""Keeping a hard-coded secret out of all that the linter prints, whichever rule shows its line."""

from __future__ import annotations

from toolpen_lint.analysis.secrets import secret_values
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Module


@memoized
def secrets_of(module: Module) -> list[str]:
    """Return each line of each secret in a module, the longest first."""
    lines = {line.strip() for value in secret_values(module) for line in value.split("\n")}
    return sorted((line for line in lines if len(line) > 3), key=len, reverse=True)


def masked(text: str, module: Module) -> str:
    """Return a text with the module's secrets starred out, so that its columns stay in place."""
    for secret in secrets_of(module):
        text = text.replace(secret, "*" * len(secret))
    return text
