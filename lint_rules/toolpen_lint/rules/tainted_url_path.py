from toolpen_lint.analysis.granted import granted, in_pack
from toolpen_lint.analysis.needs import host_of
from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition

_CODE = """
    import os
    from urllib.parse import quote
    import httpx
    from toolpen import tool

    @tool
    def order(number: str) -> str:
        url = "https://shop.example/v1/orders/" + {}
        return httpx.get(url, headers={{"Authorization": os.environ["SHOP_KEY"]}}).text
    """


class TaintedUrlPath(TaintRule):
    """A model's argument can climb out of a URL's path, in a request that carries a credential.

    HTTP clients resolve `..`, so `../../admin/users` reaches any endpoint that the key can. Safe
    forms: `quote(text, safe="")`, a pattern or a type that admits no `/`, or a query parameter.
    Plain `quote` keeps slashes. In a pack, a `network` grant with a path answers the rule.
    """

    code = "TP412"
    severity = Severity.WARNING
    sinks = {Kind.SIGNED_REQUEST: "reach any path, with the request's credential, through"}
    advice = 'encode it with `urllib.parse.quote(text, safe="")`'
    examples = (
        Bad(_CODE.format("number"), line=9),
        Good(_CODE.format('quote(number, safe="")')),
    )

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        grants = granted(tool, "network") if in_pack(tool) else None
        if grants is None:
            return False
        hosts = [host_of(effect, url) for url in texts_of(effect.value)]
        rules = [
            rule
            for rule in grants.rules
            if any(host.name is None or host.is_allowed_by(rule) for host in hosts)
        ]
        return bool(rules) and all(rule.path for rule in rules)
