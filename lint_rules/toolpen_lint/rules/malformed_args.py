from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.fixes.docstrings import relay_fix
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.documentation import MAX_DOCSTRING
from toolpen_sdk.signature.docstrings import Docstring

_EXAMPLE = '''
    from smolagents import tool

    @tool
    def tide(harbour: str) -> str:
        """Give the time of high tide.

        %s:
            harbour: Name of the harbour.
        """
    '''
_ADVICE = (
    "write a blank line, `Args:`, and then one indented `name: description` for each parameter"
)


class MalformedArgs(Rule):
    """The parameters are described in a layout that the tool's framework does not read.

    The descriptions are there for a person, but the model never gets them, or the framework refuses
    the tool, which makes this an error. smolagents reads only `Args:`. LangChain's
    `parse_docstring=True` needs a blank line above it and none inside. Most frameworks drop entries
    written as bullets. A layout that still reaches the model as plain text is not reported.
    """

    code = "TP206"
    severity = Severity.ERROR
    fix_safety = (
        "Lays the entries out as one plain `Args:` block, in the same words. It is safe, and is "
        "offered only if the framework then reads all of them."
    )
    examples = (
        Bad(_EXAMPLE % "Arguments", line=7, fixed=_EXAMPLE % "Args"),
        Good(_EXAMPLE % "Args"),
    )

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        documentation = self.tool.documentation
        source, written = documentation.source, documentation.written
        if source is None or not documentation.is_from_signature:
            return
        if written is None:
            message = f"the docstring is longer than the limit of {MAX_DOCSTRING:,} characters"
            self.report(source.line_place(0), message, help="shorten it", severity=Severity.WARNING)
            return
        if not written.summary and self.severity_for(self.tool) is Severity.ERROR:
            return  # The missing summary is the cause.
        fault = self._fault(written)
        if fault:
            line, message, severity = fault
            fix = relay_fix(self.tool)
            self.report(source.line_place(line), message, help=_ADVICE, fix=fix, severity=severity)

    def _fault(self, written: Docstring) -> tuple[int, str, Severity] | None:
        documentation, title = self.tool.documentation, self.tool.dialect.title
        reading = documentation.reading
        heading = written.sections[0].lines.start if written.sections else 0
        if reading and reading.refusal and (written.sections or not documentation.undocumented):
            return heading, f"{title} refuses this docstring: {reading.refusal}", Severity.ERROR
        unread = [loss for loss in documentation.losses if loss.kind == "unread"]
        if reading and unread:
            names = ", ".join(f"`{loss.name}`" for loss in unread)
            message = f"{title} does not read what is written here of {names}"
            line = unread[0].line if reading.arguments else heading
            return line, message, self.severity_for(self.tool)
        if written.problems and documentation.undocumented:
            return written.problems[0].line, written.problems[0].message, Severity.WARNING
        return None
