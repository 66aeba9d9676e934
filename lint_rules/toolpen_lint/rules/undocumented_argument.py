from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.fixes.docstrings import rename_fix
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.plain_names import is_self_evident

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

    The model has to guess its meaning, unit and format from its name. Whatever the framework reads
    counts: an entry in the docstring, a `Field`, or a string in `Annotated`. toolpen and smolagents
    refuse such a tool. Elsewhere it is one warning for each file, and a description that speaks of
    the parameter counts too. A docstring with no entries needs none for a flag, a `Literal` or a
    plain name such as `query`, nor a class for its only input.
    """

    code = "TP203"
    severity = Severity.ERROR
    examples = (
        Bad(_EXAMPLE % "", line=2),
        Good(_EXAMPLE % "\n            day: The day, as YYYY-MM-DD."),
    )

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        for item in self.tool.documentation.inputs or ():
            if isinstance(item.declared, dict) and "description" not in item.declared:
                message = f"the input `{item.name}` is not described"
                self.report(item.module.place(item.key), message, help='give it a "description"')

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        tool, documentation = self.tool, self.tool.documentation
        parameter = self.schema_parameter(node)
        if parameter is None or parameter not in documentation.undocumented:
            return
        is_described = documentation.source or tool.option("description")
        if documentation.is_from_signature and not is_described:
            return  # That the docstring is missing says it all.
        reading = documentation.reading
        needs_block = reading and reading.refusal and not documentation.entries
        severity = Severity.ERROR if needs_block else self.severity_for(tool)
        # Beside entries for the other parameters, even an obvious one was left out by mistake.
        is_optional = severity is Severity.WARNING and not documentation.entries
        prose = f"{tool.name} {documentation.prose}"
        # A class's `description` is written to say what its one input is.
        is_only_input = tool.is_class and len(documentation.schema_parameters) == 1
        if is_optional and (is_only_input or is_self_evident(parameter, prose)):
            return
        advice = f"add `{parameter.name}: ...` under `Args:`"
        if isinstance(node, cst.AnnAssign) or (tool.is_class and tool.framework != "toolpen"):
            advice = "give it a `Field(description=...)`"
        stale = [old for old, new in documentation.renames.items() if new == parameter.name]
        self.report(
            node,
            f"`{parameter.name}` is not described",
            help=advice,
            fix=rename_fix(tool, stale[0], parameter.name) if stale else None,
            severity=severity,
            once_per_file=severity is Severity.WARNING,
        )

    visit_AnnAssign = visit_Param
