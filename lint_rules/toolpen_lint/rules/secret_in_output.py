from collections.abc import Iterator

from toolpen_lint.analysis.granted import granted
from toolpen_lint.analysis.places import locate, position
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.taint import ENVIRONMENT, EVERY_VARIABLE, LEAK
from toolpen_lint.flow.domain.values import Value, taints_of
from toolpen_lint.flow.state.environment import may_be_secret
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants


class SecretInOutput(Rule):
    """A tool returns, raises, prints or logs a secret, or shows one as a default in its schema.

    What a tool returns enters the model's context, the provider's records and every trace of the
    run. A secret is an environment variable that is declared in `secrets`, or whose name says so;
    the whole environment counts too. A slice or a hash of one is not reported.
    """

    code = "TP408"
    severity = Severity.ERROR
    examples = (
        Bad(
            """
            import os
            from toolpen import tool

            @tool
            def status() -> str:
                return f"Signed in with {os.environ['RATES_TOKEN']}"
            """,
            line=6,
        ),
        Good(
            """
            import os
            from toolpen import tool

            @tool
            def status() -> str:
                return "Signed in" if os.environ.get("RATES_TOKEN") else "Signed out"
            """
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for effect in reach_of(tool).of(Kind.OUTPUT):
            name = _secret_in(effect.value, granted(tool, "secrets") or Grants())
            if name is None:
                continue
            what = f"the secret `{name}` is"
            if name == EVERY_VARIABLE:
                what = "environment variables can be"
            place, way = locate(effect, self.module, f"{effect.name} here")
            yield self.finding(
                place,
                f"{what} {effect.name}",
                help="leave the value out",
                related=way,
                flaw=position(effect.at),
                group=f"{self.module.path} {tool.name} {name}",
            )


def _secret_in(value: Value, grants: Grants) -> str | None:
    for source, safe, _, _ in taints_of(value):
        name = source.name
        is_secret = may_be_secret(name) or name in grants.secrets
        if source.kind == ENVIRONMENT and is_secret and not safe & LEAK:
            return name
    return None
