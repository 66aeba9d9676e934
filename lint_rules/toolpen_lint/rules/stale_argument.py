from __future__ import annotations

from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Fix, Severity
from toolpen_lint.fixes.docstrings import docstring_fix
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

    It was renamed or removed. A model that is shown the entry will send the argument, and the call will fail.
    LangChain refuses such a tool under `parse_docstring=True`, which makes this an error.
    """

    code = "TP204"
    severity = Severity.WARNING
    fix_safety = (
        "Renames the entry if an undescribed parameter has a similar name or the same position, and otherwise removes "
        "it. It is safe. An entry that starts with a capital, such as `Note:`, is taken for prose and left."
    )
    examples = (Bad(_EXAMPLE % "harbour", line=6, fixed=_EXAMPLE % "port"), Good(_EXAMPLE % "port"))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for entry in tool.documentation.stale:
            advice, fix = _remedy(tool, entry.name)
            yield self.finding(
                tool.documentation.entry_place(entry),
                f"`{entry.name}` is described, but `{tool.name}` has no such parameter",
                help=advice,
                fix=fix,
                severity=self.severity_for(tool),
            )


def _remedy(tool: ToolDefinition, name: str) -> tuple[str, Fix | None]:
    if new := tool.documentation.renames.get(name):
        title = f"rename the entry `{name}` to `{new}`"
        return f"did you mean `{new}`?", docstring_fix(
            tool, title, lambda text: text.rename({name: new})
        )
    if name[0].isupper():
        return "if it is not meant as an entry, move it above `Args:`", None
    return "remove the entry", docstring_fix(
        tool, "remove the entry", lambda text: text.remove([name])
    )
