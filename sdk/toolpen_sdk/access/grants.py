"""What a tool declares that it needs. The linter, the tests and the runtime share this model."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolpen_sdk.access.network_rules import WEB_PORTS, HostRule
from toolpen_sdk.access.seals import Seal
from toolpen_sdk.errors import GrantError, suggestion

__all__ = ["GRANT_NAMES", "SAFE_IMPORTS", "SAFE_STDLIB", "Grants", "HostRule", "Seal"]

GRANT_NAMES = ("imports", "network", "secrets", "env", "files", "programs")

# Modules that compute and do no more: none is a tool's way to files, processes or the network.
SAFE_STDLIB = frozenset(
    """
    __future__ abc array ast base64 binascii bisect calendar cmath collections colorsys contextlib
    contextvars copy csv dataclasses datetime decimal difflib enum errno fnmatch fractions functools
    graphlib hashlib heapq hmac html ipaddress itertools json keyword math numbers operator pprint
    queue random re reprlib secrets shlex stat statistics string struct textwrap time tomllib types
    typing unicodedata uuid warnings zlib zoneinfo
    """.split()  # noqa: SIM905
)
# pydantic brings the last three, and annotations use them.
SAFE_IMPORTS = SAFE_STDLIB | {
    "toolpen",
    "pydantic",
    "pydantic_core",
    "annotated_types",
    "typing_extensions",
}

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PROGRAM = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")
# A mount over one of these would replace a part of the cell itself.
_SYSTEM_FOLDERS = (
    *("/bin", "/dev", "/etc", "/lib", "/lib64"),
    *("/opt/toolpen", "/proc", "/sbin", "/sys", "/usr"),
)


@dataclass(frozen=True, init=False)
class Grants:
    """A tool's needs: checked, sorted and without repeats. False when nothing is asked for.

    `secrets` is a list of names, whose values the tool holds, or a mapping of each name to where it
    may go: `{"KEY": {"host": "api.example"}}`, or a list of such tables. In a mapping, an empty
    table stands for a secret that the tool holds.
    """

    imports: tuple[str, ...]
    network: tuple[str, ...]
    secrets: tuple[str, ...]  # The names of all secrets, sealed or not.
    env: tuple[str, ...]
    files: Mapping[str, str] = field(hash=False)
    programs: tuple[str, ...]
    seals: tuple[Seal, ...]

    def __init__(
        self,
        imports: object = (),
        network: object = (),
        secrets: object = (),
        env: object = (),
        files: object = None,
        programs: object = (),
    ) -> None:
        secret_names, seals = _secrets(secrets)
        rules = {str(HostRule.parse(rule)) for rule in _strings("network", network)}
        vars(self).update(
            imports=tuple(sorted({_module(name) for name in _strings("imports", imports)})),
            network=tuple(sorted(rules)),
            secrets=tuple(sorted(secret_names)),
            # A name that is declared both ways stays a secret, and so stays redacted.
            env=tuple(sorted(_variables("env", env) - secret_names)),
            files=_mounts({} if files is None else files),
            programs=tuple(sorted({_program(name) for name in _strings("programs", programs)})),
            seals=tuple(sorted(seals)),
        )

    @classmethod
    def from_json(cls, data: object) -> Grants:
        if not isinstance(data, dict):
            raise GrantError(f"Grants must be an object, not {type(data).__name__}.")
        for name in data.keys() - set(GRANT_NAMES):
            raise GrantError(f"`{name}` is not a grant.{suggestion(str(name), GRANT_NAMES)}")
        return cls(**data)

    def to_json(self) -> dict[str, Any]:
        """Return the grants as they are declared. `programs` is left out when it is empty."""
        data = {
            "imports": list(self.imports),
            "network": list(self.network),
            "secrets": _declare_secrets(self.held_secrets, self.seals),
            "env": list(self.env),
            "files": dict(self.files),
        }
        if self.programs:
            data["programs"] = list(self.programs)
        return data

    @classmethod
    def union(cls, several: Iterable[Grants]) -> Grants:
        """Return what any of them allows. A secret that one holds and one seals is held."""
        parts = list(several)
        mounts = [mount for part in parts for mount in part.files.items()]
        return cls(
            imports=[name for part in parts for name in part.imports],
            network=[rule for part in parts for rule in part.network],
            secrets=_declare_secrets(
                {name for part in parts for name in part.held_secrets},
                {seal for part in parts for seal in part.seals},
            ),
            env=[name for part in parts for name in part.env],
            files=dict(sorted(mounts)),  # "rw" sorts after "ro", and so wins.
            programs=[name for part in parts for name in part.programs],
        )

    def __or__(self, other: Grants) -> Grants:
        return Grants.union([self, other])

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in GRANT_NAMES)

    @property
    def rules(self) -> tuple[HostRule, ...]:
        """The `network` grants, parsed."""
        return tuple(map(HostRule.parse, self.network))

    @property
    def held_secrets(self) -> tuple[str, ...]:
        """The names of the secrets whose values the tool gets."""
        sealed = {seal.name for seal in self.seals}
        return tuple(name for name in self.secrets if name not in sealed)

    @property
    def needs_format_2(self) -> bool:
        """Whether a toolpen that knows only manifest format 1 must refuse these grants."""
        return bool(self.programs or self.seals or any(rule.methods for rule in self.rules))

    @property
    def cell_key(self) -> tuple[object, ...]:
        """Equal for two tools only when they may share a cell.

        Their methods and paths may differ, so the cell needs the union of their grants.
        """
        hosts = frozenset((rule.address, bool(rule.methods)) for rule in self.rules)
        return hosts, self.secrets, self.seals, self.env, tuple(self.files.items())

    def allows_host(self, host: str, port: int) -> bool:
        """Tell whether a tool may connect there, for any request at all."""
        return any(rule.matches(host, port) for rule in self.rules)

    def limits_requests(self, host: str, port: int) -> bool:
        """Tell whether a host is granted for certain methods and paths only."""
        rules = [rule for rule in self.rules if rule.matches(host, port)]
        return bool(rules) and all(rule.methods for rule in rules)

    def allows_request(self, method: str, host: str, port: int, path: str) -> bool:
        """Tell whether an HTTP request is granted. The path comes without its query."""
        return any(
            rule.matches(host, port) and rule.allows_method(method) and rule.allows_path(path)
            for rule in self.rules
        )

    def seals_for(self, host: str, port: int) -> tuple[Seal, ...]:
        """Return the seals of the secrets that may go there.

        A seal with no port is for ports 80 and 443 or, if neither is granted, for those that are.
        """
        found = []
        for seal in self.seals:
            rule = HostRule.parse(seal.host)
            if rule.port is None and not any(self.allows_host(host, web) for web in WEB_PORTS):
                rule = HostRule(rule.host, port)
            if rule.matches(host, port):
                found.append(seal)
        return tuple(found)

    def allows_path(self, path: str, *, write: bool = False) -> bool:
        """Tell whether a file's absolute path is granted. The innermost folder decides."""
        folders = [folder for folder in self.files if _is_within(posixpath.normpath(path), folder)]
        return bool(folders) and (not write or self.files[max(folders, key=len)] == "rw")

    def beyond(self, other: Grants) -> Grants:
        """Return the part of these grants that `other` does not cover.

        Holding a secret goes beyond sealing it, and so does a new place for a sealed one.
        """
        seals = [
            seal
            for seal in self.seals
            if seal.name not in other.held_secrets
            and not any(known.covers(seal) for known in other.seals)
        ]
        new_rules = map(HostRule.parse, set(self.network) - set(other.network))
        return Grants(
            imports=set(self.imports) - set(other.imports),
            network=[str(rule) for rule in new_rules if not other._covers_rule(rule)],
            secrets=_declare_secrets(set(self.held_secrets) - set(other.held_secrets), seals),
            env=set(self.env) - set(other.env),
            files={
                path: mode
                for path, mode in self.files.items()
                if not other._covers_mount(path, mode, self)
            },
            programs=set(self.programs) - set(other.programs),
        )

    def _covers_rule(self, rule: HostRule) -> bool:
        # Several grants may cover a rule between them, so each port and method is tried alone.
        methods: list[tuple[str, ...]] = [(method,) for method in rule.methods] or [()]
        parts = [
            HostRule(rule.host, port, one, rule.path) for port in rule.ports for one in methods
        ]
        own_rules = self.rules
        return all(any(own.covers(part) for own in own_rules) for part in parts)

    def _covers_mount(self, path: str, mode: str, asker: Grants) -> bool:
        inner = [folder for folder in self.files if _is_within(folder, path)]
        return self.allows_path(path, write=mode == "rw") and all(
            self.allows_path(folder, write=asker.allows_path(folder, write=True))
            for folder in inner
        )


