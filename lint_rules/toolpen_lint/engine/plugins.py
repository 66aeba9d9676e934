"""Loading other people's rules: from entry points, or as named on the command line.

No setting of the checked project can name a plug-in, so linting a stranger's code runs none of it.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import libcst as cst

from toolpen_lint.engine.catalog import Catalog
from toolpen_lint.files.findings import Severity
from toolpen_lint.rules import all_rules
from toolpen_lint.rules.rule import Rule, hooks_of, rules_in
from toolpen_sdk.errors import ToolpenError, suggestion

ENTRY_POINT_GROUP = "toolpen.rules"
_CODE = re.compile(r"[A-Z]+[0-9]+")
_OURS = ("toolpen", "toolpen_lint", "toolpen_sdk", "libcst")


class PluginError(ToolpenError):
    """A plug-in cannot be loaded, or one of its rules failed."""


class Plugins(NamedTuple):
    catalog: Catalog
    """The built-in rules, and theirs."""
    files: list[str]
    """Their source files, which the cache must watch."""


def load_plugins(named: Iterable[str] = (), cwd: str = ".") -> Plugins:
    """Load the installed plug-ins, and those `named`: each a module's name or a file's path."""
    loaders: dict[str, Callable[[], object]] = {
        entry.value: entry.load for entry in _entry_points(cwd)
    }
    loaders |= {name: partial(_import, name, cwd) for name in named}
    rules = dict(all_rules())
    packages: set[str] = set()
    for name, load in loaders.items():
        before = set(sys.modules)
        try:
            loaded = load()
        except (Exception, SystemExit) as error:
            raise PluginError(f"the plug-in `{name}` cannot be loaded: {cause(error)}") from None
        for rule in _rules_of(loaded, name):
            _check(rule, name, rules)
            rules[rule.name] = rule
            packages.add(rule.__module__)
        packages |= sys.modules.keys() - before
    return Plugins(Catalog(rules), _source_files(packages))


def with_rule(rule: type[Rule]) -> Plugins:
    """Return the built-in rules and one more, which is checked as a plug-in's would be."""
    if not is_built_in(rule):
        _check(rule, rule.__module__, all_rules())
    return Plugins(Catalog({**all_rules(), rule.name: rule}), [])


def is_built_in(rule: type[Rule]) -> bool:
    return all_rules().get(rule.name) is rule


def cause(error: BaseException) -> str:
    """Describe an exception in one line, with the last place in a plug-in's own code."""
    text = f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _OURS and package not in sys.stdlib_module_names:
            return f"{text} ({frame.f_code.co_filename}, line {line})"
    return text


def _entry_points(cwd: str) -> list[importlib.metadata.EntryPoint]:
    # `python -m` puts the current folder on the path, and that may be the checked project.
    here = {os.path.realpath(cwd), os.path.realpath(".")}
    path = [folder for folder in sys.path if os.path.realpath(folder) not in here]
    folders = tuple(
        (folder, os.stat(folder).st_mtime_ns) for folder in filter(os.path.exists, path)
    )
    return _installed_entry_points(folders)


@lru_cache(maxsize=1)
def _installed_entry_points(
    folders: tuple[tuple[str, int], ...],
) -> list[importlib.metadata.EntryPoint]:
    """Search the import path, once for as long as none of its folders changes."""
    path = [folder for folder, _ in folders]
    found = [
        entry
        for distribution in importlib.metadata.distributions(path=path)
        if ENTRY_POINT_GROUP in (distribution.read_text("entry_points.txt") or "")
        for entry in distribution.entry_points.select(group=ENTRY_POINT_GROUP)
    ]
    return sorted(found, key=lambda entry: entry.value)


def _import(name: str, cwd: str) -> ModuleType:
    if name.endswith(".py"):
        return _import_file(os.path.join(cwd, name))
    # Last, so that no file here can take the place of an installed module.
    sys.path.append(os.path.abspath(cwd))
    try:
        return import_module(name)
    finally:
        sys.path.remove(os.path.abspath(cwd))


def _import_file(path: str) -> ModuleType:
    name = f"toolpen_plugin_{os.path.basename(path).removesuffix('.py')}"
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _rules_of(loaded: object, plugin: str) -> list[type[Rule]]:
    namespace = vars(loaded) if isinstance(loaded, ModuleType) else {plugin: loaded}
    rules = [rule for rule in rules_in(namespace) if not is_built_in(rule)]
    for value in namespace.values():
        if isinstance(value, type) and issubclass(value, Rule):
            is_base = bool(value.__subclasses__()) or value is Rule
            if not is_base and "code" not in vars(value):
                raise PluginError(f"the rule `{value.name}` of `{plugin}` has no `code`.")
    if not rules:
        advice = "Subclass `toolpen.lint.Rule`, and give the class a `code`."
        raise PluginError(f"the plug-in `{plugin}` has no rules. {advice}")
    return rules


def _check(rule: type[Rule], plugin: str, known: dict[str, type[Rule]]) -> None:
    problem = _problem(rule, known)
    if problem:
        raise PluginError(f"the rule `{rule.name}` of the plug-in `{plugin}` {problem}")


def _problem(rule: type[Rule], known: dict[str, type[Rule]]) -> str | None:
    if not isinstance(rule.code, str) or not _CODE.fullmatch(rule.code):
        return f"has the code {rule.code!r}. Write capital letters and a number, such as ACME1."
    if re.match(r"(?:TP|ALL)\d", rule.code):
        return f"has the code {rule.code}, whose letters are reserved. Choose others."
    if not rule.__doc__:
        return "has no docstring. Say in one what the rule finds."
    if rule.severity not in tuple(Severity):
        return f'has the severity {rule.severity!r}. Write "error", "warning" or "note".'
    for other in known.values():
        is_clash = rule.name == other.name or rule.code == other.code
        if is_clash and _origin(other) != _origin(rule):
            home = "toolpen" if is_built_in(other) else other.__module__
            return f"has the same name or code as `{other.name}` of {home}."
    for hook in hooks_of(rule):
        if not hasattr(Rule, hook):
            hint = suggestion(hook, [*vars(Rule), *dir(cst.CSTVisitor)])
            return f"has a method `{hook}`, but libcst has no such node.{hint}"
    return None


def _origin(rule: type[Rule]) -> tuple[object, str]:
    """Return what tells a rule from others, even when its file is both installed and named."""
    return getattr(sys.modules.get(rule.__module__), "__file__", None), rule.__qualname__


def _source_files(modules: set[str]) -> list[str]:
    packages = {name.partition(".")[0] for name in modules}
    packages -= {*_OURS, *sys.stdlib_module_names}
    files = (
        getattr(module, "__file__", None)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in packages
    )
    return sorted(file for file in files if file and file.endswith(".py"))
