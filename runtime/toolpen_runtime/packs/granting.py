"""What a pack asks for, set against what the user who loads it provides."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolpen_runtime.executors.protocol import Mount
from toolpen_runtime.network.gateway import Gateway
from toolpen_runtime.network.interception import Interception, inspected_hosts
from toolpen_runtime.network.proxies import HttpProxy
from toolpen_runtime.network.routes import Routes, parse_hosts
from toolpen_runtime.packs.pins import Pin, apply_pins, read_secrets
from toolpen_runtime.packs.prompts import as_arguments, as_flags, describe_requests
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError, PackError, suggestion
from toolpen_sdk.spec import ToolSpec

__all__ = ["Provisions", "as_arguments", "as_flags", "asked_by", "describe_requests"]

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


@dataclass(frozen=True)
class Provisions:
    """All that is provided for one load. Each cell gets only the part that its tools declared."""

    exact_hosts_allowed: bool = False
    listed_hosts: tuple[str, ...] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    pins: Mapping[str, Pin] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    hosts: Mapping[str, str] = field(default_factory=dict)
    certificates: str = ""
    _interception: Interception = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        vars(self).update(_interception=Interception(self.secrets, self.certificates))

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
        allowed = _allowed_hosts(allow_network)
        values, pins = read_secrets(_table("secrets", secrets))
        overrides = _table("hosts", hosts)
        parse_hosts(overrides)
        return cls(
            exact_hosts_allowed=True in allowed,
            listed_hosts=Grants(
                network=[rule for rule in allowed if isinstance(rule, str)]
            ).network,
            secrets=_variables("secrets", values),
            pins=pins,
            env=_variables("env", env),
            mounts=dict(_mount(*pair) for pair in _table("mounts", mounts).items()),
            hosts=overrides,
            certificates=_read_certificates(ca_file) if ca_file else "",
        )

    def lacking(self, asked: Grants) -> Grants:
        """Return the part of `asked` that is not provided."""
        unlisted = Grants(network=asked.network).beyond(Grants(network=self.listed_hosts))
        return Grants(
            network=[
                str(rule)
                for rule in unlisted.rules
                if rule.is_wildcard or not self.exact_hosts_allowed
            ],
            secrets=set(asked.secrets) - self.secrets.keys(),
            env=set(asked.env) - self.env.keys(),
            files={path: mode for path, mode in asked.files.items() if path not in self.mounts},
        )

    def check(self, asked: Grants) -> None:
        """Refuse what is provided for `asked` but cannot be used safely."""
        self.check_mounts(asked)
        for seal in apply_pins(asked, self.pins).seals:
            value = self.secrets[seal.name]
            if value != value.strip() or not value.isprintable():
                raise GrantError(
                    f"The secret {seal.name} has a line end, a control character or a space at one "
                    "end, so it cannot be sent in a request. Remove that from its value."
                )

    def check_mounts(self, asked: Grants) -> None:
        """Refuse a mount that a tool could swap for a link to any folder, for the next cell."""
        mounts = self.mounts_for(asked)
        for inner in mounts:
            if inner.source.resolve() != inner.source or not inner.source.exists():
                raise GrantError(
                    f"{inner.source}, to be mounted at {inner.target}, "
                    "has gone or has become a link."
                )
            for outer in mounts:
                if outer.writable and outer.source in inner.source.parents:
                    raise GrantError(
                        f"{inner.source} cannot be mounted: it is inside {outer.source}, "
                        "which a tool may change. Mount folders that are apart."
                    )

    def warn_unused(self, specs: Iterable[ToolSpec]) -> None:
        """Warn of each mount, secret and variable that is provided, and that no tool declares."""
        declared = Grants.union(spec.grants for spec in specs)
        kinds = (
            ("folder", self.mounts, declared.files),
            ("secret", self.secrets, declared.secrets),
            ("variable", self.env, declared.env),
        )
        for kind, provided, wanted in kinds:
            for name in sorted(provided.keys() - set(wanted)):
                hints = [f" It is declared as a {other}." for other, _, own in kinds if name in own]
                hint = hints[0] if hints else suggestion(name, list(wanted))
                warnings.warn(
                    f"No tool declares the {kind} {name}, so no tool gets it.{hint}", stacklevel=3
                )

    def environment_for(self, grants: Grants) -> dict[str, str]:
        """Return a cell's variables, with a placeholder for each sealed secret."""
        grants = apply_pins(grants, self.pins)
        return {
            **{name: self.env[name] for name in grants.env if name in self.env},
            **{name: self.secrets[name] for name in grants.held_secrets},
            **{seal.name: self._interception.placeholders[seal.name] for seal in grants.seals},
        }

    def mounts_for(self, grants: Grants) -> tuple[Mount, ...]:
        return tuple(
            Mount(self.mounts[target], target, mode == "rw")
            for target, mode in grants.files.items()
        )

    def certificates_for(self, grants: Grants) -> str:
        """Return the authorities that a cell is to trust beside the public ones, in PEM form."""
        grants = apply_pins(grants, self.pins)
        if not inspected_hosts(grants):
            return self.certificates
        return self.certificates + self._interception.authority_for(grants).certificate

    def open_gateway(
        self,
        grants: Grants,
        *,
        isolated: bool,
        send: Callable[[bytes], None],
        report: Callable[..., None],
        running: Callable[[], Iterable[Grants]],
    ) -> Gateway:
        """Return the gateway for one cell. `Gateway` explains the arguments."""
        proxy = HttpProxy.from_environment() if grants.network else None
        return Gateway(
            apply_pins(grants, self.pins),
            Routes(grants.network, allowed=self.listed_hosts, hosts=self.hosts, proxy=proxy),
            self._interception,
            isolated=isolated,
            send=send,
            report=report,
            running=running,
        )


def asked_by(specs: list[ToolSpec]) -> Grants:
    """Return all that some tools ask for, less the variables that may stay unset."""
    asked = Grants.union(spec.grants for spec in specs)
    for spec in specs:
        for name in set(spec.grants.env) & set(asked.secrets):
            raise PackError(
                f"The tool `{spec.name}` declares {name} as a plain variable, "
                "and another tool as a secret. Declare it as a secret in both."
            )
    required = {name for spec in specs for name in {*spec.grants.env} - {*spec.optional_env}}
    return Grants(**{**asked.to_json(), "env": required})


def _allowed_hosts(given: object) -> list[object]:
    if isinstance(given, str):
        raise GrantError(f"`allow_network` takes True or a list. Write allow_network=[{given!r}].")
    allowed = list(given) if isinstance(given, Iterable) else [given or False]
    if not all(isinstance(rule, str | bool) for rule in allowed):
        raise GrantError("`allow_network` takes True, or a list of hosts.")
    return allowed


def _table(keyword: str, given: object) -> dict[str, Any]:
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
                f"The value of `{name}` in `{keyword}` has a NUL, which no variable can hold."
            )
    return variables


def _mount(target: object, source: object) -> tuple[str, Path]:
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise GrantError(
            f"The mount at {target} must name a folder of this machine, such as ./data."
        )
    if isinstance(target, os.PathLike):
        target = os.fspath(target)
    [folder] = Grants(files={target: "ro"}).files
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
    found = _CERTIFICATE.findall(text)
    if not found:
        raise GrantError(f"The CA file {path} holds no certificate in PEM form.")
    return "\n".join(found) + "\n"