def _strings(grant: str, value: object) -> list[str]:
    if isinstance(value, str):
        raise GrantError(f"`{grant}` takes a list. Write {grant}=[{value!r}].")
    if isinstance(value, list | tuple | set | frozenset) and all(
        isinstance(item, str) for item in value
    ):
        return list(value)
    raise GrantError(f"`{grant}` takes a list of strings.")


def _module(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise GrantError(
            f"{name!r} in `imports` is not a module's name. Write it as it follows `import`."
        )
    return name.partition(".")[0]


def _program(name: str) -> str:
    if not _PROGRAM.fullmatch(name):
        raise GrantError(
            f"{name!r} in `programs` is not a program's name. "
            "Write the name alone, such as `git`, with no folder or arguments."
        )
    return name


def _variables(grant: str, value: object) -> set[str]:
    names = _strings(grant, value)
    if not all(_VARIABLE.fullmatch(name) for name in names):
        # The entry is not shown: it may be a secret's value, put there by mistake.
        raise GrantError(
            f"`{grant}` takes the names of environment variables, such as `API_TOKEN`, "
            "never values."
        )
    return set(names)


def _secrets(value: object) -> tuple[set[str], set[Seal]]:
    if not isinstance(value, Mapping):
        return _variables("secrets", value), set()
    names = _variables("secrets", list(value))
    seals = set()
    for name, declared in value.items():
        if isinstance(declared, list | tuple) and declared:
            seals |= {Seal.parse(name, table) for table in declared}
        elif declared != {}:
            seals.add(Seal.parse(name, declared))
    return names, seals


def _declare_secrets(held: Iterable[str], seals: Iterable[Seal]) -> list[str] | dict[str, Any]:
    """Return secrets in the plainest form that `Grants` takes. A held one loses its seals."""
    held_names = sorted(held)
    tables: dict[str, list[dict[str, str]]] = {}
    for seal in sorted(seals):
        if seal.name not in held_names:
            tables.setdefault(seal.name, []).append(seal.to_json())
    if not tables:
        return held_names
    declared: dict[str, Any] = {name: {} for name in held_names}
    for name, places in tables.items():
        declared[name] = places[0] if len(places) == 1 else places
    return dict(sorted(declared.items()))


def _mounts(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise GrantError('`files` takes a mapping of folder to mode, such as {"/data": "ro"}.')
    mounts = {}
    for path, mode in value.items():
        if not (isinstance(path, str) and re.fullmatch(r"/[^:,]*", path) and path.isprintable()):
            raise GrantError(
                f"{path!r} in `files` must be an absolute path such as `/data`, with no `:` or `,`."
            )
        folder = posixpath.normpath("/" + path.lstrip("/"))
        if folder == "/tmp" or any(_overlap(folder, taken) for taken in _SYSTEM_FOLDERS):
            raise GrantError(
                f"{path!r} in `files` is a part of the sandbox itself. "
                "Choose a folder such as `/data`."
            )
        if mode not in ("ro", "rw"):
            raise GrantError(f'The mode of {path!r} in `files` must be "ro" or "rw", not {mode!r}.')
        mounts[folder] = mode
    return dict(sorted(mounts.items()))


def _overlap(first: str, second: str) -> bool:
    return _is_within(first, second) or _is_within(second, first)


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
