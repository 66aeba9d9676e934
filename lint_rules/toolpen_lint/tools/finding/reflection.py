"""The objects, classes and members that code reaches without naming them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from toolpen_lint.project.call_sites import call_sites
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import (
    Class,
    Expression,
    Function,
    Module,
    Scope,
    Variable,
    last_name,
)
from toolpen_lint.tools.declaration import subclass_pattern
from toolpen_lint.tools.finding.decorators import has_mark
from toolpen_lint.tools.instances import initial_values, instance_class

# How a loop picks members: by an attribute that a decorator sets, or by the start of their names.
_MARK = re.compile(r"attr\([\w.]+, '(?!__(?:doc|name|module|call)__)(\w+)'|attr\(\w+, ([A-Z_]+)\b")
_PREFIXES = re.compile(r"\.startswith\(([^)]*)")


def subclasses(base: ast.expr, scope: Scope) -> list[Class]:
    """Return the classes of `base.__subclasses__()`."""
    kind = scope.resolve(base)
    if not isinstance(kind, Class):
        return []
    view = scope.module.view
    paths = view.find(subclass_pattern(kind))
    modules = [view.load(path) for path in paths if not view.is_test(path)]
    defined = [each for module in modules for each in module.definitions()]
    return [each for each in defined if isinstance(each, Class) and kind in each.lineage[1:]]


def listed_members(call: ast.Call, scope: Scope) -> list[ast.expr]:
    """Return the items of `getmembers(x)` or `dir(x)` for the functions that its loop picks."""
    enclosing = [node for node, _ in scope.module.nodes_on([call.lineno])]
    statements = [node for node in enclosing if isinstance(node, ast.stmt)]
    loop, owner = ast.unparse(statements[-1]), call.args[0]
    if "isclass" in loop:
        return []
    functions = _functions_of(instance_class(owner, scope) or scope.resolve(owner))
    if "iscoroutinefunction" in loop:
        functions = {
            name: each
            for name, each in functions.items()
            if isinstance(each.node, ast.AsyncFunctionDef)
        }
    mark = _MARK.search(loop)
    prefixes = tuple(re.findall(r"'(_?[a-z]+_)'", "".join(_PREFIXES.findall(loop))))
    if mark:
        names = [name for name, each in functions.items() if has_mark(each, mark[1] or mark[2])]
    elif prefixes:
        names = [name for name in functions if name.startswith(prefixes)]
    else:
        names = [name for name in functions if not name.startswith("_")]
    if last_name(call) == "dir":
        return [ast.Constant(name) for name in names]
    return [ast.Tuple([ast.Constant(name), ast.Attribute(owner, name)]) for name in names]


def _functions_of(holder: object) -> dict[str, Function]:
    if not isinstance(holder, Class | Module):
        return {}
    return {
        function.node.name: function
        for scope in (reversed(holder.project_lineage) if isinstance(holder, Class) else [holder])
        for function in scope.functions()
        if not function.is_decorated("property", "cached_property")
    }


def tool_objects(field: str, module: Module) -> Iterator[Expression]:
    """Yield each call that makes an object with this field, if its class is named like a tool."""
    if module.is_test:
        return
    for path in module.view.shared(_tool_files_by_field, lasting=True).get(field, ()):
        for kind in module.view.load(path).children.values():
            if not isinstance(kind, Class) or "Tool" not in kind.node.name:
                continue
            if isinstance(kind.member(field), Variable) or initial_values(kind, field):
                yield from (site.call for site in call_sites(kind))


def _tool_files_by_field(view: View) -> dict[str, list[str]]:
    """Return, for each name that may be a field, the files that have it and a tool's class."""
    found: dict[str, list[str]] = {}
    for path in view.find(r"class \w*Tool"):
        if not view.is_test(path):
            for name in set(re.findall(r"\b(\w++) ?[:=]", view.read_code(path))):
                found.setdefault(name, []).append(path)
    return found
