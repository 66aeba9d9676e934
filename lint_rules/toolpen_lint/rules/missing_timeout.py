import re
from collections.abc import Iterator

from toolpen_lint.analysis.granted import in_pack, settings_of
from toolpen_lint.analysis.places import locate, position
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_ON_PLAIN_SOCKETS = ("urllib.", "socket.", "http.", "smtplib.", "imaplib.", "ftplib.")
_RUFF_WAIVER = re.compile(r"#\s*noqa:[\w, ]*\bS113\b")


class MissingTimeout(Rule):
    """A tool makes a request, or waits for a program, with no time limit.

    If the other end never answers, the agent hangs with it. requests, urllib, sockets and
    `subprocess` wait for ever by default; httpx and aiohttp are reported only for `timeout=None`.
    In a pack, the tool's own `timeout` answers the rule, since it is enforced. So does ruff's
    `noqa: S113` on the call.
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
        if self.module.is_test:
            return
        reach = reach_of(tool)
        effects = [effect for effect in reach.of(Kind.NO_TIMEOUT) if not _is_installation(effect)]
        if not effects or _is_limited(tool):
            return
        has_default = any("setdefaulttimeout(" in module.text for module in reach.modules)
        for effect in effects:
            if _is_waived(effect):
                continue
            if has_default and effect.name.startswith(_ON_PLAIN_SOCKETS):
                continue
            place, way = locate(effect, self.module, "waits here")
            yield self.finding(
                place,
                f"`{effect.name.replace('()', '')}` has no time limit",
                help="pass `timeout=` in seconds",
                related=way,
                flaw=position(effect.at),
            )


def _is_installation(effect: Effect) -> bool:
    """A program that a constructor runs is set-up work, and no agent waits for it."""
    is_constructing = bool(effect.calls) and effect.calls[0].name in ("__init__", "model_post_init")
    return is_constructing and effect.name.startswith("subprocess.")


def _is_waived(effect: Effect) -> bool:
    module = effect.at.module
    call = module.place(effect.at.node)
    return any(map(_RUFF_WAIVER.search, module.lines[call.line - 1 : call.end_line]))


def _is_limited(tool: ToolDefinition) -> bool:
    if not in_pack(tool):
        return False
    is_set = settings_of(tool).timeout is not None
    return is_set or (tool.framework == "toolpen" and tool.option("timeout") is not None)
