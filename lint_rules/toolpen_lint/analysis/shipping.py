"""What goes wrong when smolagents rebuilds a tool from its source, to run it elsewhere.

This mirrors smolagents 1.26, quirks included. A test holds it to the installed smolagents.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.analysis.destinations import Destinations
from toolpen_lint.project.bindings import FunctionNode, all_parameters
from toolpen_lint.project.scopes import Class, External, Function, Scope, last_name
from toolpen_lint.tools.definition import ToolDefinition

# A remote executor imports these before the tools. The check for the Hub allows their names too.
_PRELOADED = frozenset(
    {
        "collections",
        "datetime",
        "itertools",
        "math",
        "queue",
        "random",
        "re",
        "stat",
        "statistics",
        "time",
    }
    | {"unicodedata"}
)
_BUILTINS = frozenset(vars(builtins))
_LITERALS = (ast.Constant, ast.Dict, ast.List, ast.Set)


class Problem(NamedTuple):
    node: ast.AST
    text: str
    advice: str
    needs_import: tuple[Function, str] | None = None
    """The function that importing this name would mend."""


def problems(tool: ToolDefinition, to: Destinations) -> Iterator[Problem]:
    """Return all that smolagents would refuse in a tool, or that would fail at the far end."""
    definition = tool.definition
    if isinstance(definition, Function):
        yield from _of_method(definition, frozenset(), to, is_whole_tool=True)
        if to.hub:
            yield from _renamed(tool)
        return
    assert isinstance(definition, Class)
    attributes = [node for node in definition.node.body if isinstance(node, ast.Assign)]
    names = frozenset(
        target.id for node in attributes for target in node.targets if isinstance(target, ast.Name)
    )
    for node in attributes:
        if not all(isinstance(inner, _LITERALS) for inner in ast.walk(node.value)):
            name = ast.unparse(node.targets[0])
            text = f"the class attribute `{name}` is more than strings, numbers and dicts"
            yield Problem(node.targets[0], text, "set it in `__init__`")
    for method in definition.children.values():
        if isinstance(method, Function):
            yield from _of_method(method, names, to, is_whole_tool=False)
    yield from _of_class(definition, to)


def _of_class(cls: Class, to: Destinations) -> Iterator[Problem]:
    if isinstance(init := cls.own("__init__"), Function):
        signature = init.node.args
        defaults = [None] * (len(signature.args) - len(signature.defaults)) + signature.defaults
        for parameter, default in list(zip(signature.args, defaults, strict=False))[1:]:
            if not isinstance(default, _LITERALS):
                text = f"`{parameter.arg}` of `__init__` has no literal default"
                yield Problem(
                    parameter, text, "give it one: the tool is made again with no arguments"
                )
    setup = cls.own("setup")
    if to.remote and isinstance(setup, Function) and "self.setup(" not in ast.unparse(cls.node):
        yield Problem(setup.node, "a remote executor never calls `setup`", "call it from `forward`")
    used = {node.attr for node in ast.walk(cls.node) if isinstance(node, ast.Attribute)} | {
        "forward",
        "__init__",
    }
    for base in cls.lineage[1:]:
        if isinstance(base, Class) and not base.qualified.startswith("smolagents."):
            lost = sorted(
                name for name in base.bindings if name in used and name not in cls.bindings
            )
            needs_init = "__init__" in base.bindings and "super().__init__" in ast.unparse(cls.node)
            if lost or needs_init:
                example = lost[0] if lost else "__init__"
                inherited = f"what it inherits from `{base.node.name}`, such as `{example}`"
                text = f"{inherited}, is left behind"
                yield Problem(cls.node, text, "write it in the class itself")
                break


def _renamed(tool: ToolDefinition) -> Iterator[Problem]:
    """The export renames the function by replacing its name all through its source."""
    node = tool.definition.node
    for inner in (inner for statement in node.body for inner in ast.walk(statement)):
        word = inner.name if isinstance(inner, ast.alias) else getattr(inner, "attr", "")
        if tool.name in word:
            text = f"the export turns `{word}` into `{word.replace(tool.name, 'forward')}`"
            yield Problem(inner, text, "give the tool a name that is no part of its own code")
            return


def _of_method(
    function: Function, attributes: frozenset[str], to: Destinations, *, is_whole_tool: bool
) -> Iterator[Problem]:
    node, module = function.node, function.module
    # A function's header is rebuilt from its signature, where a deferred annotation is a string.
    is_deferred = is_whole_tool and "annotations" in module.bindings
    annotations = [
        parameter.annotation for parameter in all_parameters(node.args) if parameter.annotation
    ]
    returned = [node.returns] if node.returns else []
    decorators = [d for d in node.decorator_list if not (is_whole_tool and last_name(d) == "tool")]
    checker = _Checker(attributes, node)
    if isinstance(node, ast.FunctionDef) or is_whole_tool:
        for inner in (*node.body, *decorators, *([] if is_whole_tool else returned)):
            checker.visit(inner)
    seen = set()
    for name in checker.undefined:
        if name.id not in seen:
            seen.add(name.id)
            yield _undefined(function, name, checker, is_in_body=name.lineno >= node.body[0].lineno)
    for name in checker.preloaded:
        outside = function.parent.lookup(name.id)
        is_lost = name.id not in checker.known and (to.hub or outside != External(name.id))
        if is_lost and name.id not in seen:
            seen.add(name.id)
            yield _undefined(function, name, checker, is_in_body=True)
    headers = [] if is_deferred else [*annotations, *returned]
    for name in _names_in(headers, function.parent, is_rewritten=is_whole_tool):
        is_preloaded = name.id == "Any" or (name.id in _PRELOADED and not to.hub)
        is_added = name.id == "Optional" and not to.remote and not _is_within(name, node.returns)
        is_defined = is_preloaded or is_added or name.id in _BUILTINS or name.id in attributes
        if not is_defined and name.id not in seen:
            seen.add(name.id)
            yield Problem(
                name,
                f"`{name.id}` in its signature is not defined there",
                "use built-in types, as in `list[str] | None`",
            )
    yield from _own_imports(checker, function)


def _own_imports(checker: _Checker, function: Function) -> Iterator[Problem]:
    module = function.module
    for statement in checker.imports:
        names = [alias.name for alias in statement.names]
        if isinstance(statement, ast.ImportFrom):
            names = [statement.module or ""]
        if any(module.import_module(name, getattr(statement, "level", 0)) for name in names):
            yield Problem(
                statement,
                "it imports the project's own code, which is not sent along",
                "copy that code into the tool",
            )


def _is_within(node: ast.expr, root: ast.expr | None) -> bool:
    return root is not None and (node.lineno, node.col_offset) >= (root.lineno, root.col_offset)


def _names_in(
    annotations: list[ast.expr], scope: Scope, *, is_rewritten: bool
) -> Iterator[ast.Name]:
    """Yield the names that annotations need.

    A rewritten annotation names a class by its module, and a form of `typing` by itself.
    """
    for node in (node for annotation in annotations for node in ast.walk(annotation)):
        qualified = scope.qualify(node) if is_rewritten else None
        if isinstance(node, ast.Name | ast.Attribute) and qualified and "." in qualified:
            package, name = qualified.partition(".")[0], qualified.rpartition(".")[2]
            yield ast.copy_location(
                ast.Name(name if package in ("typing", "builtins") else package), node
            )
        elif isinstance(node, ast.Name) and qualified is None:
            yield node


def _undefined(
    function: Function, name: ast.Name, checker: _Checker, *, is_in_body: bool
) -> Problem:
    if name.id in checker.packages:
        text = f"`import {checker.packages[name.id]}` is not taken to define `{name.id}`"
        return Problem(name, text, f"add `import {name.id}`", (function, name.id))
    binder = function.parent.binder(name.id) or function.module
    if name.id in function.bindings or name.id not in binder.bindings:
        advice = (
            "its check misses a nested function, `:=`, a generator's variable, "
            "and parameters after a `lambda` or `*`"
        )
        return Problem(name, f"smolagents takes `{name.id}` for undefined", advice)
    is_import = isinstance(binder.own(name.id), External) and any(
        b.alias for b in binder.bindings[name.id]
    )
    if is_import and is_in_body:
        return Problem(
            name,
            f"`{name.id}` is imported outside it",
            "import it inside the tool",
            (function, name.id),
        )
    return Problem(name, f"`{name.id}` is defined outside it", "move that into the tool")


class _Checker(ast.NodeVisitor):
    """smolagents' `MethodChecker`: one pass in source order, which misses some bindings."""

    def __init__(self, attributes: frozenset[str], function: FunctionNode) -> None:
        self.known = {"self", *attributes}
        self.packages: dict[str, str] = {}
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.undefined: list[ast.Name] = []
        self.preloaded: list[ast.Name] = []
        self.visit_arguments(function.args)

    def _bind(self, target: ast.expr | None) -> None:
        elements = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        self.known.update(element.id for element in elements if isinstance(element, ast.Name))

    def visit_arguments(self, node: ast.arguments) -> None:
        self.parameters = {
            parameter.arg for parameter in (*node.args, node.vararg, node.kwarg) if parameter
        }

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        self.imports.append(node)
        self.known.update(alias.asname or alias.name for alias in node.names)
        self.packages.update(
            (a.name.partition(".")[0], a.name) for a in node.names if "." in a.name and not a.asname
        )

    visit_ImportFrom = visit_Import

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        for target in targets:
            self._bind(target)
        if node.value:
            self.visit(node.value)

    visit_AnnAssign = visit_Assign

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.With):
            self.known.update(
                item.optional_vars.id
                for item in node.items
                if isinstance(item.optional_vars, ast.Name)
            )
        elif isinstance(node, ast.ExceptHandler | ast.ClassDef) and node.name:
            self.known.add(node.name)
        elif isinstance(node, ast.For):
            self._bind(node.target)
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
            for generator in node.generators:
                self._bind(generator.target)
        super().generic_visit(node)

    def visit_Name(self, node: ast.Name) -> None:
        name = node.id
        is_defined = name in self.known or name in self.parameters or name in _BUILTINS
        if is_defined or not isinstance(node.ctx, ast.Load):
            return
        if name != "Any":
            (self.preloaded if name in _PRELOADED else self.undefined).append(node)

    def visit_Constant(self, node: ast.Constant) -> None:
        """Do nothing, without the base class's search for methods of long ago."""
