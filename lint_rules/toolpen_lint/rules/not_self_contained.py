import ast
from collections.abc import Iterator
from functools import partial

from toolpen_lint.analysis.destinations import destinations_of
from toolpen_lint.analysis.shipping import problems
from toolpen_lint.files.findings import Finding, Fix, Severity
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.fixes.import_moves import drop_if_unused, import_inside
from toolpen_lint.project.scopes import Function
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_AGENT = {
    "agent.py": "from smolagents import CodeAgent\nfrom tools import quote\n\n"
    'CodeAgent(tools=[quote], model=None, executor_type="docker")\n'
}
_FIXED = """
    from smolagents import tool

    @tool
    def quote(text: str) -> str:
        import json

        return json.dumps(text)
    """


class NotSelfContained(Rule):
    """A smolagents tool would be refused, or would break, in a remote executor or on the Hub.

    smolagents ships a tool by rebuilding it from its own source text, so the module's imports,
    constants and helpers, and what a base class adds, are left behind. The tool works locally and
    fails only once it is shipped. The rule judges a tool that the project gives to an agent with a
    remote executor, or saves for the Hub. A toolpen pack ships real modules, and has no such limit.
    """

    code = "TP308"
    severity = Severity.ERROR
    fix_safety = (
        "Imports the name inside the tool, and removes the module's own import "
        "if nothing else uses it. Safe."
    )
    examples = (
        Bad(
            """
            import json
            from smolagents import tool

            @tool
            def quote(text: str) -> str:
                return json.dumps(text)
            """,
            line=6,
            fixed=_FIXED,
            files=_AGENT,
        ),
        Good(_FIXED, files=_AGENT),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if tool.framework != "smolagents" or self.module.is_test:
            return
        to = destinations_of(tool)
        if not to.remote and not to.hub:
            return
        for problem in problems(tool, to):
            fix = _import_fix(*problem.needs_import) if problem.needs_import else None
            message = f"`{tool.name}` cannot be shipped: {problem.text}"
            yield self.finding(problem.node, message, help=problem.advice, fix=fix)


def _import_fix(function: Function, name: str) -> Fix | None:
    module = function.module
    statements = [f"import {name}"]
    if name not in function.bindings:
        bound = (function.parent.binder(name) or module).bindings[name]
        if any(binding.node not in module.node.body or not binding.alias for binding in bound):
            return None  # It is conditional, or has a stand-in, and a copy would lose that.
        copies = [type(b.node)(**{**vars(b.node), "names": [b.alias]}) for b in bound]
        is_dotted = any(b.alias and "." in b.alias.name and not b.alias.asname for b in bound)
        statements = list(dict.fromkeys([*statements * is_dotted, *map(ast.unparse, copies)]))

    edits = [CodeEdit(function, partial(import_inside, statements))]
    if name not in function.bindings and not module.path.endswith(("__init__.py", ".ipynb")):
        edits.append(CodeEdit(module, partial(drop_if_unused, name)))
    return Fix(f"Import `{name}` inside the tool", True, tuple(edits))
