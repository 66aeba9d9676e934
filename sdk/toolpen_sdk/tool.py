"""`Tool`: what an agent calls, and the base class for tools with state."""

from __future__ import annotations

import inspect
import sys
import threading
from abc import ABCMeta
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from toolpen_sdk import running
from toolpen_sdk.arguments import argument_error, check_arguments
from toolpen_sdk.declared_inputs import DeclaredSignature, as_inputs, as_type_name
from toolpen_sdk.definition import (
    OPTION_NAMES,
    Definition,
    innermost,
    is_async_function,
    local_names,
    read_signature,
)
from toolpen_sdk.docstrings import read_docstring
from toolpen_sdk.errors import ToolArgumentError
from toolpen_sdk.grants import Grants
from toolpen_sdk.json_schema import Schema
from toolpen_sdk.results import type_problem
from toolpen_sdk.spec import Hints, ToolSpec
from toolpen_sdk.validation import ConversionError

# The pytest plugin turns this on, so that `t(...)` in a test is held to the annotations too.
check_direct_calls = False


class Signature(Protocol):
    """How a tool's code is described, called and checked."""

    checks_patterns: bool
    annotations: dict[str, Any]
    input_schema: Schema
    output_schema: Schema

    def bind(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]: ...

    def check_result(self, name: str, result: object) -> None: ...


class _ToolType(ABCMeta):
    if not TYPE_CHECKING:

        def __call__(cls, *args, **kwargs):
            # Describing a tool after its constructor means that no subclass has to call `super().__init__()`.
            tool = super().__call__(*args, **kwargs)
            if "_tool_spec" not in vars(tool):
                tool._adopt(*_describe(tool))
            return tool


