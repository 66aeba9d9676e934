"""Finding the model of a library's function."""

from __future__ import annotations

import re
import sys

from toolpen_lint.flow.domain.facts import facts_about
from toolpen_lint.flow.domain.operations import derived_from_all
from toolpen_lint.flow.domain.taint import PATH, URL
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
    file_formats,
    files,
    network,
    processes,
    queries,
    repositories,
    services,
    texts,
)
from toolpen_lint.flow.library.tables import FunctionModel, expand
from toolpen_lint.flow.state.environment import note_variable_use
from toolpen_lint.flow.state.frame import Call

EFFECTFUL_MODELS: dict[str, FunctionModel] = {
    name: model
    for module in (files, file_formats, network, services, processes, repositories, databases, code)
    for name, model in module.MODELS.items()
}
MODELS = data.MODELS | texts.MODELS | callbacks.MODELS | queries.MODELS | EFFECTFUL_MODELS
# Functions that work as well on a stand-in for a secret, or that look at where it goes.
_SECRET_KEEPING = frozenset(
    {
        *network.MODELS,
        *expand("str bool dict isinstance getattr os.getenv os.environ.get pydantic.SecretStr"),
        *expand("openai.{,Async}OpenAI anthropic.{,Async}Anthropic"),
    }
)
# What a library's check of a path or a URL is called. It is taken to raise for a bad one.
_VALIDATOR = re.compile(r"(?:validate|ensure|assert|require)_\w*?(path|url)$")
# What any function of these returns is made of its arguments.
_TEXT_MODULES = tuple(
    expand("{html,textwrap,string,base64,codecs,re,itertools,random,urllib.parse,os.path}.")
)
_STANDARD_OBJECTS = ("logging", "sqlite3", "concurrent", "asyncio")
# These return plain data. Keeping its access path would multiply the shapes of arguments.
_DATA_METHODS = frozenset(
    expand("get post put delete json pop items keys values replace strip split lower upper")
)
_LOGGING = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical"})
# Whatever object has one of these methods, its result is made of the arguments.
_TEMPLATING = frozenset(
    {"format", "format_map", "join", "joinpath", "render", "substitute", "safe_substitute"}
)


# The modules that can recognise an unknown object by its method.
_RECOGNISERS = (code, queries, databases, network, processes, file_formats, callbacks)
_RECOGNISED_METHODS = frozenset().union(*(module.METHODS for module in _RECOGNISERS))


def call_library(function: Library, call: Call) -> Value:
    """Return the result of calling something from outside the project."""
    name = call.name = function.name
    call.receiver = function
    package, method = name.partition(".")[0], name.rpartition(".")[2]
    if name not in _SECRET_KEEPING and not name.endswith((".update", ".add_header")):
        for value in call.arguments.values():
            note_variable_use(call, value)
    if name in MODELS:
        return MODELS[name](call)
    if name.startswith(repositories.GIT_COMMANDS):
        return repositories.git_command(call, method)
    validator = _VALIDATOR.match(method)
    if validator:
        sinks = PATH if validator[1] == "path" else URL
        call.frame.assume(facts_about(call.first, sinks, of_sources=True))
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
    if package in sys.stdlib_module_names and package not in _STANDARD_OBJECTS:
        return UNKNOWN
    if method in _DATA_METHODS and package != "pandas":
        return UNKNOWN
    return Library(f"{name}()", function.address, function.traits)


def call_unknown(call: Call, method: str = "") -> Value:
    """Return the result of calling something unknown, judged by its name and arguments."""
    for value in call.arguments.values():
        if not call.receiver.name and method not in _TEMPLATING:
            note_variable_use(call, value)
        for option in options_of(value):
            if type(option) is Closure or type(option) is Bound:
                call.invoke(option, {}, {"*": UNKNOWN})
    if not method or not (call.arguments or method == "invoke_shell"):
        return UNKNOWN
    if method in _TEMPLATING:
        return derived_from_all(call.arguments.values())
    if method not in _RECOGNISED_METHODS:
        return UNKNOWN
    for module in _RECOGNISERS:
        result: Value | None = module.by_method(call, method)
        if result is not None:
            return result
    return UNKNOWN
