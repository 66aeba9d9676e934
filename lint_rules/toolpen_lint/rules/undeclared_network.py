from collections.abc import Iterator

from toolpen_lint.analysis.needs import needed_hosts
from toolpen_lint.analysis.requests import requests_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules._grant_fixes import UndeclaredRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants


class UndeclaredNetwork(UndeclaredRule):
    """A tool connects to a host, or makes a request, that its `network` grant does not allow.

    The connection would be refused once the tool is packed. A grant with methods and a path is
    compared with each request. Where the host cannot be worked out from the code, any `network`
    grant satisfies the rule.
    """

    code = "TP302"
    severity = Severity.ERROR
    grants = ("network",)
    fix_safety = (
        "Adds the host to `network`, or `*` where the model picks it. Unsafe, as it widens a grant."
    )
    examples = (
        Bad(
            """
            import httpx
            from toolpen import tool

            @tool(imports=["httpx"])
            def rate(currency: str) -> str:
                return httpx.get(f"https://rates.example/v1/{currency}").text
            """,
            line=6,
            fixed="""
            import httpx
            from toolpen import tool

            @tool(imports=["httpx"], network=["rates.example"])
            def rate(currency: str) -> str:
                return httpx.get(f"https://rates.example/v1/{currency}").text
            """,
        ),
        Good(
            """
            import httpx
            from toolpen import tool

            @tool(imports=["httpx"], network=["*.rates.example"])
            def rate(currency: str) -> str:
                return httpx.get(f"https://eu.rates.example/v1/{currency}").text
            """
        ),
    )

    def missing(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        hosts = list(needed_hosts(tool))
        named = {host.grant: host for host in reversed(hosts) if host.name not in (None, "*")}
        for grant, host in reversed(named.items()):
            if not any(map(host.is_allowed_by, grants.rules)):
                message = f"connects to `{grant}`, which is not in its `network`"
                yield self.lack(tool, host.effect, message, network=[grant])
        if grants.network:
            yield from self._beyond_methods_and_paths(tool, grants)
            return
        chosen = next((host for host in hosts if host.name == "*"), None)
        if chosen is not None:
            message = "connects to a host that the model picks, and has no `network` grant"
            yield self.lack(tool, chosen.effect, message, network=["*"])
        elif hosts and not named:
            caller = hosts[0].effect.name.replace("()", "")
            message = f"connects through `{caller}`, and has no `network` grant"
            yield self.lack(
                tool, hosts[0].effect, message, "list the hosts that it needs in `network`"
            )

    def _beyond_methods_and_paths(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        refused = {}
        for request in requests_of(tool):
            rules = [rule for rule in grants.rules if request.host.is_allowed_by(rule)]
            if request.host.name and rules and not any(map(request.may_be_allowed_by, rules)):
                refused[request.grant] = request.host.effect
        for grant, effect in refused.items():
            message = f"makes the request `{grant}`, which its `network` does not allow"
            yield self.lack(tool, effect, message, network=[grant])
