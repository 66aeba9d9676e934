"""The names that the model's code finds ready: its tools, `search_tools` and `help`."""

from toolpen_runtime.cell.values import BoundaryError, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from toolpen_runtime.cell.frames import Message

    Ask = Callable[[Message], Any]


class ToolError(Exception):
    """A tool was called and failed."""


class ToolArgumentError(ToolError, ValueError):
    """A call's arguments do not fit the tool."""


class ToolStub:
    def __init__(self, name: str, parameters: list[str], ask: "Ask") -> None:
        self.__name__, self._parameters, self._ask = name, parameters, ask

    def __call__(self, /, *positional: object, **named: object) -> object:
        name, parameters = self.__name__, self._parameters
        if len(positional) > len(parameters):
            raise ToolArgumentError(
                f"{self._outline()} was given {len(positional)} arguments, which is too many"
            )
        arguments = dict(zip(parameters, positional, strict=False))
        for twice in arguments.keys() & named.keys():
            raise ToolArgumentError(f"{self._outline()} was given `{twice}` twice")
        try:
            sent = encode(arguments | named)
        except BoundaryError as error:
            raise ToolArgumentError(f"`{name}` was not called: {error}") from None
        try:
            return self._ask({"op": "call", "name": name, "arguments": sent})
        except BoundaryError as error:
            raise ToolError(f"`{name}` ran, but its result was lost: {error}") from None

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return str(self._ask({"op": "help", "name": self.__name__}))

    def _outline(self) -> str:
        return f"{self.__name__}({', '.join(self._parameters)})"

    def __repr__(self) -> str:
        return f"<tool {self._outline()}>"


def ready_names(tools: dict[str, list[str]], ask: "Ask") -> dict[str, object]:
    def search_tools(query: str, limit: int = 5) -> object:
        """Find tools by what they do. Return the signature and summary of each."""
        return ask({"op": "search", "query": str(query), "limit": int(limit)})

    def help(subject: object = None) -> None:
        """Print the documentation of a tool, or of anything else."""
        if subject is None:
            print(f"Tools: {', '.join(tools) or 'none'}. Use help(tool) or search_tools(query).")
        elif isinstance(subject, ToolStub):
            print(subject.__doc__)
        elif isinstance(subject, str):
            print(stubs[subject].__doc__ if subject in stubs else search_tools(subject))
        else:
            import pydoc

            print(pydoc.plain(pydoc.render_doc(subject)))

    def leave(code: object = None) -> None:
        raise SystemExit(code)

    search_tools.__qualname__, help.__qualname__ = "search_tools", "help"
    stubs = {name: ToolStub(name, parameters, ask) for name, parameters in tools.items()}
    errors = {"ToolError": ToolError, "ToolArgumentError": ToolArgumentError}
    return {
        "search_tools": search_tools,
        "help": help,
        "exit": leave,
        "quit": leave,
        **errors,
        **stubs,
    }
