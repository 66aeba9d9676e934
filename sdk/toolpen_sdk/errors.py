"""The errors that toolpen raises on purpose. The command line prints them with no traceback."""

from collections.abc import Iterable


class ToolpenError(Exception):
    """Something was refused. The message says what, where, and what to do."""

    exit_code = 2


class ToolDefinitionError(ToolpenError, TypeError):
    """A tool cannot be described to a model as it is written."""


class ToolArgumentError(ToolpenError, ValueError):
    """A call's arguments do not fit the tool. The message is worded for the model."""


class ToolError(ToolpenError):
    """A tool was called and failed.

    Attributes:
        traceback: The tool's whole traceback, redacted, if it ran in a cell.
    """

    exit_code = 1
    traceback: str | None = None


class ToolResultError(ToolError, TypeError):
    """A tool returned something other than it promised."""


class GrantError(ToolpenError):
    """A grant is malformed, or something needs a grant that it was not given."""


class PackError(ToolpenError):
    """A pack's settings, manifest or image cannot be used."""


class ExecutorError(ToolpenError):
    """A cell cannot be started with the walls that were asked for."""


class PoolFullError(ExecutorError):
    """Every cell of a pool stayed in use for as long as a run may wait."""


class MissingExtraError(ToolpenError, ImportError):
    """An optional library is not installed."""

    def __init__(self, feature: str, extra: str, *distributions: str) -> None:
        # Asking an index for "toolpen[extra]" could fetch a stranger's code.
        super().__init__(
            f"{feature} needs toolpen's `{extra}` extra. Run: pip install {' '.join(distributions)}"
        )


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean `x`?" for a mistyped name, or nothing if no known name is close."""
    import difflib

    close = difflib.get_close_matches(word[:200], sorted(known), n=1, cutoff=0.6)
    return f" Did you mean `{close[0]}`?" if close else ""
