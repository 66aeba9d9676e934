"""Help for testing tools and agents: a pytest plugin, and a model that says what it is told to."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolpen_runtime.models.scripted import ScriptedModel

__all__ = ["ScriptedModel"]


def __getattr__(name: str) -> Any:
    # pytest imports this package at every start, in every project, so the runtime loads only on demand.
    if name == "ScriptedModel":
        from toolpen_runtime.models.scripted import ScriptedModel

        return ScriptedModel
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
