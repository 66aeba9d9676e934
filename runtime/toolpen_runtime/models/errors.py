"""How a request to a model can fail."""

from collections.abc import Iterable

from toolpen_sdk.errors import ToolpenError, suggestion


class ModelError(ToolpenError):
    """A model cannot be reached, or would not answer."""


class ContextOverflowError(ModelError):
    """The request is longer than the model can read."""


class UnsupportedArgumentError(ToolpenError, TypeError):
    """An agent or a model was given an argument that it would not act on."""

    def __init__(self, owner: str, name: str, advice: str = "", known: Iterable[str] = ()) -> None:
        hint = suggestion(name, list(known))
        super().__init__(f"{owner} does not support the argument `{name}`.{hint} {advice}".rstrip())
