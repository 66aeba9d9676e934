import re
from collections.abc import Iterator

from toolpen_lint.analysis.hints import declared_hints
from toolpen_lint.analysis.needs import needed_files
from toolpen_lint.analysis.places import locate
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.analysis.requests import requests_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.operations import unsafe_arguments
from toolpen_lint.flow.domain.taint import PATH
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_WRITING_SQL = re.compile(r"(?i)\s*(insert|update|delete|drop|truncate|alter)\b")
# Signing in is no change to the user's data.
_SIGNING_IN = re.compile(r"(?i)token|oauth|login|auth\b")
_CODE = """
    import httpx
    from toolpen import tool

    @tool(read_only=True)
    def order(number: int) -> str:
        return httpx.{}(f"https://shop.example/orders/{{number}}").text
    """


class ReadOnlyWrites(Rule):
    """A tool that is declared read-only changes something.

    Clients run such a tool without asking. The rule reads toolpen's `read_only` and MCP's
    `readOnlyHint`. It reports a PUT, PATCH or DELETE, a POST to a path that does not read as a
    search, SQL that writes, and a write to a file that the model names or that `files` grants.
    """

    code = "TP314"
    severity = Severity.WARNING
    examples = (Bad(_CODE.format("delete"), line=6), Good(_CODE.format("get")))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if not declared_hints(tool).read_only:
            return
        for effect, action in _writes(tool):
            place, way = locate(effect, self.module, "here")
            message = f"`{tool.name}` is declared read-only, and {action}"
            yield self.finding(place, message, help="remove the hint", related=way)
            return


def _writes(tool: ToolDefinition) -> Iterator[tuple[Effect, str]]:
    for request in requests_of(tool, exact=False):
        if request.is_writing and not _SIGNING_IN.search(request.path):
            yield request.host.effect, f"sends a {request.method} request"
    for effect in reach_of(tool).of(Kind.SQL):
        if any(_WRITING_SQL.match(text.prefix) for text in texts_of(effect.value)):
            yield effect, "changes a database"
    for file in needed_files(tool, exact=False):
        is_named = unsafe_arguments(file.effect.value, PATH) or file.start.startswith("/")
        if file.is_written and is_named and not file.effect.name.endswith(("mkdir", "makedirs")):
            yield file.effect, "writes to a file"
