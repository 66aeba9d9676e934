"""Functions that call what they are given: threads, executors, `partial` and `map`."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import as_container, element_of, list_of, mapping
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.facts import NO_FACTS, outcomes, with_facts
from toolpen_lint.flow.domain.operations import widened
from toolpen_lint.flow.domain.values import UNKNOWN, Bound, Closure, Library, Value, options_of
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state.frame import Arguments, Call

_PASSING = ("run_until_complete", "create_task", "enter_context", "enter_async_context")
_RUNNING = ("submit", "start_soon", "call_soon", "run_sync")
_MAPPING = ("map", "imap", "imap_unordered")
METHODS = frozenset({"run_in_executor", *_PASSING, *_RUNNING, *_MAPPING})
WRAPPED = "functools.wraps().__wrapped__"  # Stands in for a decorated function.


def _after(call: Call, position: int) -> Arguments:
    """Return the arguments that follow the function, which are the function's own."""
    return {**dict(enumerate(call.positional[position + 1 :])), **call.keywords}


def _is_callable(value: Value) -> bool:
    return any(type(option) in (Closure, Bound, Library) for option in options_of(value))


def _run(call: Call, position: int = 0) -> Value:
    function, method = call.get(position, "func"), call.written.get(position)
    if not _is_callable(function) and type(method) is ast.Attribute and type(call.node) is ast.Call:
        # A method of a path or of an unknown object is only recognised where it is called.
        direct = ast.Call(method, call.node.args[position + 1 :], call.node.keywords)
        return call.frame.interpreter.evaluate(call.frame, ast.copy_location(direct, call.node))
    return call.invoke(function, _after(call, position), call.unplaced)


def _thread(call: Call) -> Value:
    arguments: Arguments = {}
    for key in ("args", "kwargs"):
        if container := as_container(call.find(key) or UNKNOWN):
            arguments |= container.entries
    call.invoke(call.find("target", "function", 1) or UNKNOWN, arguments)
    return UNKNOWN


def _map(call: Call) -> Value:
    return list_of(call.invoke(call.first, dict(enumerate(map(element_of, call.positional[1:])))))


def _filter(call: Call) -> Value:
    item = element_of(call.get(1))
    return list_of(with_facts(item, outcomes(call.invoke(call.first, {0: item}))[0] or NO_FACTS))


def _reduce(call: Call) -> Value:
    item = element_of(call.get(1))
    return call.invoke(call.first, {0: call.find(2) or item, 1: item})


def _note_arguments(call: Call) -> Value:
    call.emit(Kind.WRAPPED_CALL, mapping(call.arguments))
    return UNKNOWN


def by_method(call: Call, method: str) -> Value | None:
    """Recognise an executor or an event loop by its method."""
    if method == "run_in_executor":
        return _run(call, 1)
    if method in _PASSING:
        return call.first
    if not _is_callable(call.first):
        return None
    if method in _RUNNING:
        return _run(call)
    return _map(call) if method in _MAPPING else None


MODELS: dict[str, FunctionModel] = table(
    ("asyncio.to_thread anyio.{run,to_thread.run_sync} trio.{run,to_thread.run_sync}", _run),
    ("{starlette,fastapi}.concurrency.run_in_threadpool", _run),
    ("functools.partial", lambda call: widened(Bound(call.first, _after(call, 0)))),
    ("functools.{wraps,lru_cache}()  functools.cache staticmethod", lambda call: call.first),
    ("functools.{wraps,lru_cache}", lambda call: Library(f"{call.name}()")),
    ("threading.{Thread,Timer} multiprocessing.Process", _thread),
    ("fastmcp.{,server.}dependencies.Depends", lambda call: call.invoke(call.first, {})),
    (WRAPPED, _note_arguments),
    ("map", _map),
    ("filter", _filter),
    ("functools.reduce", _reduce),
)
