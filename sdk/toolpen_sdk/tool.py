"""`Tool`: what an agent calls, and the base class for tools with state."""

from __future__ import annotations

import inspect
import sys
import threading
from abc import ABCMeta
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from toolpen_sdk import running
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import ToolArgumentError
from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.schema.validation import ConversionError
from toolpen_sdk.signature.arguments import argument_error, check_arguments, name_arguments
from toolpen_sdk.signature.classes import Signature, describe, is_complete
from toolpen_sdk.signature.declared_inputs import as_inputs, as_type_name
from toolpen_sdk.signature.definition import Definition, is_async_function, local_names
from toolpen_sdk.signature.results import type_problem
from toolpen_sdk.smolagents_advice import SmolagentsToolNames
from toolpen_sdk.spec import Hints, ToolSpec

if TYPE_CHECKING:
    from toolpen_sdk.frameworks.adapter import Adapter

# The pytest plugin turns this on, so that `t(...)` in a test is held to the annotations too.
check_direct_calls = False


class _ToolType(ABCMeta):
    if not TYPE_CHECKING:

        def __call__(cls, *args, **kwargs):
            # A tool is described after its constructor, so that none has to call `super()`.
            tool = super().__call__(*args, **kwargs)
            if "_tool_spec" not in vars(tool):
                tool._adopt(*describe(tool, cls._definition, Tool))
            return tool


class Tool(SmolagentsToolNames, metaclass=_ToolType):
    """A typed, documented action that a model may call.

    A subclass sets `name` and `description`, and writes `forward`: either with annotations and an
    `Args:` docstring or, as in smolagents, beside `inputs` and `output_type`. The keywords of
    `@tool` are class attributes here.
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
    secrets: Sequence[str] | Mapping[str, Any] = ()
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

    asks_approval = False  # Whether `invoke` itself asks, as a pack's tool does.
    is_initialized = False
    forward: Callable[..., Any]

    _definition: Definition
    _tool_spec: ToolSpec
    _tool_signature: Signature | None
    _setup_lock: threading.RLock

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Take and ignore anything, so that subclasses written for smolagents work."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name in ("__new__", "__init_subclass__"):
            frame = frame.f_back
        file, line = frame.f_code.co_filename, frame.f_lineno
        cls._definition = Definition(cls.__name__, file, line, local_names(frame))
        if is_complete(cls, Tool):
            describe(object.__new__(cls), cls._definition, Tool)

    def setup(self) -> Any:
        """Do slow preparation. It runs once, before the first call, where the tool runs.

        It may be async.
        """

    def close(self) -> Any:
        """Release what the tool holds. It may be async.

        It runs once, where the tool runs, when the tool's pack or agent is closed. A tool with a
        `setup` that has not run is not closed.
        """

    @property
    def spec(self) -> ToolSpec:
        """All that is known of the tool without its code."""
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
        set_up_tool(self)
        if not check_direct_calls or self._tool_signature is None:
            return running.observed(self, lambda: self.forward(*args, **kwargs))
        annotations = self._tool_signature.annotations
        for name, value in (*zip(annotations, args, strict=False), *kwargs.items()):
            problem = type_problem(value, annotations.get(name, Any))
            if problem:
                raise ToolArgumentError(
                    f"The argument `{name}` of `{self.name}` does not fit its type: {problem}"
                )
        result = running.observed(self, lambda: self.forward(*args, **kwargs))
        if inspect.iscoroutine(result):
            return self._checked_later(result)
        return self._checked_result(result)

    def invoke(self, arguments: Mapping[str, Any]) -> Any:
        """Check and convert a model's arguments, run the tool to its end, and check its result.

        Raises:
            ToolArgumentError: The arguments do not fit. The tool has not run.
            ToolResultError: The result does not fit the return type.
        """
        return self._checked_result(running.finished(self._start_call(arguments)))

    async def ainvoke(self, arguments: Mapping[str, Any]) -> Any:
        """Do as `invoke`, without blocking the event loop."""
        import asyncio

        # What an async `setup` opens belongs to the loop that ran it.
        if inspect.iscoroutinefunction(self.setup):
            return await asyncio.to_thread(self.invoke, arguments)
        result = await asyncio.to_thread(self._start_call, arguments)
        return self._checked_result(await result if inspect.isawaitable(result) else result)

    def export(self, provider: str, *, strict: bool = False) -> dict[str, Any]:
        """Describe the tool as "openai", "anthropic", "gemini" or "mcp" takes it."""
        from toolpen_sdk.providers import export

        return export(self.spec, provider, strict=strict)

    @staticmethod
    def from_langchain(langchain_tool: Any) -> Tool:
        """Wrap a LangChain tool. Agents also take one as it is."""
        from toolpen_sdk.frameworks.langchain import LangChainAdapter

        if not hasattr(langchain_tool, "tool_call_schema"):
            raise TypeError(f"A {type(langchain_tool).__name__} is not a LangChain tool.")
        return ForeignTool(LangChainAdapter(langchain_tool))

    def to_smolagents(self) -> Any:
        """Wrap the tool for a smolagents agent. A pack's tool still runs in its cell.

        Raises:
            GrantError: It needs approval, and is not a pack's tool, which asks by itself.
        """
        from toolpen_sdk.frameworks import smolagents

        return self._exported(smolagents.export)

    def to_langchain(self) -> Any:
        """Wrap the tool for LangChain. A failed call goes back to the model as an error message.

        Raises:
            GrantError: It needs approval, and is not a pack's tool, which asks by itself.
        """
        from toolpen_sdk.frameworks import langchain

        return self._exported(langchain.export)

    def to_pydantic_ai(self) -> Any:
        """Wrap the tool for pydantic-ai. Outside a pack, `approval` is `requires_approval`."""
        from toolpen_sdk.frameworks import pydantic_ai

        return self._exported(pydantic_ai.export)

    def to_openai_agents(self) -> Any:
        """Wrap the tool for OpenAI Agents. Outside a pack, `approval` is `needs_approval`."""
        from toolpen_sdk.frameworks import openai_agents

        return self._exported(openai_agents.export)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_setup_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _setup_lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<tool {getattr(self, 'name', type(self).__name__)}>"

    def dump_result(self, result: Any) -> Any:
        """Return a result as its declared type writes it, which is what a model is given.

        Models and dataclasses become dicts of the declared fields, by their aliases and through
        their serializers.
        """
        return result if self._tool_signature is None else self._tool_signature.dump(result)

    def _exported(self, export: Callable[[Tool], Any]) -> Any:
        wrapper = export(self)
        vars(wrapper)["_toolpen_tool"] = self
        return wrapper

    def _adopt(self, spec: ToolSpec, signature: Signature | None) -> None:
        state = vars(self)  # Written directly, since the subclass may be a frozen dataclass.
        if not hasattr(self, "inputs"):
            state["inputs"] = as_inputs(spec.input_schema)
        if not hasattr(self, "output_type"):
            state["output_type"] = as_type_name(spec.output_schema, spec.output_schema)
        for name in ("timeout", "approval", "parallel"):
            # A subclass may keep a `timeout` of its own on the instance, for some other purpose.
            state.setdefault(name, getattr(spec, name))
        for name in ("name", "description", "grants", "hints", "input_schema", "output_schema"):
            state[name] = getattr(spec, name)
        state.update(_tool_spec=spec, _tool_signature=signature, _setup_lock=threading.RLock())

    def _start_call(self, arguments: Mapping[str, Any]) -> Any:
        assert self._tool_signature is not None
        checked = check_arguments(self.spec, arguments, self._tool_signature.checks_patterns)
        try:
            positional, named = self._tool_signature.bind(checked)
        except ConversionError as error:
            raise argument_error(self.spec, error.problems) from None
        set_up_tool(self)
        return running.observed(self, lambda: self.forward(*positional, **named))

    def _checked_result(self, result: Any) -> Any:
        if self._tool_signature is not None:
            self._tool_signature.check_result(self.name, result)
        return result

    async def _checked_later(self, pending: Any) -> Any:
        return self._checked_result(await pending)


def set_up_tool(tool: Tool) -> None:
    """Run a tool's `setup` to its end, unless it has run."""
    state = vars(tool)
    state.pop("_is_closed", None)
    if type(tool).setup is Tool.setup or "_is_set_up" in state:
        return
    with tool._setup_lock:
        if "_is_setting_up" in state:  # `setup` is warming up by a call to the tool itself.
            return
        state["_is_setting_up"] = True
        try:
            if not tool.is_initialized:
                running.finished(running.observed(tool, tool.setup, is_setup=True))
        finally:
            del state["_is_setting_up"]
        state.update(is_initialized=True, _is_set_up=True)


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


