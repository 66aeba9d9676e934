from collections.abc import Iterator

from toolpen_lint.analysis.granted import granted, in_pack, pack_tools
from toolpen_lint.analysis.hints import declared_hints
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.project import View
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access import powers
from toolpen_sdk.access.grants import GRANT_NAMES

_PACK = {"pyproject.toml": '[project]\nname = "tools"\nversion = "1"\n\n[tool.toolpen.pack]\n'}
_CODE = """
    @tool(files={{"/notes": "ro"}})
    def note(name: str) -> str: ...

    @tool(network=["{}"])
    def page(url: str) -> str: ...
    """


class LeakPath(Rule):
    """A pack's tools can read a stranger's text, read private data, and send it out.

    A model that follows the stranger can use the three together. toolpen's agents and `serve` ask
    for approval before such a call; another framework's agent does not. Name the hosts, correct the
    `open_world`, `private` or `sends` hints, or split the pack. This is advice, and fails no run.
    """

    code = "TP504"
    severity = Severity.NOTE
    examples = (
        Bad(_CODE.format("*"), line=5, files=_PACK),
        Good(_CODE.format("wiki.example"), files=_PACK),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        path = self.module.view.shared(_leak_path, lasting=True) if in_pack(tool) else None
        if path is not None and path.sends == tool.name:
            yield self.finding(
                tool.place,
                f"a misled model could send out private data: {path}",
                help="give the agent an approver, or keep one of these tools from it",
            )


def _leak_path(view: View) -> powers.LeakPath | None:
    found = {}
    for tool in pack_tools(view):
        grants = granted(tool, *GRANT_NAMES)
        if grants is not None:
            found[tool.name] = powers.powers_of(grants, declared_hints(tool))
    return powers.find_leak_path(found)
