"""Taking all the rules over a tool's headers, in one pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import libcst as cst

from toolpen_lint.engine.plugins import PluginError, cause, is_built_in
from toolpen_lint.files.findings import Finding
from toolpen_lint.project.scopes import Module
from toolpen_lint.rules.rule import Rule, hooks_of
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.headers import Extent, Header, headers_of

# Unless a rule has another hook, these nodes are called for directly, which saves a walk.
_OUTER_HOOKS = {
    "visit_tool",
    "visit_FunctionDef",
    "visit_ClassDef",
    "visit_Param",
    "visit_AnnAssign",
}
_hooks_of = cache(hooks_of)


class HeaderVisitor(cst.CSTVisitor):
    """Calls the `visit_` and `leave_` methods of several rules."""

    def __init__(self, rules: list[Rule], *, with_body: bool) -> None:
        self._rules = [r for r in rules if _hooks_of(type(r)) and r.needs_body == with_body]
        self._with_body = with_body
        self._hooks: dict[str, list[tuple[Rule, Callable[[cst.CSTNode], object]]]] = {}
        for rule in self._rules:
            for name in _hooks_of(type(rule)):
                self._hooks.setdefault(name, []).append((rule, getattr(rule, name)))
        self._needs_walk = with_body or not self._hooks.keys() <= _OUTER_HOOKS
        self._extent = Extent.BODY if with_body else Extent.ATTRIBUTES
        # The built-in rules read a tool's attributes as constants, which is much faster.
        if not with_body and all(is_built_in(type(rule)) for rule in self._rules):
            self._extent = Extent.OPENING

    def findings(self, tool: ToolDefinition) -> list[Finding]:
        if not self._rules:
            return []
        for header in headers_of(tool, self._extent):
            is_method = header.definition.parent is tool.definition
            if not (self._with_body and is_method):  # The class's own body holds it.
                self._visit(tool, header)
        found = [finding for rule in self._rules for finding in rule.reported]
        for rule in self._rules:
            rule.reported.clear()
        return found

    def _visit(self, tool: ToolDefinition, header: Header) -> None:
        with ExitStack() as metadata:
            for rule in self._rules:
                rule.tool, rule.header = tool, header
                if rule.METADATA_DEPENDENCIES:
                    with blamed_on(type(rule), rule.module):
                        metadata.enter_context(rule.resolve(header.wrapper))
            if header.definition is tool.definition:
                self._call("visit_tool", header.root)
            # A dispatcher's own signature and docstring are nothing that a model sees.
            if tool.dispatch and not self._with_body:
                return
            if self._needs_walk:
                header.root.visit(self)
            else:
                for node in header.originals:
                    self.on_visit(node)

    def _call(self, hook: str, node: cst.CSTNode) -> None:
        for rule, method in self._hooks.get(hook, ()):
            try:
                method(node)
            except (Exception, SystemExit):
                with blamed_on(type(rule), rule.module):
                    raise

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._call(f"visit_{type(node).__name__}", node)
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        self._call(f"leave_{type(original_node).__name__}", original_node)

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        self._call(f"visit_{type(node).__name__}_{attribute}", node)

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        self._call(f"leave_{type(original_node).__name__}_{attribute}", original_node)


@contextmanager
def blamed_on(kind: type[Rule], module: Module) -> Iterator[None]:
    """Turn an exception in a plug-in's rule into an error that names the rule."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_built_in(kind):
            raise
        raise PluginError(
            f"the rule `{kind.name}` of the plug-in `{kind.__module__}` failed on {module.path}: "
            f"{cause(error)}. To go on without it, pass --ignore {kind.name}."
        ) from None