class Tool(metaclass=_ToolType):
    """A typed, documented action that a model may call.

    A subclass sets `name` and `description`, and writes `forward` either with annotations and an `Args:` docstring or,
    as in smolagents, beside `inputs` and `output_type`. The keywords of `@tool` are class attributes here.
    """

    name: str
    description: str
    inputs: dict[str, Any]
    output_type: str
    input_schema: Schema
    output_schema: Schema
    grants: Grants
    hints: Hints

    imports: Sequence[str] = ()
    network: Sequence[str] = ()
    secrets: Sequence[str] | Mapping[str, Mapping[str, str]] = ()
    env: Sequence[str] = ()
    files: Mapping[str, str] = {}
    programs: Sequence[str] = ()
    timeout: float | None = None
    approval: bool = False
    parallel: bool = False
    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None
    open_world: bool | None = None
    private: bool | None = None
    sends: bool | None = None

    is_initialized = False
    forward: Callable[..., Any]

    _definition: Definition
    _tool_spec: ToolSpec
    _tool_signature: Signature | None
    _setup_lock: threading.RLock

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Take and ignore anything, as smolagents' `Tool` does, so that subclasses written for it work."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name in ("__new__", "__init_subclass__"):
            frame = frame.f_back
        cls._definition = Definition(
            cls.__name__, frame.f_code.co_filename, frame.f_lineno, local_names(frame)
        )
        if _is_complete(cls):
            _describe(object.__new__(cls))

    def setup(self) -> Any:
        """Do slow preparation here. It runs once, before the first call, where the tool runs. It may be async."""

    def close(self) -> Any:
        """Release what the tool holds. It may be async.

        It runs once, where the tool runs, when the tool's pack or agent is closed. A tool with a
        `setup` that has not run is not closed.
        """

    @property
    def spec(self) -> ToolSpec:
        """All that is known of the tool without its code. It follows `name`, `description` and `approval`."""
        spec = self._tool_spec
        approval = spec.approval or self.approval is True
        if (spec.name, spec.description, spec.approval) != (self.name, self.description, approval):
            vars(self)["_tool_spec"] = replace(
                spec, name=self.name, description=self.description, approval=approval
            )
        return self._tool_spec

    @spec.setter
    def spec(self, value: object) -> None:
        raise self._definition.error(
            "`spec` is an attribute that `Tool` keeps. Give yours another name."
        )

    @property
    def is_async(self) -> bool:
        """Whether the function that the author wrote is a coroutine function."""
        return is_async_function(self.forward)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the tool as it is written, with no conversion."""
        self._set_up()
        if not check_direct_calls or self._tool_signature is None:
            return running.observed(self, lambda: self.forward(*args, **kwargs))
        annotations = self._tool_signature.annotations
        for name, value in (*zip(annotations, args, strict=False), *kwargs.items()):
            if name in annotations and (problem := type_problem(value, annotations[name])):
                raise ToolArgumentError(
                    f"The argument `{name}` of `{self.name}` does not fit its type: {problem}"
                )
        result = running.observed(self, lambda: self.forward(*args, **kwargs))
        return (
            self._checked_later(result)
            if inspect.iscoroutine(result)
            else self._checked_result(result)
        )

    def invoke(self, arguments: Mapping[str, Any]) -> Any:
        """Check and convert a model's arguments, run the tool to its end, and check its result.

        Raises:
            ToolArgumentError: The arguments do not fit. The tool has not run.
            ToolResultError: The result does not fit the return type.
        """
        return self._checked_result(running.finished(self._start_call(arguments)))

    async def ainvoke(self, arguments: Mapping[str, Any]) -> Any:
        """As `invoke`, without blocking the event loop."""
        import asyncio

        if inspect.iscoroutinefunction(
            self.setup
        ):  # What it opens belongs to the loop that ran it.
            return await asyncio.to_thread(self.invoke, arguments)
        result = await asyncio.to_thread(self._start_call, arguments)
        return self._checked_result(await result if inspect.isawaitable(result) else result)

    def export(self, provider: str, *, strict: bool = False) -> dict[str, Any]:
        """Describe the tool as "openai", "anthropic", "gemini" or "mcp" takes it."""
        from toolpen_sdk.providers import export

        return export(self.spec, provider, strict=strict)

    def to_smolagents(self) -> Any:
        """Wrap the tool for a smolagents agent. A pack's tool still runs in its cell."""
        from toolpen_sdk.adapters import to_smolagents

        return to_smolagents(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_setup_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _setup_lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<tool {getattr(self, 'name', type(self).__name__)}>"

    def _adopt(self, spec: ToolSpec, signature: Signature | None) -> None:
        state = vars(self)  # Written directly, since the subclass may be a frozen dataclass.
        if not hasattr(self, "inputs"):
            state["inputs"] = as_inputs(spec.input_schema)
        state.setdefault(
            "output_type",
            getattr(self, "output_type", as_type_name(spec.output_schema, spec.output_schema)),
        )
        # A subclass may keep a `timeout` of its own on the instance, for some other purpose.
        state.setdefault("timeout", spec.timeout)
        state.setdefault("approval", spec.approval)
        state.setdefault("parallel", spec.parallel)
        state.update(
            name=spec.name, description=spec.description, grants=spec.grants, hints=spec.hints
        )
        state.update(input_schema=spec.input_schema, output_schema=spec.output_schema)
        state.update(_tool_spec=spec, _tool_signature=signature, _setup_lock=threading.RLock())

    def _set_up(self) -> None:
        vars(self).pop("_is_closed", None)
        if type(self).setup is Tool.setup or "_is_set_up" in vars(self):
            return
        with self._setup_lock:
            if vars(self).get(
                "_is_setting_up"
            ):  # `setup` is warming up by a call to the tool itself.
                return
            vars(self)["_is_setting_up"] = True
            try:
                if not self.is_initialized:
                    running.finished(running.observed(self, self.setup, is_setup=True))
            finally:
                del vars(self)["_is_setting_up"]
            vars(self).update(is_initialized=True, _is_set_up=True)

    def _start_call(self, arguments: Mapping[str, Any]) -> Any:
        assert self._tool_signature is not None
        checked = check_arguments(self.spec, arguments, self._tool_signature.checks_patterns)
        try:
            positional, named = self._tool_signature.bind(checked)
        except ConversionError as error:
            raise argument_error(self.spec, error.problems) from None
        self._set_up()
        return running.observed(self, lambda: self.forward(*positional, **named))

    def _checked_result(self, result: Any) -> Any:
        if self._tool_signature is not None:
            self._tool_signature.check_result(self.name, result)
        return result

    async def _checked_later(self, pending: Any) -> Any:
        return self._checked_result(await pending)


def set_up_tool(tool: Tool) -> None:
    """Run a tool's `setup` to its end, unless it has run."""
    tool._set_up()


def close_tool(tool: Tool) -> None:
    """Run a tool's `close` to its end, unless it has run since the tool was last used."""
    if type(tool).close is Tool.close:
        return
    state = vars(tool)
    with tool._setup_lock:
        awaits_setup = type(tool).setup is not Tool.setup and not tool.is_initialized
        if awaits_setup or state.get("_is_closed"):
            return
        # A tool that is called again, as by a second agent, is set up again.
        state.pop("_is_set_up", None)
        state.update(is_initialized=False, _is_closed=True)
        running.finished(running.observed(tool, tool.close, is_setup=True))


def _is_complete(cls: type[Tool]) -> bool:
    """Tell whether a class can be checked before it has an instance, as no constructor could add to it."""
    stated = all(isinstance(getattr(cls, name, None), str) for name in ("name", "description"))
    plain = cls.__init__ is Tool.__init__
    abstract = any(
        getattr(getattr(cls, name, None), "__isabstractmethod__", False) for name in dir(cls)
    )
    return stated and plain and not abstract and inspect.isfunction(getattr(cls, "forward", None))


def _describe(tool: Tool) -> tuple[ToolSpec, Signature]:
    cls = type(tool)
    if not hasattr(tool, "name"):
        raise cls._definition.error(
            'it has no name. Add a class attribute, as in `name = "look_up"`.'
        )
    definition = replace(cls._definition, name=tool.name)
    definition.check_name()
    if not callable(getattr(tool, "forward", None)):
        raise definition.error("it has no `forward` method. Write the tool's work there.")
    docstring = read_docstring(
        _forward_docstring(tool), read_signature(tool.forward, definition).parameters
    )
    signature: Signature
    if hasattr(tool, "inputs"):
        signature = DeclaredSignature(tool, definition)
        description = getattr(tool, "description", None) or docstring.description
    else:
        from toolpen_sdk.signatures import TypedSignature

        signature = TypedSignature(tool.forward, docstring, definition)
        written = docstring.without(signature.annotations)
        stated = getattr(tool, "description", None) or (
            "" if docstring.summary else inspect.cleandoc(cls.__doc__ or "")
        )
        is_repeated = docstring.summary.rstrip(".").casefold() in str(stated).casefold()
        notes = written.removeprefix(docstring.summary).strip() if is_repeated else written
        description = (
            f"{stated}\n\n{notes}".strip() if notes and isinstance(stated, str) else stated
        )
    if not isinstance(description, str) or not description.strip():
        raise definition.error(
            "it has no description. Add a `description` that tells the model what it does."
        )
    options = definition.read_options({name: _class_option(cls, name) for name in OPTION_NAMES})
    return ToolSpec(
        tool.name, description, signature.input_schema, signature.output_schema, **options
    ), signature


def _forward_docstring(tool: Tool) -> str:
    """Give the docstring of `forward`, or of the nearest one that it overrides."""
    overridden = (
        vars(base)["forward"] for base in type(tool).__mro__ if callable(vars(base).get("forward"))
    )
    return next(
        (text for one in (tool.forward, *overridden) if (text := innermost(one).__doc__)), ""
    )


def _class_option(cls: type[Tool], name: str) -> Any:
    """Give a class attribute. `Tool`'s defaults come last, so that they hide no mixin's `approval`."""
    return getattr(
        next((base for base in cls.__mro__ if base is not Tool and name in vars(base)), Tool), name
    )


class SpecTool(Tool):
    """A tool whose code is elsewhere: in a cell, behind an MCP server, or in another framework."""

    def __init__(self, spec: ToolSpec, call: Callable[[dict[str, Any]], Any]) -> None:
        self._call = call
        self._adopt(spec, None)

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        names = list(self.input_schema.get("properties", ()))
        if len(args) > len(names):
            raise ToolArgumentError(
                f"`{self.name}` takes {len(names)} arguments, and was given {len(args)}."
            )
        for name in set(names[: len(args)]) & kwargs.keys():
            raise ToolArgumentError(
                f"`{self.name}` was given `{name}` both by position and by name."
            )
        return self.invoke({**dict(zip(names, args, strict=False)), **kwargs})

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _start_call(self, arguments: Mapping[str, Any]) -> Any:
        return self._call(check_arguments(self.spec, arguments, patterns=False))
