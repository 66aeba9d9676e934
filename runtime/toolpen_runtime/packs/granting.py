"""What a pack asks for, set against what its loader grants."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from toolpen_runtime.executors.protocol import Mount
from toolpen_sdk.errors import GrantError, PackError
from toolpen_sdk.grants import Grants, HostRule
from toolpen_sdk.spec import ToolSpec


@dataclass(frozen=True)
class Provisions:
    """All that a loader gives. Each cell gets only the part that its tools declared."""

    exact_hosts_allowed: bool = False
    listed_hosts: tuple[str, ...] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    hosts: Mapping[str, str] = field(default_factory=dict)
    certificates: str = ""

    @classmethod
    def read(
        cls,
        allow_network: object,
        secrets: object,
        env: object,
        mounts: object,
        hosts: object,
        ca_file: object,
    ) -> Provisions:
        """Check the arguments of `load_pack`."""
        from toolpen_runtime.network.gateway import check_hosts

        if isinstance(allow_network, str):
            raise GrantError(
                f"`allow_network` takes True or a list. Write allow_network=[{allow_network!r}]."
            )
        allowed = (
            list(allow_network) if isinstance(allow_network, Iterable) else [allow_network or False]
        )
        if not all(isinstance(rule, str | bool) for rule in allowed):
            raise GrantError("`allow_network` takes True, or a list of hosts.")
        check_hosts(routes := _table("hosts", hosts))
        return cls(
            True in allowed,
            Grants(network=[rule for rule in allowed if isinstance(rule, str)]).network,
            _variables("secrets", secrets),
            _variables("env", env),
            dict(_mount(target, source) for target, source in _table("mounts", mounts).items()),
            routes,
            _read_certificates(ca_file) if ca_file else "",
        )

    def lacking(self, asked: Grants) -> Grants:
        """Give the part of `asked` that is not granted."""
        exact = [
            rule
            for rule in asked.network
            if self.exact_hosts_allowed and not HostRule.parse(rule).is_wildcard
        ]
        return Grants(
            network=Grants(network=asked.network)
            .beyond(Grants(network=[*exact, *self.listed_hosts]))
            .network,
            secrets=set(asked.secrets) - self.secrets.keys(),
            env=set(asked.env) - self.env.keys(),
            files={
                target: mode for target, mode in asked.files.items() if target not in self.mounts
            },
        )

    def check_mounts(self, asked: Grants) -> None:
        """Refuse a mount that a tool could swap for a link to any other folder, ready for the next cell to start."""
        mounts = self.mounts_for(asked)
        for inner in mounts:
            if inner.source.resolve() != inner.source or not inner.source.exists():
                raise GrantError(
                    f"{inner.source}, to be mounted at {inner.target}, has gone or has become a link."
                )
            for outer in mounts:
                if outer.writable and outer.source in inner.source.parents:
                    raise GrantError(
                        f"{inner.source} cannot be mounted: it is inside {outer.source}, which a tool may change. "
                        "Mount folders that are apart."
                    )

    def environment_for(self, grants: Grants) -> dict[str, str]:
        return {name: self.env[name] for name in grants.env} | {
            name: self.secrets[name] for name in grants.secrets
        }

    def mounts_for(self, grants: Grants) -> tuple[Mount, ...]:
        return tuple(
            Mount(self.mounts[target], target, mode == "rw")
            for target, mode in grants.files.items()
        )


def asked_by(specs: list[ToolSpec]) -> Grants:
    """Give all that some tools ask of their loader."""
    asked = Grants()
    for grants in {spec.grants.cell_key: spec.grants for spec in specs}.values():
        asked |= grants
    for spec in specs:
        for name in set(spec.grants.env) & set(asked.secrets):
            raise PackError(
                f"The tool `{spec.name}` declares {name} as a plain variable, and another tool as a secret. "
                "Declare it as a secret in both."
            )
    return asked


def describe_requests(specs: list[ToolSpec], lacking: Grants) -> str:
    """Give a line for each grant that is lacking, with the tools that ask for it."""
    lines = []
    for kind, label in (
        ("network", "network"),
        ("secrets", "secret"),
        ("env", "variable"),
        ("files", "folder"),
    ):
        for item in getattr(lacking, kind):
            askers = [spec.name for spec in specs if item in getattr(spec.grants, kind)]
            more = f" and {len(askers) - 5} more" if len(askers) > 5 else ""
            lines.append(
                f"  {label} {item}{_remark(kind, item, lacking)}, for {', '.join(askers[:5])}{more}"
            )
    return "\n".join(lines)


def _remark(kind: str, item: str, grants: Grants) -> str:
    from toolpen_runtime.network.addresses import is_public, parse_address

    if kind == "files":
        return " (read and write)" if grants.files[item] == "rw" else " (read-only)"
    host = HostRule.parse(item).host if kind == "network" else ""
    # Naming such an address is what opens it, so nobody should paste it in unawares.
    return (
        " (NOT a public address)"
        if host == "localhost" or (parse_address(host) and not is_public(host))
        else ""
    )


def as_arguments(lacking: Grants, given: Provisions) -> str:
    """Give the arguments of `load_pack` that would grant what is lacking."""
    parts = []
    if lacking.network:
        hosts = [f'"{rule}"' for rule in (*given.listed_hosts, *lacking.network)]
        parts.append(
            f"allow_network=[{'True, ' if given.exact_hosts_allowed else ''}{', '.join(hosts)}]"
        )
    for keyword, names in (
        ("secrets", lacking.secrets),
        ("env", lacking.env),
        ("mounts", lacking.files),
    ):
        if names:
            parts.append(f"{keyword}={{" + ", ".join(f'"{name}": ...' for name in names) + "}")
    return ", ".join(parts)


def as_flags(lacking: Grants) -> str:
    """Give the command-line flags that would grant what is lacking."""
    flags = [
        *(("--allow-network", rule) for rule in lacking.network),
        *(("--secret", name) for name in lacking.secrets),
        *(("--env", f"{name}=VALUE") for name in lacking.env),
        *(("--mount", f"{target}=FOLDER") for target in lacking.files),
    ]
    return " ".join(map(shlex.join, flags))


def _table(keyword: str, given: object) -> dict[str, str]:
    if given is not None and not isinstance(given, Mapping):
        raise GrantError(f"`{keyword}` takes a mapping, not {type(given).__name__}.")
    return dict(given or {})


def _variables(keyword: str, given: object) -> dict[str, str]:
    variables = _table(keyword, given)
    for name, value in variables.items():
        if not isinstance(value, str):
            raise GrantError(
                f"The value of `{name}` in `{keyword}` must be text, not {type(value).__name__}."
            )
        if "\0" in value:
            raise GrantError(
                f"The value of `{name}` in `{keyword}` has a NUL, which no environment variable can hold."
            )
    return variables


def _mount(target: object, source: object) -> tuple[str, Path]:
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise GrantError(
            f"The mount at {target} must name a folder of this machine, such as {{'/data': './data'}}."
        )
    [folder] = Grants(
        files={os.fspath(target) if isinstance(target, os.PathLike) else target: "ro"}
    ).files
    path = Path(source).expanduser().resolve()
    if not path.is_dir() and not path.is_file():
        raise GrantError(
            f"{path}, to be mounted at {folder}, is not a folder or a file. "
            "A mount is written with the tool's path first and this machine's second."
        )
    return folder, path


def _read_certificates(path: object) -> str:
    try:
        text = Path(str(path)).read_text(errors="replace")
    except OSError as error:
        raise GrantError(f"The CA file {path} cannot be read: {error.strerror}.") from None
    # The file may also hold a private key, which must stay here.
    found = re.findall(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", text, re.DOTALL)
    if not found:
        raise GrantError(f"The CA file {path} holds no certificate in PEM form.")
    return "\n".join(found) + "\n"