def exported_from(wrapper: object) -> Tool | None:
    """Return the tool that `to_langchain()` or its like made this wrapper of."""
    original = getattr(wrapper, "__dict__", {}).get("_toolpen_tool")
    return original if isinstance(original, Tool) else None


class SpecTool(Tool):
    """A tool whose code is elsewhere: in a cell, behind an MCP server, or in another framework."""

    def __init__(self, spec: ToolSpec, call: Callable[[dict[str, Any]], Any]) -> None:
        self._call = call
        self._adopt(spec, None)

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.invoke(name_arguments(self.spec, args, kwargs))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _start_call(self, arguments: Mapping[str, Any]) -> Any:
        return self._call(check_arguments(self.spec, arguments, patterns=False))


class ForeignTool(SpecTool):
    """Another framework's tool. `original` is that tool, and `function` what its author wrote."""

    def __init__(self, adapter: Adapter) -> None:
        from toolpen_sdk.frameworks.calls import AdaptedCalls

        self._adapter, self._calls = adapter, AdaptedCalls(adapter)
        self.original, self.function = adapter.original, adapter.function
        super().__init__(self._calls.spec, self._calls.run)

    @property
    def is_async(self) -> bool:
        return self._adapter.is_async

    def setup(self) -> Any:
        return self._adapter.setup()

    def close(self) -> Any:
        return self._adapter.close()

    def _start_call(self, arguments: Mapping[str, Any]) -> Any:
        checked = self._calls.check(self.spec, arguments)
        set_up_tool(self)
        return running.observed(self, lambda: self._call(checked))
