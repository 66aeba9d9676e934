from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Fix, Severity
from toolpen_lint.fixes.docstrings import docstring_fix, rename_fix
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_EXAMPLE = '''
    @tool
    def tide(port: str) -> str:
        """Give the time of high tide.

        Args:
            %s: Name of the harbour.
        """
    '''


class StaleArgument(Rule):
    """The docstring describes a parameter that the tool does not take.

    It was renamed or removed. A model that is shown the entry will send the argument, and the call
    will fail. LangChain refuses such a tool under `parse_docstring=True`, which makes this an
    error.
    """

    code = "TP204"
    severity = Severity.WARNING
    fix_safety = (
        "Renames the entry if an undescribed parameter has a similar name or the same position. "
        "That is unsafe, as the words may not fit it, unless the names differ only in case or "
        "underscores. Otherwise it removes the entry, which is safe if every parameter is "
        "described. An entry that starts with a capital, such as `Note:`, is taken for prose."
    )
    examples = (Bad(_EXAMPLE % "harbour", line=6, fixed=_EXAMPLE % "port"), Good(_EXAMPLE % "port"))

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        for entry in self.tool.documentation.stale:
            advice, fix = _remedy(self.tool, entry.name)
            self.report(
                self.tool.documentation.entry_place(entry),
                f"`{entry.name}` is described, but `{self.tool.name}` has no such parameter",
                help=advice,
                fix=fix,
                severity=self.severity_for(self.tool),
            )


def _remedy(tool: ToolDefinition, name: str) -> tuple[str, Fix | None]:
    new = tool.documentation.renames.get(name)
    if new:
        return f"did you mean `{new}`?", rename_fix(tool, name, new)
    if name[0].isupper():
        return "if it is not meant as an entry, move it above `Args:`", None
    # While a parameter has no description, these may be the words that it needs.
    is_safe = not tool.documentation.undocumented
    fix = docstring_fix(tool, "remove the entry", lambda text: text.remove([name]), safe=is_safe)
    return "remove the entry", fix
