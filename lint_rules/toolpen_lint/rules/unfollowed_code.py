from collections.abc import Iterator

from toolpen_lint.analysis.places import locate, position
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_TOOL = """
    from steps import step_0
    from toolpen import tool

    @tool
    def start(text: str) -> str:
        return step_0(text)
    """


def _steps(count: int) -> dict[str, str]:
    return {
        "steps.py": "".join(
            f"def step_{n}(text): return step_{n + 1}(text)\n" for n in range(count)
        )
    }


class UnfollowedCode(Rule):
    """A tool reaches more code than the analysis follows.

    The grant and security rules say nothing about what lies past the limit, so their silence is no
    assurance there. The limits are 30 calls within one another, and 50,000 statements for one tool.
    """

    code = "TP310"
    severity = Severity.WARNING
    examples = (Bad(_TOOL, line=6, files=_steps(31)), Good(_TOOL, files=_steps(2)))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for effect in reach_of(tool).of(Kind.UNFOLLOWED)[:1]:
            place, way = locate(effect, self.module, "not followed from here")
            message = (
                f"`{tool.name}` was not followed to its end: it meets the limit of {effect.name}"
            )
            advice = "review that code by hand, then waive this"
            flaw = position(effect.at)
            yield self.finding(place, message, help=advice, related=way[-3:], flaw=flaw)
