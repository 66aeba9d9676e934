"""Guessing the class of an unknown or abstract object from the name of the method called on it."""

from __future__ import annotations

import ast
import io
import pathlib
import re

from toolpen_lint.flow.state.frame import Call
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, Module, last_name

_MAX_CANDIDATES = 3
_MAX_FILES = 12
_METHOD = r"\(\s*self\b"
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


@memoized
def methods_named(module: Module, name: str) -> list[Function]:
    """Return the project's methods of a name, if few files have one and no library is known to."""
    if name in _COMMON_METHODS or name.startswith("__"):
        return []
    return _definitions(module, name)


def _definitions(module: Module, name: str) -> list[Function]:
    view = module.view
    paths = [path for path in view.find(_METHOD, declaring=[name]) if not view.is_test(path)]
    modules = map(view.load, paths if len(paths) <= _MAX_FILES else ())
    classes = (child for each in modules for child in each.children.values())
    members = (each.own(name) for each in classes if isinstance(each, Class))
    return [member for member in members if isinstance(member, Function)]


@memoized
def is_abstract(cls: Class, name: str) -> bool:
    """Return whether a class leaves a method to its subclasses, or only describes it."""
    method = cls.member(name)
    if not isinstance(method, Function) or method.owner is None:
        return False
    if method.is_decorated("abstractmethod") or _is_protocol(method.owner):
        return True
    *others, last = method.node.body
    only_raises = isinstance(last, ast.Raise) and all(type(each) is ast.Expr for each in others)
    return only_raises and last_name(getattr(last, "exc", last)) == "NotImplementedError"


@memoized
def implementations(cls: Class, name: str) -> list[Class]:
    """Return the few classes that implement an abstract method of another."""
    wanted = _parameters(cls.member(name))
    related = [
        method.owner
        for method in _definitions(cls.module, name)
        if method.owner is not None
        if cls in method.owner.lineage or (_is_protocol(cls) and _parameters(method) == wanted)
    ]
    found = [each for each in related if not is_abstract(each, name)]
    return found if len(found) <= _MAX_CANDIDATES else []


def _parameters(method: object) -> list[str]:
    return [each.arg for each in method.node.args.args] if isinstance(method, Function) else []


def _is_protocol(cls: Class) -> bool:
    return any(last_name(base) == "Protocol" for base in cls.node.bases)


def possible_classes(name: str, call: Call) -> list[Class]:
    """Return the few classes of the project that have a method which this call could be of."""
    methods = methods_named(call.frame.module, name)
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
