"""Choosing the top-level statements that a pack's tools need."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache

from toolpen_sdk.access.secret_names import is_secret_name
from toolpen_sdk.app_code import kinds
from toolpen_sdk.app_code.graph import Module, Project, Statement
from toolpen_sdk.app_code.names import Definition, Function, Import, dotted, same_scope
from toolpen_sdk.packs.pack_config import PackConfig

APP = "belongs to the app"
LEFT_OUT = "is a tool that is left out"
UNUSED = "no tool uses it"


class Selection:
    """Starts from the tools, and keeps all that they use and all that prepares for them."""

    def __init__(self, config: PackConfig) -> None:
        self._config = config
        self.project = Project(config.root)
        self.loaded: set[Module] = set()
        self.kept: set[Statement] = set()
        self._is_app: dict[Statement, bool] = {}
        self._builds_app = cache(_builds_app)
        self._left_out_names = {key.rpartition(":")[2] for key in config.left_out}
        self._named = self._named_in_settings()
        modules = [self.project.load(path) for path in config.python_files()]
        self.cut = {module: self._cut_inner_tools(module) for module in modules}
        self._load(modules)
        self._keep(one for module in modules for one in module.statements if self._is_root(one))
        for test in self._test_statements():
            self._keep(one for one in test.uses if config.has_file(one.module.path))
        # What prepares for one tool may load a module that has preparations of its own.
        while more := [one for one in self._waiting() if self._prepares(one)]:
            self._keep(more)
        while more := [one for one in self._waiting() if self._is_harmless(one)]:
            self.kept.update(more)

    def reason_omitted(self, statement: Statement) -> str:
        if self._is_left_out(statement):
            return LEFT_OUT
        is_app = not isinstance(statement.node, Import) and self.belongs_to_app(statement)
        return APP if is_app else UNUSED

    def _cut_inner_tools(self, module: Module) -> list[Function]:
        """Take left-out tools out of the classes and functions around them, and return them."""
        cut = []
        for statement in module.statements if self._config.left_out else ():
            nodes = list(ast.walk(statement.node))
            mentioned = {
                dotted(one)[-1] for one in nodes if isinstance(one, ast.Name | ast.Attribute)
            }
            for parent in (one for one in nodes if isinstance(one, Definition)):
                for index, node in enumerate(parent.body):
                    if not isinstance(node, Function) or node.name in mentioned:
                        continue
                    if kinds.is_tool_definition(node) and self._is_named_left_out(node, module):
                        parent.body[index] = ast.Pass()
                        cut.append(node)
        return cut

    def _test_statements(self) -> Iterator[Statement]:
        for entry in self._config.tests or ():
            place = self._config.root / entry
            for path in place.rglob("*.py") if place.is_dir() else [place]:
                yield from self.project.load(path).statements

    def _waiting(self) -> list[Statement]:
        return [one for module in self.loaded for one in module.statements if one not in self.kept]

    def _load(self, modules: Iterable[Module]) -> None:
        for module in set(modules) - self.loaded:
            self.loaded |= {module, *self.project.packages_above(module)}

    def _keep(self, statements: Iterable[Statement]) -> None:
        pending = list(statements)
        while pending:
            statement = pending.pop()
            if statement not in self.kept:
                self.kept.add(statement)
                self._load({statement.module, *statement.loads})
                pending += [used for used in statement.uses if not self._starts_app(used)]

    def _starts_app(self, statement: Statement) -> bool:
        """Return whether it runs the app. It goes even if it rebinds a name that a tool reads."""
        if kinds.is_main_block(statement.node):
            return True
        return kinds.has_run_call(statement.node) and self.belongs_to_app(statement)

    def _named_in_settings(self) -> set[str]:
        config = self._config
        targets = [*config.include, *(one.factory for one in config.tools.values() if one.factory)]
        targets += [config.server.run] if config.server else []
        return {key.rpartition(":")[2].partition(".")[0] for key in (*config.tools, *targets)}

    def _is_left_out(self, statement: Statement) -> bool:
        node = statement.node
        return isinstance(node, Definition) and self._is_named_left_out(node, statement.module)

    def _is_named_left_out(self, node: Definition, module: Module) -> bool:
        names = kinds.tool_names(node) & self._left_out_names
        return any(self._config.reason_left_out(name, module.path) for name in names)

    def _is_root(self, statement: Statement) -> bool:
        """Return whether it defines, makes or registers a tool that the pack offers."""
        node = statement.node
        if isinstance(node, Import) or self._is_left_out(statement):
            return False
        if isinstance(node, Definition):
            is_named = bool(self._named & {node.name, *kinds.tool_names(node)})
            return is_named or kinds.is_tool_definition(node)
        if self._starts_app(statement):
            return False
        if any(map(kinds.is_tool_definition, same_scope(node))):
            return True
        definitions = [one for one in statement.uses if isinstance(one.node, Definition)]
        if definitions and all(map(self._is_left_out, definitions)):
            return False
        return any(self._makes_tool(call, statement) for call in _outer_calls(node))

    def _makes_tool(self, call: ast.Call, statement: Statement) -> bool:
        module = statement.module
        callees = _definitions(module, call.func)
        if callees:
            is_tool_class = any(
                isinstance(node, ast.ClassDef) and kinds.is_tool_definition(node)
                for node in callees
            )
            is_plain_call = isinstance(call.func, ast.Name) or callees[0].name == dotted(call)[-1]
            return is_plain_call and (is_tool_class or any(map(kinds.registers_tools, callees)))
        if kinds.makes_tool(call.func):
            has_lambda = any(isinstance(node, ast.Lambda) for node in ast.walk(call))
            return has_lambda or any(not one.libraries for one in statement.uses if one.binds)
        # An agent or a toolset makes tools of the plain functions that it is given.
        listed = [one.value for one in call.keywords if one.arg == "tools"]
        names = [node for value in listed for node in ast.walk(value) if isinstance(node, ast.Name)]
        return any(
            isinstance(node, Function) and not node.decorator_list and node.name in self._named
            for name in names
            for node in _definitions(module, name)
        )

    def belongs_to_app(self, statement: Statement) -> bool:
        """Return whether it builds an agent, model, UI or server, or uses something that does."""
        if statement not in self._is_app:
            seen, pending = {statement}, [statement]
            self._is_app[statement] = False
            while pending and not self._is_app[statement]:
                current = pending.pop()
                self._is_app[statement] = self._is_app.get(current) or self._builds_app(current)
                is_tool = current is not statement and kinds.is_tool_definition(current.node)
                new = set() if is_tool else current.uses - seen
                seen |= new
                pending += new
        return self._is_app[statement]

    def _prepares(self, statement: Statement) -> bool:
        """Return whether it has an effect that a tool may rely on, such as `load_dotenv()`."""
        node = statement.node
        if statement.alias:
            return self._is_imported_for_effect(statement)
        if not self._has_effect(statement) or self._is_left_out(statement):
            return False
        if self._starts_app(statement) or self._builds_app(statement):
            return False
        is_decorated = isinstance(node, Definition)
        for used in statement.uses:
            is_tool = kinds.is_tool_definition(used.node) or self._is_root(used)
            if is_tool and not is_decorated and _calls(statement, used):
                return False  # A trial call of a tool.
            is_unwanted = self._is_left_out(used) or self.belongs_to_app(used)
            if is_unwanted and (used not in self.kept or is_decorated):
                return False
        return True

    def _has_effect(self, statement: Statement) -> bool:
        node, module = statement.node, statement.module
        if isinstance(node, Definition):  # The project's own decorator may register it somewhere.
            decorators = (module.look_up(dotted(one)[:1]) for one in node.decorator_list)
            return any(not one.libraries for found in decorators for one in found)
        if not kinds.only_declares(node):
            return True
        # As in `is_ready = create_tables()`.
        is_unread = statement not in module.read
        functions = [one for call in _outer_calls(node) for one in _definitions(module, call.func)]
        is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
        return is_assignment and is_unread and any(isinstance(one, Function) for one in functions)

    def _is_imported_for_effect(self, statement: Statement) -> bool:
        assert statement.alias
        if statement.libraries & {"__future__", *kinds.SIDE_EFFECT_PACKAGES}:
            return True
        if statement in statement.module.read or statement.libraries & kinds.APP_PACKAGES:
            return False
        if statement.loads:  # Its decorators may put tools on a server that is made here.
            is_module = not statement.uses
            is_packed = all(self._config.has_file(one.path) for one in statement.loads if one.text)
            return is_module and is_packed
        line = statement.module.text.split("\n")[statement.alias.lineno - 1]
        is_submodule = "." in statement.alias.name and not statement.alias.asname
        return "noqa" in line or is_submodule

    def _is_harmless(self, statement: Statement) -> bool:
        """Return whether it can stay at no cost, although no tool needs it."""
        node = statement.node
        if statement.alias:
            return bool(statement.libraries) and statement.libraries <= sys.stdlib_module_names
        if self._is_left_out(statement) or self.belongs_to_app(statement):
            return False
        if not statement.uses <= self.kept or statement.loads - self.loaded:
            return False
        if isinstance(node, ast.ClassDef):  # Its base may keep a registry of subclasses.
            return bool(node.bases)
        if statement.binds == {"__all__"}:
            names = [one.value for one in ast.walk(node) if isinstance(one, ast.Constant)]
            return all(set(statement.module.look_up((str(name),))) <= self.kept for name in names)
        if isinstance(node, ast.If):  # A check of something that a tool reads.
            return not statement.binds and any(not one.alias for one in statement.uses)
        if any(name.startswith("__") for name in statement.binds):
            return True
        return kinds.is_constant(node) and not any(map(is_secret_name, statement.binds))


def _builds_app(statement: Statement) -> bool:
    if kinds.is_main_block(statement.node) or statement.libraries & kinds.APP_PACKAGES:
        return True
    calls = [node for node in ast.walk(statement.node) if isinstance(node, ast.Call)]
    return any(
        kinds.builds_app(call) and not _definitions(statement.module, call.func) for call in calls
    )


def _definitions(module: Module, name: ast.expr) -> list[Definition]:
    return [one.node for one in module.look_up(dotted(name)) if isinstance(one.node, Definition)]


def _calls(statement: Statement, callee: Statement) -> bool:
    calls = [node for node in same_scope(statement.node) if isinstance(node, ast.Call)]
    return any(callee in statement.module.look_up(dotted(call)) for call in calls)


def _outer_calls(statement: ast.stmt) -> Iterator[ast.Call]:
    """Yield the calls whose results a statement stores or drops, alone or in a collection."""
    values = [
        node.value
        for node in same_scope(statement)
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr)
    ]
    while values:
        value = values.pop()
        if isinstance(value, ast.Call):
            yield value
        elif isinstance(value, ast.List | ast.Tuple):
            values += value.elts
        elif isinstance(value, ast.Dict):
            values += value.values
