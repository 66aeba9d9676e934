from collections.abc import Iterator

from toolpen_lint.analysis.granted import in_pack
from toolpen_lint.analysis.needs import (
    needed_variables,
    variable_grant,
    variables_required_on_import,
)
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules._grant_fixes import UndeclaredRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants


class UndeclaredSecret(UndeclaredRule):
    """A tool reads an environment variable that is in neither its `secrets` nor its `env`.

    A packed tool's environment holds only what it declared and was given. The value of a name in
    `secrets` is also redacted from all output, so keys and tokens belong there, and plain settings
    in `env`. In a pack, an `os.environ[...]` that runs on import is reported for every tool that
    loads that module.
    """

    code = "TP303"
    severity = Severity.ERROR
    grants = ("secrets", "env")
    fix_safety = (
        "Adds the name to `secrets` if it reads like a secret's, else to `env`. "
        "Unsafe, as it widens a grant."
    )
    examples = (
        Bad(
            """
            import os
            from toolpen import tool

            @tool(imports=["os"])
            def is_signed_in() -> bool:
                return bool(os.getenv("RATES_TOKEN"))
            """,
            line=6,
            fixed="""
            import os
            from toolpen import tool

            @tool(imports=["os"], secrets=["RATES_TOKEN"])
            def is_signed_in() -> bool:
                return bool(os.getenv("RATES_TOKEN"))
            """,
        ),
        Good(
            """
            import os
            from toolpen import tool

            @tool(imports=["os"], env=["REGION"])
            def region() -> str:
                return os.getenv("REGION", "eu")
            """
        ),
    )

    def missing(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        known = {*grants.secrets, *grants.env}
        for name, effect in needed_variables(tool):
            if name and name not in known:
                known.add(name)
                grant = variable_grant(name)
                message = f"reads the variable `{name}`, which is not in its `{grant}`"
                yield self.lack(tool, effect, message, "", **{grant: [name]})
        if not in_pack(tool):
            return
        for name, effect in variables_required_on_import(tool):
            if name not in known:
                known.add(name)
                message = f"cannot be imported once packed, as it is not granted `{name}`"
                advice = "read the variable inside the tool that needs it, or grant it to this one"
                yield self.lack(tool, effect, message, advice)
