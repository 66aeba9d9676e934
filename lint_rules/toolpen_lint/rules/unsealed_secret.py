import json
from collections.abc import Iterator

from toolpen_lint.analysis.granted import granted
from toolpen_lint.analysis.requests import declared_form, possible_seals
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules._grant_fixes import grant_place, sealing_fix
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_CODE = """
    import os
    import httpx
    from toolpen import tool

    @tool(network=["rates.example"], secrets={})
    def rates() -> str:
        headers = {{"Authorization": f"Bearer {{os.environ['KEY']}}"}}
        return httpx.get("https://rates.example/v1", headers=headers).text
    """
_SEALED = _CODE.format('{"KEY": {"host": "rates.example"}}')


class UnsealedSecret(Rule):
    """A tool holds a key that it only puts into requests to a fixed host.

    Any library that the tool imports can read that key. Once it is sealed, a packed tool gets a
    placeholder, and the key is put in as the request leaves. The code does not change. A key that
    is used in any other way, as for signing, is not reported. This is advice, and fails no run.
    """

    code = "TP313"
    severity = Severity.NOTE
    fix_safety = (
        "Seals the secret to its host. Unsafe, as a library may read the variable out of sight, "
        "and an older toolpen cannot load the image."
    )
    examples = (Bad(_CODE.format('["KEY"]'), line=5, fixed=_SEALED), Good(_SEALED))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        grants = granted(tool, "secrets")
        if grants is None or not grants.held_secrets:
            return
        possible = possible_seals(tool)
        sealable = {name: possible[name] for name in grants.held_secrets if name in possible}
        for name, seals in sealable.items():
            hosts = " and ".join(dict.fromkeys(f"`{seal.host}`" for seal in seals))
            yield self.finding(
                grant_place(tool, "secrets", name),
                f"`{tool.name}` holds `{name}`, and only sends it to {hosts}",
                help=f"seal it: `secrets={json.dumps({name: declared_form(seals)})}`",
                fix=sealing_fix(tool, name, declared_form(seals)),
            )
