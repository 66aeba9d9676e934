"""Help for testing tools and agents: a pytest plugin, and a model that says what it is told to."""

from typing import TYPE_CHECKING

# pytest imports this package in every project, so the runtime is loaded only on demand.
if TYPE_CHECKING:
    from toolpen_runtime.models.scripted import ScriptedModel as ScriptedModel
else:
    from toolpen_sdk.public_names import lazy_names

    __getattr__, __dir__ = lazy_names(globals())
