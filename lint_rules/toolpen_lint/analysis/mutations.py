"""The variables that outlive a call, and which of them a tool reads or changes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.taint import Step
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Function, Scope, Variable, last_name
from toolpen_lint.tools.definition import ToolDefinition

_MUTATING_METHODS = frozenset(
    """
    add add_documents add_edge add_node add_texts append appendleft clear discard extend insert
    login pop popitem popleft put put_nowait remove reverse set setdefault sort update upsert write
    """.split()  # noqa: SIM905
)
_VIEWING_METHODS = ("get", "setdefault", "values", "items")
# Any use of an object that is made this way may change it.
_STATEFUL_OBJECT = re.compile(
    r":memory:|duckdb\.connect\(\)|[\"']sqlite://[\"']|webdriver\.\w+\(|itertools\.count\("
)
_MAX_ALIASES = 6


class State(NamedTuple):
    """A variable of a module, a class, an enclosing function, or an object with several tools."""

    scope: Scope
    name: str


class StateUse(NamedTuple):
    read: dict[State, Step]
    changed: dict[State, Step]


def state_used_by(tool: ToolDefinition) -> StateUse:
    """Return the state that a tool's code reads, and the state that it changes."""
    functions = reach_of(tool, exact=True).functions
    mutators = _MUTATING_METHODS | {f.node.name for f in functions if _changes_self(f)}
    use = StateUse({}, {})
    for function in functions:
        reader = _Reader(function, None if tool.is_class else tool.owner, mutators)
        if reader not in function.memo:
            function.memo[reader] = reader.collect()
        read, changed = function.memo[reader]
        use = StateUse(read | use.read, changed | use.changed)
    return use


def _changes_self(method: Function) -> bool:
    """Return whether a method changes its object, itself or through another method."""
    owner = method.owner
    if owner is None or method.node.name == "__init__":
        return False
    pending = [method]
    for function in pending:
        if _changed_parameters(function) & {0}:
            return True
        for name in re.findall(r"\bself\.(\w+)\(", function.text):
            other = owner.member(name)
            if isinstance(other, Function) and other not in pending:
                pending.append(other)
    return False


@memoized
def _changed_parameters(function: Function) -> set[int]:
    """Return the positions of the parameters whose objects a function changes in place."""
    roots = set()
    for node in _nodes(function):
        target = _changed_object(node, _MUTATING_METHODS)
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        roots.add(getattr(target, "id", None))
    parameters = enumerate(function.node.args.args)
    return {i for i, each in parameters if each.arg in roots}


def _changed_object(node: ast.AST, mutators: frozenset[str]) -> ast.expr | None:
    """Return what a node stores into, deletes from or calls a mutating method on."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return node
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        if is_in_place or node.func.attr in mutators:
            return node.func.value
    return None


@memoized
def _nodes(function: Function) -> list[ast.AST]:
    """Return a function's nodes, less the assignments that only fill a cache on first use."""
    nodes: list[ast.AST] = list(function.node.body)
    for node in nodes:
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.If):
            children = [child for child in children if not _fills_cache(node, child, function)]
        nodes += children
    return nodes


def _fills_cache(branch: ast.If, statement: ast.AST, function: Function) -> bool:
    """Return whether this is `if x is None: x = make()`, where no argument has a say in `x`."""
    if not isinstance(statement, ast.Assign):
        return False
    target = ast.unparse(statement.targets[0])
    if ast.unparse(branch.test) not in (f"{target} is None", f"not {target}"):
        return False
    parameters = {parameter.arg for parameter in function.node.args.args} - {"self", "cls"}
    return parameters.isdisjoint(getattr(node, "id", "") for node in ast.walk(statement))


class _Reader(NamedTuple):
    """Reads one function. `shared_owner` is the class of an object whose methods are tools."""

    function: Function
    shared_owner: Class | None
    mutators: frozenset[str]

    def collect(self) -> StateUse:
        module, use = self.function.module, StateUse({}, {})
        for node in _nodes(self.function):
            for target in self._changed(node):
                for state in self._states(target):
                    use.changed.setdefault(state, Step(module, node))
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                named = self._named(node)
                if named is not None:
                    use.read.setdefault(named, Step(module, node))
                    if _is_stateful_object(named):
                        use.changed.setdefault(named, Step(module, node))
            elif isinstance(node, ast.AugAssign):
                for state in self._states(node.target):
                    use.read.setdefault(state, Step(module, node))

        return use

    def _changed(self, node: ast.AST) -> Iterator[ast.expr]:
        is_stored = isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        if is_stored and isinstance(node, ast.Name) and self._is_declared_outer(node.id):
            yield node
        target = _changed_object(node, self.mutators)
        if target is not None:
            yield target
        callee = self.function.resolve(node.func) if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Call) and isinstance(callee, Function) and not callee.owner:
            changed = _changed_parameters(callee)
            yield from (argument for index, argument in enumerate(node.args) if index in changed)

    def _is_declared_outer(self, name: str) -> bool:
        return any(
            isinstance(node, ast.Global | ast.Nonlocal) and name in node.names
            for node in _nodes(self.function)
        )

    def _named(self, node: ast.expr) -> State | None:
        """Return the state that a name or a dotted name stands for."""
        owner = self.function.owner
        if isinstance(node, ast.Attribute) and owner and last_name(node.value) in ("self", "cls"):
            if self.shared_owner and owner in self.shared_owner.lineage:
                is_method = isinstance(owner.member(node.attr), Function)
                return None if is_method else State(self.shared_owner, node.attr)
            symbol = owner.member(node.attr)
            is_rebound = re.search(rf"self\.{node.attr}\b[^=\n\[.(]*=(?!=)", owner.text)
            # A field of a dataclass or a model is each object's own.
            if is_rebound or (isinstance(symbol, Variable) and symbol.annotation):
                return None
        else:
            symbol = self.function.resolve(node)
        if isinstance(symbol, Variable):
            return None if symbol.scope is self.function else State(symbol.scope, symbol.name)
        if symbol is None and isinstance(node, ast.Name):
            is_global = re.search(rf"global [\w, ]*\b{node.id}\b", self.function.module.text)
            return State(self.function.module, node.id) if is_global else None
        return None

    def _states(self, node: ast.expr, depth: int = 0) -> Iterator[State]:
        """Yield the state that an expression is, or is a part of."""
        state = self._named(node)
        if state is not None:
            yield state
        elif depth > _MAX_ALIASES:
            return
        elif isinstance(node, ast.Attribute | ast.Subscript | ast.Await):
            yield from self._states(node.value, depth)
        elif isinstance(node, ast.Name):
            for binding in self.function.bindings.get(node.id, ()):
                value = binding.value or getattr(binding.node, "iter", None)
                if value is not None:
                    yield from self._states(value, depth + 1)
        elif isinstance(node, ast.Call):
            yield from self._returned(node, depth + 1)

    def _returned(self, call: ast.Call, depth: int) -> Iterator[State]:
        callee = self.function.resolve(call.func)
        if isinstance(callee, Function):
            reader = self._replace(function=callee)
            for node in _nodes(callee):
                if isinstance(node, ast.Return) and node.value:
                    yield from reader._states(node.value, depth)
        elif isinstance(call.func, ast.Attribute) and call.func.attr in _VIEWING_METHODS:
            yield from self._states(call.func.value, depth)


def _is_stateful_object(state: State) -> bool:
    values = (binding.value for binding in state.scope.bindings.get(state.name, ()))
    calls = (value for value in values if isinstance(value, ast.Call))
    return any(_STATEFUL_OBJECT.search(ast.unparse(call)) for call in calls)
