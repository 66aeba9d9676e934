from __future__ import annotations

from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.names import RESERVED_NAMES, name_problem, portable_name, spelling_problem


class UnportableName(Rule):
    """A tool's name is outside `[A-Za-z_][A-Za-z0-9_]{0,63}`, or is a Python keyword or builtin.

    Some provider refuses any other name, and an agent that writes code could not call it, or would lose the builtin.
    It is an error where the framework refuses the name. CrewAI rewrites names, so its tools are judged by the result.
    """

    code = "TP108"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef round(table: int) -> str: ...", line=2),
        Bad('@tool(name="order round")\ndef order(table: int) -> str: ...', line=1),
        Good("@tool\ndef order_round(table: int) -> str: ..."),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if tool.known_name is None:
            if "forward" in tool.dialect.run_methods and tool.lacks("name"):
                yield self.finding(
                    tool.place,
                    f"`{tool.name}` has no `name`",
                    help='add one, as in `name = "look_up"`',
                )
            return
        name = tool.dialect.shown_name(tool.known_name)
        is_ours = tool.framework == "toolpen" or tool.module.view.settings.is_pack
        if (
            problem := spelling_problem(name)
            if name in RESERVED_NAMES and not is_ours
            else name_problem(name)
        ):
            given = tool.options.get("name")
            is_refused = is_ours or (
                tool.framework == "smolagents" and (not name.isidentifier() or "keyword" in problem)
            )
            yield self.finding(
                given.scope.module.place(given.node) if given else tool.place,
                f"the name `{name}` {problem}",
                help=f"rename it, for example to `{portable_name(name)}`",
                severity=Severity.ERROR if is_refused else Severity.WARNING,
            )
