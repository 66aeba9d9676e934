from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule

_EXAMPLE = '''
    @tool
    def tide(harbour: str, day: str) -> str:
        """Give the time of high tide.

        Args:
            harbour:%s
            day: Day to look up.
        """
    '''


class EmptyDescription(Rule):
    """A parameter's description is empty.

    The model learns nothing from it. toolpen refuses the tool. smolagents takes the next entry for
    this one's text, and then refuses the tool for lacking that entry.
    """

    code = "TP205"
    severity = Severity.ERROR
    examples = (Bad(_EXAMPLE % "", line=6), Good(_EXAMPLE % " Name of the harbour."))

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        texts = self.tool.documentation.parameter_texts
        described = {text.about for text in texts if text.text.strip()}
        names = {parameter.name for parameter in self.tool.parameters}
        is_refused = self.tool.documentation.are_entries_required
        for text in texts:
            is_sent = text.line is None or text.about in names
            if text.about not in described and (is_sent or is_refused):
                self.report(
                    text.place,
                    f"the description of `{text.about}` is empty",
                    help="say what it means, and in what form to give it",
                    severity=Severity.ERROR if is_refused else Severity.WARNING,
                )
