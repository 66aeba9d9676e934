"""The hints that a tool declares for the flow rule, and those that its code suggests."""

from __future__ import annotations

import re

from toolpen_lint.analysis.granted import settings_of
from toolpen_lint.analysis.needs import needed_files, needed_hosts
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.analysis.requests import requests_of
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.project.constants import constant
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.spec import HINT_NAMES, Hints

_RECIPIENT = re.compile(r"(^|_)(to|cc|bcc|recipients?|emails?|phone|channel|webhook|payee)(_|$)")
_SENDING = re.compile(r"(^|_)(send|post|publish|tweet|reply|forward|share|invite|notify)(_|$)")
_DESTROYING = re.compile(r"(^|_)(delete|remove|drop|purge|destroy|erase|wipe|cancel)(_|$)")
_PUBLIC_DATA = re.compile(
    r"(^|_)(web|google|serp|tavily|bing|brave|news|weather|forecast|stock|exchange|currency|geocode"
    r"|wikipedia|translate)"
)
_REMOVING_CALLS = ("remove", "unlink", "rmtree", "rmdir")


def declared_hints(tool: ToolDefinition) -> Hints:
    """Return the hints in a tool's code, under those in pyproject.toml."""
    written = {name: tool.option(name) for name in HINT_NAMES if tool.framework == "toolpen"}
    if "annotations" in tool.options:
        written["read_only"] = _read_only_annotation(tool)
    stated = written | {k: v for k, v in vars(settings_of(tool).hints).items() if v is not None}
    return Hints(**{k: v for k, v in stated.items() if isinstance(v, bool)})


def _read_only_annotation(tool: ToolDefinition) -> object:
    """Return what MCP's `annotations` say, as a dictionary or as `ToolAnnotations(...)`."""
    written, scope = tool.options["annotations"]
    node, scope = scope.follow(written)
    given = constant(node, scope)
    if not isinstance(given, dict):
        keywords = getattr(node, "keywords", ())
        given = {keyword.arg: constant(keyword.value, scope) for keyword in keywords}
    return given.get("readOnlyHint", given.get("read_only_hint"))


def suggested_hints(tool: ToolDefinition, grants: Grants) -> dict[str, bool]:
    """Return the four hints of the flow rule, judged by a tool's code and its names."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", tool.name).lower()
    hosts = list(needed_hosts(tool))
    requests = list(requests_of(tool))
    writes = any(request.is_writing for request in requests)
    only_reads = len(requests) == len(hosts) and all(each.method == "GET" for each in requests)
    has_recipient = any(_RECIPIENT.search(parameter.name) for parameter in tool.parameters)
    reaches_any_host = any((host.name or "").startswith("*") for host in hosts)
    addresses_someone = has_recipient or bool(_SENDING.search(name))
    sends = reaches_any_host or (bool(hosts) and not only_reads and addresses_someone)
    # A key that only pays for a search of public data brings nothing private.
    is_public = not writes and _PUBLIC_DATA.search(name) is not None
    return {
        "open_world": bool(grants.network),
        "private": bool(grants.files) or (bool(grants.secrets) and not is_public),
        "sends": sends,
        "destructive": _destroys(tool) or bool(_DESTROYING.search(name)),
    }


def _destroys(tool: ToolDefinition) -> bool:
    if any(request.method == "DELETE" for request in requests_of(tool)):
        return True
    for file in needed_files(tool):
        if file.is_chosen and file.effect.name.endswith(_REMOVING_CALLS):
            return True
    effects = reach_of(tool, exact=True).of(Kind.SQL)
    statements = (text.prefix.lstrip().upper() for each in effects for text in texts_of(each.value))
    return any(statement.startswith(("DELETE", "DROP", "TRUNCATE")) for statement in statements)
