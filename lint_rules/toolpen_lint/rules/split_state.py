from collections.abc import Iterator

from toolpen_lint.analysis.granted import granted, in_pack, pack_tools
from toolpen_lint.analysis.sharing import shared_between
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.grants import GRANT_NAMES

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
        grants = granted(tool, *GRANT_NAMES) if in_pack(tool) else None
        if grants is None:
            return
        for writer in self.module.view.shared(pack_tools):
            theirs = granted(writer, *GRANT_NAMES)
            if theirs is None or theirs.cell_key == grants.cell_key:
                continue
            sharing = shared_between(writer, tool)
            if sharing is not None:
                written, read = sharing.written_at, sharing.read_at
                yield self.finding(
                    read.module.place(read.node),
                    f"{sharing}, but their grants put them in different processes",
                    help="give both the same `network`, `secrets`, `env` and `files`",
                    related=[written.module.place(written.node, "changed here")],
                )
                return
