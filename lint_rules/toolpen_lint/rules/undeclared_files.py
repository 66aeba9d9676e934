from collections.abc import Iterator

from toolpen_lint.analysis.needs import needed_files
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.rules._grant_fixes import UndeclaredRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants

_ADVICE = (
    'use a folder such as `/data` and declare `files={"/data": "ro"}`; '
    "reach the pack's own data through `__file__`, and scratch space through `tempfile`"
)


class UndeclaredFiles(UndeclaredRule):
    """A tool reads or writes a path that its `files` grant does not cover.

    A packed tool sees only the folders that it declared, and can write only to those declared
    `"rw"`. The pack's own files, reached through `__file__` or `importlib.resources`, and temporary
    files need no grant. Where the folder cannot be worked out from the code, any `files` grant
    satisfies the rule.
    """

    code = "TP304"
    severity = Severity.ERROR
    grants = ("files",)
    fix_safety = "Adds the folder of an absolute path to `files`. Unsafe, as it widens a grant."
    examples = (
        Bad(
            """
            @tool
            def stock() -> str:
                with open("/data/stock.csv") as file:
                    return file.read()
            """,
            line=3,
            fixed="""
            @tool(files={"/data": "ro"})
            def stock() -> str:
                with open("/data/stock.csv") as file:
                    return file.read()
            """,
        ),
        Good(
            """
            from pathlib import Path
            from toolpen import tool

            @tool(imports=["pathlib"])
            def stock() -> str:
                return (Path(__file__).parent / "stock.csv").read_text()
            """
        ),
    )

    def missing(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        files = list(needed_files(tool))
        wanted = Grants()
        # Writes come first, so that a folder which is both read and written is asked for once.
        ordered = sorted(files, key=lambda file: (file.effect.kind != Kind.WRITE, len(file.folder)))
        for file in ordered:
            writes = file.effect.kind == Kind.WRITE
            path = file.start if file.is_whole else file.folder
            can_be_granted = path.startswith("/") and path != "/"
            if can_be_granted and not (grants | wanted).allows_path(path, write=writes):
                folder = {file.folder: "rw" if writes else "ro"}
                message = (
                    f"{'writes to' if writes else 'reads'} `{path}`, which its `files` do not allow"
                )
                finding = self.lack(tool, file.effect, message, files=folder)
                wanted |= Grants(files=folder) if finding.help.startswith("declare") else Grants()
                yield finding
        opened = [
            file
            for file in files
            if file.effect.kind != Kind.STAT and (file.start or file.is_chosen)
        ]
        elsewhere = [file for file in opened if file.start == "/" or not file.start.startswith("/")]
        if elsewhere and not grants.files and not wanted:
            file = elsewhere[0]
            path = "a path that it is given"
            if file.start:
                path = f"`{file.start}`" if file.is_whole else f"`{file.start}...`"
            yield self.lack(tool, file.effect, f"uses {path}, and has no `files` grant", _ADVICE)
