from collections.abc import Iterator

from toolpen_lint.analysis.granted import granted, in_pack, pack_tools, tool_key, written_grants
from toolpen_lint.analysis.imports import mentioned_modules
from toolpen_lint.analysis.loading import import_reach, loaded_modules
from toolpen_lint.analysis.needs import (
    files_used_on_import,
    is_transparent,
    needed_files,
    needed_hosts,
    needed_variables,
    optional_variables,
    variables_used_on_import,
)
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.analysis.requests import requests_of
from toolpen_lint.analysis.sharing import sharing_groups
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.project.project import View
from toolpen_lint.rules._grant_fixes import grant_place
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import GRANT_NAMES, Grants, HostRule


class UnusedGrant(Rule):
    """A tool declares a grant that nothing in its code uses.

    Whoever loads the pack has to give it, and it is there for the taking if the tool is ever
    misused. A host, secret or folder is reported only when all of the tool's code could be
    followed: a library or a program may use one out of sight. A host that is reached only by a
    redirect needs a waiver.
    """

    code = "TP305"
    severity = Severity.WARNING
    examples = (
        Bad(
            """
            @tool(network=["rates.example"])
            def double(amount: int) -> int:
                return amount * 2
            """,
            line=1,
        ),
        Good(
            """
            import boto3
            from toolpen import tool

            @tool(imports=["boto3"], network=["*.amazonaws.com"], secrets=["AWS_SECRET_ACCESS_KEY"])
            def buckets() -> int:
                return len(boto3.client("s3").list_buckets()["Buckets"])
            """
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        pack = self.module.view.pack
        if pack is not None and pack.server is not None:
            return  # A server's tools all have the grants of the whole server.
        for name in GRANT_NAMES:
            grants = granted(tool, name)
            if not grants or not getattr(grants, name):
                continue
            if name != "imports" and not is_transparent(tool):
                continue
            written = written_grants(tool).get(name)
            if written and tool.is_class and written.scope is not tool.definition:
                continue  # A base class declares it, perhaps for another of its tools.
            for entry in _UNUSED[name](tool, grants):
                if entry in getattr(grants, name) and not _is_needed_to_share(tool, name, entry):
                    message = f"`{tool.name}` declares `{entry}` in `{name}`, and never uses it"
                    place = grant_place(tool, name, entry)
                    yield self.finding(place, message, help="remove it from the grant")


def _is_needed_to_share(tool: ToolDefinition, name: str, entry: str) -> bool:
    """Return whether an entry keeps a tool in one process with another, whose state it shares."""
    if name in ("imports", "programs") or not in_pack(tool):
        return False
    partners = tool.module.view.shared(_grants_of_partners, lasting=True).get(tool_key(tool))
    return partners is not None and entry in getattr(partners, name)


def _grants_of_partners(view: View) -> dict[tuple[str, str], Grants]:
    found = {}
    for group in sharing_groups(view.shared(pack_tools)):
        grants = {tool: granted(tool, *GRANT_NAMES) or Grants() for tool in group.tools}
        for tool in group.tools:
            others = (theirs for other, theirs in grants.items() if other is not tool)
            found[tool_key(tool)] = Grants.union(others)
    return found


def _imports(tool: ToolDefinition, grants: Grants) -> list[str]:
    reach = reach_of(tool)
    is_dynamic = any(
        getattr(effect.value, "constant", None) is None for effect in reach.of(Kind.DYNAMIC_IMPORT)
    )
    if tool.function is None or is_dynamic or reach.of(Kind.UNFOLLOWED, Kind.EVAL):
        return []
    unused = set(grants.imports) - {
        effect.name.partition(".")[0] for effect in reach.of(Kind.IMPORT)
    }
    # An annotation counts, and so does a method that no call was seen to.
    return sorted(unused and unused - mentioned_modules(tool.definition))


def _network(tool: ToolDefinition, grants: Grants) -> list[str]:
    hosts = list(needed_hosts(tool))
    if any(import_reach(module).of(Kind.CONNECT) for module in loaded_modules(tool)):
        return []  # The import may need the grant.
    if any(host.name in (None, "*") for host in hosts):
        return []
    requests = list(requests_of(tool))

    def is_used(rule: HostRule) -> bool:
        if rule.methods and not rule.is_wildcard and len(requests) == len(hosts):
            return any(request.may_be_allowed_by(rule) for request in requests)
        return any(host.may_use(rule) for host in hosts)

    return [str(rule) for rule in grants.rules if not is_used(rule)]


def _variables(tool: ToolDefinition, grants: Grants) -> list[str]:
    read = {name for name, _ in (*needed_variables(tool), *variables_used_on_import(tool))}
    read.update(optional_variables(tool))
    # HTTP clients read their proxy and certificate settings themselves.
    declared = [
        name
        for name in (*grants.secrets, *grants.env)
        if not name.upper().endswith(_LIBRARY_SETTINGS)
    ]
    return [] if None in read else [name for name in declared if name not in read]


def _files(tool: ToolDefinition, grants: Grants) -> list[str]:
    files = [*needed_files(tool), *files_used_on_import(tool)]
    if any(not file.start.startswith("/") for file in files):
        return []
    starts = [f"{file.start}/" if file.is_whole else file.start for file in files]
    return [
        f
        for f in grants.files
        if not any(s.startswith(f"{f}/") or f"{f}/".startswith(s) for s in starts)
    ]


def _programs(tool: ToolDefinition, grants: Grants) -> list[str]:
    # Only a tool that runs no program at all is transparent: one program may run another.
    if any(import_reach(module).of(Kind.PROGRAM) for module in loaded_modules(tool)):
        return []
    return list(grants.programs)


_LIBRARY_SETTINGS = (
    "_PROXY",
    "_CA_BUNDLE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "PATH",
    "HOME",
    "TZ",
    "LANG",
    "TMPDIR",
)
_UNUSED = {
    "imports": _imports,
    "network": _network,
    "secrets": _variables,
    "env": _variables,
    "files": _files,
    "programs": _programs,
}
