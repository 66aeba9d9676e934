from collections.abc import Iterator

from toolpen_lint.analysis.granted import in_pack, settings_of
from toolpen_lint.analysis.places import locate
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_ON_PLAIN_SOCKETS = ("urllib.", "socket.", "http.", "smtplib.", "imaplib.", "ftplib.")


class MissingTimeout(Rule):
    """A tool makes a request, or waits for a program, with no time limit.

    If the other end never answers, the agent hangs with it. requests, urllib, sockets and
    `subprocess` wait for ever by default; httpx and aiohttp are reported only for `timeout=None`.
    In a pack, the tool's own `timeout` answers the rule, since the cell enforces it.
    """

    code = "TP410"
    severity = Severity.WARNING
    examples = (
        Bad(
            """
            import requests
            from toolpen import tool

            @tool
            def rates() -> str:
                return requests.get("https://rates.example/v1").text
            """,
            line=6,
        ),
        Good(
            """
            import requests
            from toolpen import tool

            @tool
            def rates() -> str:
                return requests.get("https://rates.example/v1", timeout=10).text
            """
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        effects = [
            effect for effect in reach_of(tool).of(Kind.NO_TIMEOUT) if not _is_installation(effect)
        ]
        if effects and any(
            "setdefaulttimeout(" in module.text for module in reach_of(tool).modules
        ):
            effects = [
                effect for effect in effects if not effect.name.startswith(_ON_PLAIN_SOCKETS)
            ]
        if effects and not _is_limited(tool):
            for effect in effects:
                place, way = locate(effect, self.module, "waits here")
                message = f"`{effect.name.replace('()', '')}` has no time limit"
                yield self.finding(place, message, help="pass `timeout=` in seconds", related=way)


def _is_installation(effect: Effect) -> bool:
    """A program that a constructor runs is set-up work, and no agent waits for it."""
    is_constructing = bool(effect.calls) and effect.calls[0].name in ("__init__", "model_post_init")
    return is_constructing and effect.name.startswith("subprocess.")


def _is_limited(tool: ToolDefinition) -> bool:
    if not in_pack(tool):
        return False
    is_set = settings_of(tool).timeout is not None
    return is_set or (tool.framework == "toolpen" and tool.option("timeout") is not None)
