"""Which module-level names a top-level statement binds, and which it reads."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

Dotted = tuple[str, ...]
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def dotted(node: ast.AST) -> Dotted:
    """Return `a.b.c` as its parts, looking through calls and subscripts on the way."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(value, attribute):
            return (*dotted(value), attribute)
        case ast.Call(inner) | ast.Subscript(inner) | ast.Await(inner):
            return dotted(inner)
    return ("",)


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def same_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and all in it that runs with it, so not the insides of a definition."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        if not isinstance(current, Definition | ast.Lambda):
            pending += ast.iter_child_nodes(current)


def bound_names(statement: ast.AST) -> set[str]:
    nodes = list(same_scope(statement))
    loops = [node for node in nodes if isinstance(node, ast.comprehension)]
    loop_variables = {id(name) for loop in loops for name in ast.walk(loop.target)}
    names = set()
    for node in nodes:
        if isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(alias_name(node))
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.update([] if id(node) in loop_variables else [node.id])
    return names


def read_names(statement: ast.stmt) -> set[Dotted]:
    """Return the module-level names that a statement or its functions read, with attributes."""
    found: set[Dotted] = set()
    pending: list[tuple[ast.AST, frozenset[str]]] = [(statement, frozenset())]
    while pending:
        node, local = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute) and _is_plain(node):
            is_new_name = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            if not is_new_name and dotted(node)[0] not in local:
                found.add(dotted(node))
            continue
        if isinstance(node, ast.AugAssign) and dotted(node.target)[0] not in local:
            found.add(dotted(node.target))
        found.update(_quoted_annotations(node))
        body = _body(node)
        inner = local | _local_names(node) if body else local
        own = set(map(id, body))
        pending += [(one, inner if id(one) in own else local) for one in ast.iter_child_nodes(node)]
    return found


def _is_plain(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


def _body(node: ast.AST) -> list[ast.AST]:
    """Return the children that run in a scope of the node's own."""
    if isinstance(node, Function):
        return list(node.body)
    if isinstance(node, ast.Lambda):
        return [node.body]
    return list(ast.iter_child_nodes(node)) if isinstance(node, _COMPREHENSIONS) else []


def _local_names(node: ast.AST) -> set[str]:
    if isinstance(node, _COMPREHENSIONS):
        targets = set().union(*(bound_names(loop.target) for loop in node.generators))
        return targets - {dotted(node.generators[0].iter)[0]}
    assert isinstance(node, Function | ast.Lambda)
    arguments = node.args
    parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    names = {one.arg for one in (*parameters, arguments.vararg, arguments.kwarg) if one}
    inside = [inner for statement in _body(node) for inner in same_scope(statement)]
    shared = {name for inner in inside if isinstance(inner, ast.Global) for name in inner.names}
    return names.union(*map(bound_names, _body(node))) - shared


def _quoted_annotations(node: ast.AST) -> Iterator[Dotted]:
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    for part in ast.walk(annotation) if annotation else ():
        text = part.value if isinstance(part, ast.Constant) else None
        # Two words in a row are a description, as in `Annotated[str, "The agent to ask"]`.
        if isinstance(text, str) and not re.search(r"\w +\w", text):
            yield from (tuple(name.split(".")) for name in re.findall(r"[\w.]+", text))
