from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Fix, Severity
from toolpen_lint.fixes.docstring_text import PLACEHOLDER
from toolpen_lint.fixes.docstrings import docstring_fix
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import Parameter

_EXAMPLE = '''
    @tool
    def tide(harbour: str, day: str) -> str:
        """Give the time of high tide.

        Args:
            harbour: Name of the harbour.%s
        """
    '''


class UndocumentedArgument(Rule):
    """Nothing describes a parameter to the model.

    The model has to guess its meaning, unit and format from its name. toolpen and smolagents refuse such a tool;
    elsewhere it is a warning. Whatever the framework reads counts: an entry in the docstring, a `Field`, a string in
    `Annotated`, or, unless the framework demands an entry, a description that speaks of the parameter by its name.
    """

    code = "TP203"
    severity = Severity.ERROR
    fix_safety = (
        "Adds an entry in the docstring's own style. It is safe. The entry is a placeholder, which `placeholder-text` "
        "reports until you write it."
    )
    examples = (
        Bad(_EXAMPLE % "", line=2, fixed=_EXAMPLE % f"\n            day: {PLACEHOLDER}"),
        Good(_EXAMPLE % "\n            day: The day, as YYYY-MM-DD."),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        documentation = tool.documentation
        for item in documentation.inputs or ():
            if isinstance(item.declared, dict) and "description" not in item.declared:
                message = f"the input `{item.name}` is not described"
                yield self.finding(
                    item.module.place(item.key), message, help='give it a "description"'
                )
        if (
            documentation.is_from_signature
            and not documentation.source
            and not tool.option("description")
        ):
            return  # That the docstring is missing says it all.
        needs_block = (
            documentation.reading and documentation.reading.refusal and not documentation.entries
        )
        for parameter in documentation.undocumented:
            is_field = not isinstance(parameter.node, ast.arg) or (
                tool.is_class and tool.framework != "toolpen"
            )
            yield self.finding(
                parameter.place,
                f"`{parameter.name}` is not described",
                help="give it a `Field(description=...)`"
                if is_field
                else f"add `{parameter.name}: ...` under `Args:`",
                fix=None if is_field else _fix(tool, parameter),
                severity=Severity.ERROR if needs_block else self.severity_for(tool),
            )


def _fix(tool: ToolDefinition, parameter: Parameter) -> Fix | None:
    documentation, name = tool.documentation, parameter.name
    if renames := {old: new for old, new in documentation.renames.items() if new == name}:
        return docstring_fix(
            tool,
            f"rename the entry `{min(renames)}` to `{name}`",
            lambda text: text.rename(renames),
        )
    # A line that could not be read as an entry may well be this one.
    if (
        documentation.written is None
        or documentation.written.problems
        or not documentation.written.summary
    ):
        return None
    order = [each.name for each in tool.parameters]
    return docstring_fix(tool, "add a placeholder entry", lambda text: text.add(name, order))
