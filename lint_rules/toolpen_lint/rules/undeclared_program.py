from collections.abc import Iterator

from toolpen_lint.analysis.programs import needed_programs
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules._grant_fixes import UndeclaredRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants

_CODE = """
    import subprocess
    from toolpen import tool

    @tool(imports=["subprocess"]{})
    def version() -> str:
        return subprocess.check_output(["git", "--version"], text=True, timeout=5)
    """


class UndeclaredProgram(UndeclaredRule):
    """A tool runs a system program that its `programs` grant does not list.

    An image holds Python and the declared programs, and nothing else, so the tool would fail once
    it is packed. A shell's command line needs `sh` and each program that it names. Some libraries
    need a program too, as GitPython needs `git`. Where the name cannot be worked out from the
    code, any `programs` grant satisfies the rule.
    """

    code = "TP311"
    severity = Severity.ERROR
    grants = ("programs",)
    fix_safety = "Adds the program to `programs`. Unsafe, as it widens a grant."
    examples = (
        Bad(_CODE.format(""), line=6, fixed=_CODE.format(', programs=["git"]')),
        Good(_CODE.format(', programs=["git"]')),
    )

    def missing(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        needed = dict(reversed(list(needed_programs(tool))))
        for name, effect in reversed(needed.items()):
            if name is not None and name not in grants.programs:
                message = f"runs `{name}`, which is not in its `programs`"
                yield self.lack(tool, effect, message, programs=[name])
        if list(needed) == [None] and not grants.programs:
            message = "runs a program that the code does not name, and has no `programs` grant"
            yield self.lack(tool, needed[None], message, "list those that it runs in `programs`")
