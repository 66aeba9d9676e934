"""Telling whoever loads a pack what it still asks for, and how to grant that."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Protocol

from toolpen_runtime.network.addresses import is_public, parse_address
from toolpen_sdk.access.grants import Grants, HostRule
from toolpen_sdk.access.network_rules import READING_METHODS
from toolpen_sdk.spec import ToolSpec

MAX_LISTED_TOOLS = 5
MAX_LISTED_OPERATIONS = 8


class _AllowedHosts(Protocol):
    @property
    def exact_hosts_allowed(self) -> bool: ...
    @property
    def listed_hosts(self) -> tuple[str, ...]: ...


def describe_requests(specs: list[ToolSpec], lacking: Grants) -> str:
    """Return a line for each grant that is lacking, with the tools that ask for it."""
    lines = []
    for request, askers in _requests(specs, lacking):
        names = ", ".join(spec.name for spec in askers[:MAX_LISTED_TOOLS])
        if len(askers) > MAX_LISTED_TOOLS:
            names += f" and {len(askers) - MAX_LISTED_TOOLS} more"
        lines.append(f"  {request}, for {names}")
    return "\n".join(lines)


def as_arguments(lacking: Grants, given: _AllowedHosts) -> str:
    """Return the arguments of `load_pack` that would grant what is lacking."""
    parts = []
    if lacking.network:
        hosts = ["True"] if given.exact_hosts_allowed else []
        hosts += [f'"{rule}"' for rule in (*given.listed_hosts, *_network_groups(lacking))]
        parts.append(f"allow_network=[{', '.join(hosts)}]")
    tables = {"secrets": lacking.secrets, "env": lacking.env, "mounts": lacking.files}
    for keyword, names in tables.items():
        if names:
            parts.append(f"{keyword}={{" + ", ".join(f'"{name}": ...' for name in names) + "}")
    return ", ".join(parts)


def as_flags(lacking: Grants) -> str:
    """Return the command-line flags that would grant what is lacking."""
    flags = [
        *(("--allow-network", rule) for rule in _network_groups(lacking)),
        *(("--secret", name) for name in lacking.secrets),
        *(("--env", f"{name}=VALUE") for name in lacking.env),
        *(("--mount", f"{target}=FOLDER") for target in lacking.files),
    ]
    return " ".join(map(shlex.join, flags))


def _requests(specs: list[ToolSpec], lacking: Grants) -> Iterator[tuple[str, list[ToolSpec]]]:
    for shown, rules in _network_groups(lacking).items():
        askers = [spec for spec in specs if not rules.isdisjoint(spec.grants.rules)]
        yield f"network {shown}{_network_remarks(rules)}", askers
    for name in lacking.secrets:
        askers_by_use: dict[str, list[ToolSpec]] = {}
        for spec in specs:
            if name in spec.grants.secrets:
                askers_by_use.setdefault(_use_of_secret(name, spec.grants), []).append(spec)
        for use, askers in askers_by_use.items():
            yield f"secret {name} ({use})", askers
    for name in lacking.env:
        yield f"variable {name}", [spec for spec in specs if name in spec.grants.env]
    for path, mode in lacking.files.items():
        access = "read and write" if mode == "rw" else "read-only"
        yield f"folder {path} ({access})", [spec for spec in specs if path in spec.grants.files]


def _network_groups(lacking: Grants) -> dict[str, set[HostRule]]:
    """Return the rules under what is shown for them. Many operations are shown as their host."""
    by_address: dict[str, list[HostRule]] = {}
    for rule in lacking.rules:
        by_address.setdefault(rule.address, []).append(rule)
    groups = {}
    for address, rules in by_address.items():
        if len(rules) > MAX_LISTED_OPERATIONS:
            groups[address] = set(rules)
        else:
            groups.update({str(rule): {rule} for rule in rules})
    return groups


def _network_remarks(rules: set[HostRule]) -> str:
    remarks = []
    if len(rules) > 1 and all(rule.methods for rule in rules):
        writing = sum(not READING_METHODS.issuperset(rule.methods) for rule in rules)
        remarks.append(f"{len(rules)} operations, of which {writing} may write")
    host = next(iter(rules)).host
    # Naming such an address is what opens it, so nobody should paste it in unawares.
    if host == "localhost" or (parse_address(host) and not is_public(host)):
        remarks.append("NOT a public address")
    return "".join(f" ({remark})" for remark in remarks)


def _use_of_secret(name: str, grants: Grants) -> str:
    hosts = sorted({seal.host for seal in grants.seals if seal.name == name})
    if not hosts:
        return "the tool holds it"
    return f"sealed: sent only to {' and '.join(hosts)}"
