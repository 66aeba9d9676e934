"""Finding the model of a library's function."""

from __future__ import annotations

import sys

from toolpen_lint.flow.domain.operations import derived_from_all
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Bound,
    Closure,
    Library,
    Value,
    options_of,
)
from toolpen_lint.flow.library import (
    callbacks,
    code,
    data,
    databases,
    files,
    network,
    processes,
    texts,
)
from toolpen_lint.flow.library.tables import FunctionModel, expand
from toolpen_lint.flow.state.frame import Call

MODELS: dict[str, FunctionModel] = {
    name: model
    for module in (data, texts, callbacks, files, network, processes, databases, code)
    for name, model in module.MODELS.items()
}
# What any function of these gives is made of its arguments.
_TEXT_MODULES = tuple(
    expand("{html,textwrap,string,base64,codecs,re,itertools,random,urllib.parse,os.path}.")
)
_LOGGING = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical"})
# Whatever object has one of these methods, its result is made of the arguments.
_TEMPLATING = frozenset(
    {"format", "format_map", "join", "joinpath", "render", "substitute", "safe_substitute"}
)


# The only methods that give an unknown object away.
_RECOGNISED_METHODS = frozenset().union(
    *(module.METHODS for module in (code, databases, network, files, callbacks))
)


def call_library(function: Library, call: Call) -> Value:
    """Return the result of calling something from outside the project."""
    name = call.name = function.name
    call.receiver = function
    if model := MODELS.get(name):
        return model(call)
    package, method = name.partition(".")[0], name.rpartition(".")[2]
    if method in _LOGGING and package in ("logging", "loguru", "structlog"):
        for value in call.arguments.values():
            call.frame.interpreter.note_leak(call.frame, call.node, "logged", value)
        return UNKNOWN
    if package in network.ONLINE_PACKAGES:
        network.connect_somewhere(call)
    result = call_unknown(call, method)
    if result is not UNKNOWN or "." not in name:
        return result
    if name.startswith(_TEXT_MODULES):
        return derived_from_all(call.arguments.values())
    # A client's settings pass to what it makes. The standard library's other results are data.
    if package in sys.stdlib_module_names and package not in (
        "logging",
        "sqlite3",
        "concurrent",
        "asyncio",
    ):
        return UNKNOWN
    return Library(f"{name}()", function.address, function.traits)


def call_unknown(call: Call, method: str = "") -> Value:
    """Return the result of calling something unknown, judged by its name and arguments."""
    for value in call.arguments.values():
        for option in options_of(value):
            if type(option) is Closure or type(option) is Bound:
                call.invoke(option, {}, {"*": UNKNOWN})
    if not method or not call.arguments:
        return UNKNOWN
    if method in _TEMPLATING:
        return derived_from_all(call.arguments.values())
    if method not in _RECOGNISED_METHODS:
        return UNKNOWN
    for recognise in (
        code.by_method,
        databases.by_method,
        network.by_method,
        files.by_method,
        callbacks.by_method,
    ):
        if (result := recognise(call, method)) is not None:
            return result
    return UNKNOWN
