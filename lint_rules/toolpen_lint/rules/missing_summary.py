from __future__ import annotations

import re
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition


class MissingSummary(Rule):
    """A docstring starts with a section, and never says what the tool does.

    The model is told about the arguments but not what they are for. toolpen and smolagents refuse such a tool.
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

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        documentation = tool.documentation
        source, written = documentation.source, documentation.written
        if (
            not source
            or not written
            or written.summary
            or not source.text.strip()
            or tool.option("description")
        ):
            return
        # "Returns: the time of high tide" is a summary of sorts, unless it is a section that the framework cuts off.
        opening = written.description.partition("\n")[0]
        if not re.fullmatch(r"\w+: +\S.*", opening) or (
            documentation.reading and written.parameters
        ):
            is_refused = not written.description or documentation.reading is not None
            yield self.finding(
                source.line_place(0),
                f"the docstring of `{tool.name}` does not say what the tool does",
                help="start it with a sentence that does",
                severity=self.severity_for(tool) if is_refused else Severity.WARNING,
            )
