"""Guessing the class of an unknown object from the name of the method that is called on it."""

from __future__ import annotations

import io
import pathlib
import re

from toolpen_lint.flow.state.frame import Call
from toolpen_lint.project.scopes import Class, Function, Module

_MAX_CANDIDATES = 3
_MAX_FILES = 12
# Libraries' objects have methods of these names too.
_COMMON_METHODS = frozenset(
    {
        name
        for kind in (str, bytes, list, dict, set, io.FileIO, pathlib.Path, re.Match)
        for name in dir(kind)
    }
    | set(
        """
        call cancel click commit connect create debug delete download dump dumps emit error evaluate
        exception execute fetch fill filter generate goto head info invoke ainvoke list load loads
        log model_dump parse patch post predict print process put query render request run arun
        save search select send set set_attribute start stop submit to_dict upload validate wait
        warning add_argument add_row report_progress call_tool
        """.split()  # noqa: SIM905
    )
)


def files_defining(module: Module, method: str) -> list[str]:
    """Return the files that may define a method, if few do and no library is known to have it."""
    if method in _COMMON_METHODS or method.startswith("__"):
        return []
    key = files_defining, method
    if key not in module.memo:
        paths = module.view.find(r"\(\s*self\b", declaring=[method])
        paths = [path for path in paths if not module.view.is_test(path)]
        module.memo[key] = paths if len(paths) <= _MAX_FILES else []
    found: list[str] = module.memo[key]
    return found


def possible_classes(name: str, call: Call) -> list[Class]:
    """Return the few classes of the project that have a method which this call could be of."""
    module = call.frame.module
    members = (
        child.own(name)
        for path in files_defining(module, name)
        for child in module.view.load(path).children.values()
        if isinstance(child, Class)
    )
    methods = [member for member in members if isinstance(member, Function)]
    # A wrapper often passes a call on to a library's method of its own name.
    fitting = [each for each in methods if each is not call.frame.scope and _accepts(each, call)]
    selector = call.frame.interpreter.selector
    if call.frame.is_tool and selector is not None and len(fitting) > _MAX_CANDIDATES:
        quoted = re.compile(rf"""["']{re.escape(selector.prefix)}["']""")
        fitting = [each for each in fitting if each.owner and quoted.search(each.owner.text)]
    if len(fitting) > _MAX_CANDIDATES:
        return []
    return [method.owner for method in fitting if method.owner]


def _accepts(method: Function, call: Call) -> bool:
    signature = method.node.args
    names = {parameter.arg for parameter in (*signature.args, *signature.kwonlyargs)}
    takes_positions = signature.vararg or len(call.positional) <= len(signature.args)
    takes_keywords = signature.kwarg or call.keywords.keys() <= names
    return bool(takes_positions and takes_keywords)
