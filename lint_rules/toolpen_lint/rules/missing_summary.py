from __future__ import annotations

import re

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class MissingSummary(Rule):
    """A docstring starts with a section, and never says what the tool does.

    The model is told about the arguments but not what they are for. toolpen and smolagents refuse
    such a tool.
    """

    code = "TP202"
    severity = Severity.ERROR
    examples = (
        Bad(
            '''
            @tool
            def tide(harbour: str) -> str:
                """
                Args:
                    harbour: Name of the harbour.
                """
            ''',
            line=3,
        ),
        Good(
            '''
            @tool
            def tide(harbour: str) -> str:
                """Give the time of high tide.

                Args:
                    harbour: Name of the harbour.
                """
            '''
        ),
    )

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        tool, documentation = self.tool, self.tool.documentation
        source, written = documentation.source, documentation.written
        if not source or not source.text.strip() or tool.option("description"):
            return
        if not written or written.summary:
            return
        # "Returns: the time of high tide" is a summary of sorts, unless the framework cuts it off.
        is_one_liner = re.fullmatch(r"\w+: +\S.*", written.description.partition("\n")[0])
        if is_one_liner and not (documentation.reading and written.parameters):
            return
        is_refused = not written.description or documentation.reading is not None
        self.report(
            source.line_place(0),
            f"the docstring of `{tool.name}` does not say what the tool does",
            help="start it with a sentence that does",
            severity=self.severity_for(tool) if is_refused else Severity.WARNING,
        )
