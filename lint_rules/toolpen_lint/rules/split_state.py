from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.analysis.granted import granted, in_pack, pack_tools, tool_key
from toolpen_lint.analysis.sharing import possible_pairs, shared_between
from toolpen_lint.files.findings import Finding, Place, Severity
from toolpen_lint.project.project import View
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import GRANT_NAMES

_PACK = {"pyproject.toml": '[project]\nname = "tools"\nversion = "1"\n\n[tool.toolpen.pack]\n'}
_CODE = """
    import os
    from toolpen import tool

    ROWS = []

    @tool(imports=["os"], env=["REGION"])
    def load() -> None:
        ROWS.append(os.environ["REGION"])

    @tool{}
    def count() -> int:
        return len(ROWS)
    """


class SplitState(Rule):
    """Two tools of a pack share state, but their grants put them in different processes.

    Tools run in one process only if they have the same hosts, `secrets`, `env` and `files`. Each
    process has its own copy of every module, and its own `/tmp` and working directory, so one tool
    would never see what the other did. The rule knows the variables of modules, classes and
    enclosing functions, in-memory databases, and scratch files. A value that is only made on first
    use, as under `if client is None`, is no shared state.
    """

    code = "TP312"
    severity = Severity.ERROR
    examples = (
        Bad(_CODE.format(""), line=12, files=_PACK),
        Good(_CODE.format('(env=["REGION"])'), files=_PACK),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if not in_pack(tool):
            return
        split = self.module.view.shared(_splits, lasting=True).get(tool_key(tool))
        if split is not None:
            yield self.finding(
                split.read_at,
                f"{split.text}, but their grants put them in different processes",
                help="give both the same `network`, `secrets`, `env` and `files`",
                related=[split.written_at],
            )


class _Split(NamedTuple):
    text: str
    read_at: Place
    written_at: Place


def _splits(view: View) -> dict[tuple[str, str], _Split]:
    """Return, for each tool that has one, something that it reads and would never see change."""
    every = {tool: granted(tool, *GRANT_NAMES) for tool in view.shared(pack_tools)}
    cells = {tool: grants.cell_key for tool, grants in every.items() if grants is not None}
    found: dict[tuple[str, str], _Split] = {}
    if len(set(cells.values())) < 2:
        return found
    for writer, reader in possible_pairs(cells):
        if tool_key(reader) in found or cells[writer] == cells[reader]:
            continue
        sharing = shared_between(writer, reader)
        if sharing is not None:
            read, written = sharing.read_at, sharing.written_at
            found[tool_key(reader)] = _Split(
                str(sharing),
                read.module.place(read.node),
                written.module.place(written.node, "changed here"),
            )
    return found
