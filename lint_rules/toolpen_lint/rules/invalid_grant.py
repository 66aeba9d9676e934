from collections.abc import Iterator

from toolpen_lint.analysis.granted import is_known, written_grants
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.constants import constant
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError


class InvalidGrant(Rule):
    """A grant is not in the form that toolpen takes.

    The tool would be refused when its module is imported, and its code cannot be checked against
    that grant.
    """

    code = "TP309"
    severity = Severity.ERROR
    examples = (
        Bad(
            """
            @tool(network=["https://rates.example/v1"])
            def rate(currency: str) -> float: ...
            """,
            line=1,
        ),
        Good(
            """
            @tool(network=["rates.example"])
            def rate(currency: str) -> float: ...
            """
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for name, written in written_grants(tool).items():
            if is_known(value := constant(*written)):
                try:
                    Grants(**{name: value})
                except GrantError as error:
                    place = written.scope.module.place(written.node)
                    yield self.finding(
                        place, f"the `{name}` grant of `{tool.name}` is not valid", help=str(error)
                    )
