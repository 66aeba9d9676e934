from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.fixes.docstrings import relay_fix
from toolpen_lint.rules.rule import Bad, Good, Rule

_EXAMPLE = '''
    from smolagents import tool

    @tool
    def book_room(day: str) -> str:
        """Book a meeting room.

        Args:
            day: Day of the booking.%sFormat: YYYY-MM-DD.
        """
    '''
_WORDING = {
    "cut": (
        "{framework} cuts the description of `{name}` here",
        "join this to the line above, or reword it",
    ),
    "dropped": (
        "{framework} does not show this text to the model",
        "say it in a plain paragraph, above every section",
    ),
    "glued": (
        "{framework} takes this text for part of the description of `{name}`",
        "move it above `Args:`",
    ),
}


class TruncatedDescription(Rule):
    """The framework silently cuts part of what the docstring says.

    smolagents ends a description at any line that starts like `word:`, and at "Returns:" anywhere.
    smolagents, FastMCP, OpenAI Agents and LangChain's `parse_docstring=True` drop notes that follow
    the entries, and FastMCP and OpenAI Agents a `Note:` section anywhere. Several drop a
    continuation line that is not indented. What is lost is often the very format or warning that
    the model needed.
    """

    code = "TP207"
    severity = Severity.WARNING
    fix_safety = (
        "Joins or indents the lines, and moves the entries below a note if need be. No word "
        "changes. It is safe, and is offered only if nothing is then lost."
    )
    examples = (
        Bad(_EXAMPLE % "\n                ", line=9, fixed=_EXAMPLE % " "),
        Good(_EXAMPLE % " "),
    )

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        source = self.tool.documentation.source
        found = [loss for loss in self.tool.documentation.losses if loss.kind in _WORDING]
        if source is None or not found:
            return
        fix = relay_fix(self.tool)
        for loss in found:
            message, advice = _WORDING[loss.kind]
            message = message.format(framework=self.tool.dialect.title, name=loss.name)
            self.report(source.line_place(loss.line), message, help=advice, fix=fix)
