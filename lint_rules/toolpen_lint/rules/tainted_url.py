from toolpen_lint.analysis.granted import granted, in_pack
from toolpen_lint.analysis.needs import host_of
from toolpen_lint.analysis.reach import is_file_url
from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition


class TaintedUrl(TaintRule):
    """A model's argument decides which host is contacted.

    It can then reach services on the private network, and send the request's credentials elsewhere.
    The rule covers HTTP clients and their proxies, browsers, and the clients of databases and
    brokers. Safe forms: check the host against a fixed set, or that its resolved address is public,
    before the request or in a request hook. In a pack `network=["*"]` answers the rule, since a
    packed tool reaches only public addresses, and so does `*.suffix` for a host that ends that way.
    """

    code = "TP405"
    severity = Severity.WARNING
    sinks = {Kind.CONNECT: "choose the host for"}
    advice = "fix the host, or check it against a list"
    examples = (
        Bad(
            """
            import httpx
            from toolpen import tool

            @tool
            def page(address: str) -> str:
                return httpx.get(address).text
            """,
            line=6,
        ),
        Good(
            """
            import httpx
            from toolpen import tool

            @tool
            def page(title: str) -> str:
                return httpx.get(f"https://wiki.example/pages/{title}").text
            """
        ),
    )

    def advise(self, effect: Effect) -> str:
        if _is_signed(effect):
            return f"the request's credential may go to that host: {self.advice}"
        if not self.is_unrestricted(effect):
            return self.advice
        return (
            "that includes localhost and the private network: refuse a host whose resolved "
            'address is not `is_global`; or, in a pack, declare `network=["*"]`'
        )

    def is_unrestricted(self, effect: Effect) -> bool:
        # Nobody means to send a key to any host.
        return not _is_signed(effect) and super().is_unrestricted(effect)

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        urls = [text for text in texts_of(effect.value) if text.tainted]
        if urls and all(map(is_file_url, urls)):  # `tainted-path` reports these.
            return True
        grants = granted(tool, "network") if in_pack(tool) else None
        wildcards = [rule for rule in grants.rules if rule.is_wildcard] if grants else []
        hosts = [host_of(effect, url) for url in urls]
        chosen = [host for host in hosts if (host.name or "").startswith("*")]
        return bool(wildcards) and all(any(map(host.is_allowed_by, wildcards)) for host in chosen)


def _is_signed(effect: Effect) -> bool:
    return effect.request is not None and bool(effect.request.credentials)
