"""`@tool`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType, MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    cast,
    overload,
)

from toolpen_sdk.errors import suggestion
from toolpen_sdk.signature.classes import make_spec
from toolpen_sdk.signature.definition import (
    OPTION_NAMES,
    Definition,
    enclosing_names,
    innermost,
    read_signature,
)
from toolpen_sdk.signature.docstrings import read_docstring
from toolpen_sdk.tool import Tool

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
S = TypeVar("S")


class FunctionTool(Tool, Generic[P, R]):
    """A function as a tool. On a class, it binds as a method does."""

    def __init__(
        self, function: Callable[P, R], options: Mapping[str, Any], frame: FrameType
    ) -> None:
        from toolpen_sdk.signature.typed import TypedSignature

        self._binds_class = isinstance(function, classmethod)
        is_static = isinstance(function, staticmethod)
        callee: Any = function
        if self._binds_class or is_static:
            callee = callee.__func__
        # A tool that is made from another must not shed its grants or its need for approval.
        inherited = getattr(callee, "_options", {}) if _wraps_tool(callee) else {}
        options = {**inherited, **options}
        self._options: Mapping[str, Any] = options
        definition = _locate(callee, options, frame)
        self._needs_owner = not is_static and _is_method(callee, definition)
        docstring = read_docstring(
            _docstring_of(callee), read_signature(callee, definition).parameters
        )
        if not (options.get("description") or docstring.description):
            raise definition.error(
                "it has no description. Give it a docstring that tells the model what it does."
            )
        signature = TypedSignature(callee, docstring, definition, is_method=self._needs_owner)
        description = options.get("description") or docstring.without(signature.annotations)
        if not isinstance(description, str):
            raise definition.error("`description` must be a string.")
        functools.update_wrapper(self, callee, updated=())
        self.forward = callee
        self._definition = Definition(definition.name, definition.file, definition.line, {})
        self._adopt(make_spec(definition, description, signature, options), signature)
        if inspect.iscoroutinefunction(callee) and sys.version_info >= (3, 12):
            inspect.markcoroutinefunction(self)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._needs_owner and args:
            bound: Any = self._bound(args[0])
            return cast("R", bound(*args[1:], **kwargs))
        return cast("R", super().__call__(*args, **kwargs))

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: None, owner: type | None = None) -> Self: ...
        @overload
        def __get__(
            self: FunctionTool[Concatenate[S, Q], R], instance: S, owner: type | None = None
        ) -> FunctionTool[Q, R]: ...
        @overload
        def __get__(self, instance: object, owner: type | None = None) -> Self: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        target = owner if self._binds_class else instance
        return self._bound(target) if self._needs_owner and target is not None else self

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickle by name, as the function would."""
        if isinstance(self.forward, MethodType) and "_unbound" in vars(self):
            return getattr, (self.forward.__self__, self.forward.__name__)
        return str(vars(self)["__qualname__"])

    def _bound(self, target: object) -> Self:
        bound = object.__new__(type(self))
        method = MethodType(self.forward, target)
        vars(bound).update(
            vars(self), forward=method, __wrapped__=method, _needs_owner=False, _unbound=self
        )
        return bound

    def _start_call(self, arguments: Mapping[str, Any]) -> Any:
        if self._needs_owner:
            raise self._definition.error(
                f"it is a method. Take it from an instance, as in `service.{self.name}`."
            )
        return super()._start_call(arguments)


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...
@overload
def tool(
    function: Callable[P, R], /, *, name: str | None = None, **options: Any
) -> FunctionTool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    imports: Sequence[str] = (),
    network: Sequence[str] = (),
    secrets: Sequence[str] | Mapping[str, Any] = (),
    env: Sequence[str] = (),
    files: Mapping[str, str] = ...,
    programs: Sequence[str] = (),
    timeout: float | None = None,
    approval: bool = False,
    parallel: bool = False,
    read_only: bool | None = None,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    open_world: bool | None = None,
    private: bool | None = None,
    sends: bool | None = None,
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Make a typed, documented function a tool. Use it bare, or with keywords.

    Args:
        name: What the model calls it. By default, the function's name.
        description: What the model is told, in place of the docstring's text.
        imports: Top-level modules that the tool reaches, beyond the safe list.
        network: Where it may connect: `host`, `host:port`, `*.suffix` or `*`. A grant such as
            `GET api.example/v1/*` allows only those methods, under that path.
        secrets: Environment variables that it reads, whose values are redacted from all output.
            With `{"KEY": {"host": "api.example"}}` the tool sees only a placeholder, and the key
            is put into its requests to that host.
        env: Other environment variables that it reads.
        files: Folders that it uses, as in `{"/data": "ro"}`.
        programs: System programs that it runs, as in `["git"]`.
        timeout: Seconds that one call may take.
        approval: Whether each call must be approved first.
        parallel: Whether it is thread-safe, so that its calls may overlap.
        read_only: MCP's hint that it changes nothing.
        destructive: MCP's hint that it may delete or overwrite.
        idempotent: MCP's hint that repeating a call does no more.
        open_world: MCP's hint that it deals with the outside world, so that a stranger may have
            written its result. By default, true of a tool with a `network` grant.
        private: Whether its result is private data. By default, true of a tool with a `files` or
            `secrets` grant.
        sends: Whether it sends to a recipient or a public that the model chooses. By default, true
            of a tool with a wildcard host.

    Raises:
        ToolDefinitionError: The function cannot be described to a model.
    """
    if function is None:
        return lambda later: FunctionTool(later, options, sys._getframe(1))
    return FunctionTool(function, options, sys._getframe(1))


def _locate(function: Any, options: Mapping[str, Any], frame: FrameType) -> Definition:
    here = Definition("?", frame.f_code.co_filename, frame.f_lineno, {})
    if isinstance(function, str):
        raise here.error(f"`@tool` takes its name as a keyword. Write `@tool(name={function!r})`.")
    if not callable(function) or inspect.isclass(function):
        raise here.error(
            "`@tool` goes on a function or a method. For a class, subclass `Tool` instead."
        )
    written = innermost(function)
    code = getattr(written, "__code__", None)
    name = (
        options.get("name")
        or getattr(function, "__name__", None)
        or getattr(written, "__name__", "?")
    )
    file, line = (code.co_filename, code.co_firstlineno) if code else (here.file, here.line)
    definition = Definition(name, file, line, enclosing_names(written, frame))
    definition.check_name()
    known = ("name", "description", *OPTION_NAMES)
    for option in options.keys() - set(known):
        raise definition.error(f"`@tool` has no keyword `{option}`.{suggestion(option, known)}")
    return definition


def _wraps_tool(function: Any) -> bool:
    return isinstance(
        inspect.unwrap(function, stop=lambda one: isinstance(one, FunctionTool)), FunctionTool
    )


def _docstring_of(function: Any) -> str:
    # A partial's own docstring is that of its class.
    is_plain_partial = isinstance(function, functools.partial) and "__doc__" not in vars(function)
    own = None if is_plain_partial else function.__doc__
    return str(own or innermost(function).__doc__ or "")


def _is_method(function: Any, definition: Definition) -> bool:
    """Tell a function in a class body, which still waits for its `self`."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    first = next(iter(read_signature(function, definition).parameters.values()), None)
    if not owner or owner.endswith("<locals>") or first is None or inspect.ismethod(function):
        return False
    return first.name in ("self", "cls")
