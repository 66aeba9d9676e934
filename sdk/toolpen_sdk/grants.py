"""What a tool declares that it needs. The linter, the pytest plugin and the broker all judge by this one model."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from toolpen_sdk.errors import GrantError, suggestion

GRANT_NAMES = ("imports", "network", "secrets", "env", "files")

# Modules that compute and do no more: none is a tool's way to files, processes or the network.
SAFE_STDLIB = frozenset(
    """
    __future__ abc array ast base64 binascii bisect calendar cmath collections colorsys contextlib contextvars copy csv
    dataclasses datetime decimal difflib enum errno fnmatch fractions functools graphlib hashlib heapq hmac html
    ipaddress itertools json keyword math numbers operator pprint queue random re reprlib secrets shlex stat statistics
    string struct textwrap time tomllib types typing unicodedata uuid warnings zlib zoneinfo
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

_WEB_PORTS = (80, 443)
_HOST_RULE = re.compile(r"(?P<host>\[[0-9a-f:.]+\]|[^:\[\]]+)(?::(?P<port>[0-9]{1,5}))?")
_HOST_NAME = re.compile(
    r"(\*\.)?([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?\.)*[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?"
)
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# A mount over one of these would replace a part of the cell itself.
_CELL_FOLDERS = (
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/opt/toolpen",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
)


@dataclass(frozen=True)
class HostRule:
    """One `network` grant: `host`, `*.suffix` or `*`, with one port or, by default, ports 80 and 443."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> HostRule:
        match = _HOST_RULE.fullmatch(text.lower())
        host = _plain_host(match["host"]) if match else ""
        if (
            not match
            or len(host) > 253
            or not (host == "*" or _is_ipv6(host) or _HOST_NAME.fullmatch(host))
        ):
            raise GrantError(
                f"{text!r} is not a `network` grant. Write `host`, `host:port`, `*.suffix` or `*`, "
                "with no scheme or path."
            )
        port = int(match["port"]) if match["port"] else None
        if port is not None and not 0 < port < 65536:
            raise GrantError(f"The port of the `network` grant {text!r} must be from 1 to 65535.")
        return cls(host, port)

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*")

    @property
    def ports(self) -> tuple[int, ...]:
        return _WEB_PORTS if self.port is None else (self.port,)

    def matches(self, host: str, port: int) -> bool:
        """Tell whether this rule lets a tool connect there. `*.suffix` does not match `suffix` itself."""
        host = _plain_host(host)
        return port in self.ports and (
            host.endswith(self.host[1:]) if self.is_wildcard else host == self.host
        )

    def covers(self, other: HostRule) -> bool:
        """Tell whether this rule allows everything that `other` does."""
        return all(self.matches(other.host, port) for port in other.ports)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


def _plain_host(host: str) -> str:
    host = host.lower().removeprefix("[").removesuffix("]").removesuffix(".")
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host


def _is_ipv6(host: str) -> bool:
    if ":" not in host:
        return False
    import ipaddress

    try:
        ipaddress.IPv6Address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True, init=False)
class Grants:
    """A tool's needs, checked, sorted and without repeats. It is false when nothing is asked for."""

    imports: tuple[str, ...]
    network: tuple[str, ...]
    secrets: tuple[str, ...]
    env: tuple[str, ...]
    files: Mapping[str, str] = field(hash=False)

    def __init__(
        self,
        imports: object = (),
        network: object = (),
        secrets: object = (),
        env: object = (),
        files: object = None,
    ) -> None:
        secret_names = _variables("secrets", secrets)
        vars(self).update(
            imports=tuple(sorted({_module(name) for name in _texts("imports", imports)})),
            network=tuple(
                sorted({str(HostRule.parse(rule)) for rule in _texts("network", network)})
            ),
            secrets=tuple(sorted(secret_names)),
            # A name that is declared both ways stays a secret, and so stays redacted.
            env=tuple(sorted(_variables("env", env) - secret_names)),
            files=_mounts({} if files is None else files),
        )

    @classmethod
    def from_json(cls, data: object) -> Grants:
        if not isinstance(data, dict):
            raise GrantError(f"Grants must be an object, not {type(data).__name__}.")
        for name in data.keys() - set(GRANT_NAMES):
            raise GrantError(f"`{name}` is not a grant.{suggestion(str(name), GRANT_NAMES)}")
        return cls(**data)

    def to_json(self) -> dict[str, list[str] | dict[str, str]]:
        return {
            name: dict(self.files) if name == "files" else list(getattr(self, name))
            for name in GRANT_NAMES
        }

    @property
    def cell_key(self) -> tuple[object, ...]:
        """Equal for two tools only when they may share a cell."""
        return self.network, self.secrets, self.env, tuple(self.files.items())

    def allows_host(self, host: str, port: int) -> bool:
        return any(HostRule.parse(rule).matches(host, port) for rule in self.network)

    def allows_path(self, path: str, *, write: bool = False) -> bool:
        """Tell whether an absolute path is granted. As with mounts, the innermost folder decides."""
        folders = [folder for folder in self.files if _is_within(posixpath.normpath(path), folder)]
        return bool(folders) and (not write or self.files[max(folders, key=len)] == "rw")

    def beyond(self, other: Grants) -> Grants:
        """Give the part of these grants that `other` does not cover."""
        return Grants(
            imports=set(self.imports) - set(other.imports),
            network=[
                str(rule) for rule in map(HostRule.parse, self.network) if not other._covers(rule)
            ],
            secrets=set(self.secrets) - set(other.secrets),
            env=set(self.env) - set(other.env),
            files={
                path: mode
                for path, mode in self.files.items()
                if not other._covers_mount(path, mode, self)
            },
        )

    def _covers(self, rule: HostRule) -> bool:
        return all(self.allows_host(rule.host, port) for port in rule.ports)

    def _covers_mount(self, path: str, mode: str, asker: Grants) -> bool:
        inner = [folder for folder in self.files if _is_within(folder, path)]
        return self.allows_path(path, write=mode == "rw") and all(
            self.allows_path(folder, write=asker.allows_path(folder, write=True))
            for folder in inner
        )

    def __or__(self, other: Grants) -> Grants:
        writable = {path: mode for path, mode in self.files.items() if mode == "rw"}
        return Grants(
            self.imports + other.imports,
            self.network + other.network,
            self.secrets + other.secrets,
            self.env + other.env,
            {**self.files, **other.files, **writable},
        )

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in GRANT_NAMES)


def _texts(grant: str, value: object) -> list[str]:
    if isinstance(value, str):
        raise GrantError(f"`{grant}` takes a list. Write {grant}=[{value!r}].")
    if not isinstance(value, list | tuple | set | frozenset) or not all(
        isinstance(item, str) for item in value
    ):
        raise GrantError(f"`{grant}` takes a list of strings.")
    return list(value)


def _module(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise GrantError(
            f"{name!r} in `imports` is not a module's name. Write it as it follows `import`."
        )
    return name.partition(".")[0]


def _variables(grant: str, value: object) -> set[str]:
    names = _texts(grant, value)
    if not all(_VARIABLE.fullmatch(name) for name in names):
        # The entry is not shown: it may be a secret's value, put there by mistake.
        raise GrantError(
            f"`{grant}` takes the names of environment variables, such as `API_TOKEN`, never values."
        )
    return set(names)


def _mounts(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise GrantError('`files` takes a mapping of folder to mode, such as {"/data": "ro"}.')
    mounts = {}
    for path, mode in value.items():
        if (
            not isinstance(path, str)
            or not re.fullmatch(r"/[^:,]*", path)
            or not path.isprintable()
        ):
            raise GrantError(
                f"{path!r} in `files` must be an absolute path such as `/data`, with no `:` or `,`."
            )
        folder = posixpath.normpath("/" + path.lstrip("/"))
        if (
            any(_is_within(folder, taken) or _is_within(taken, folder) for taken in _CELL_FOLDERS)
            or folder == "/tmp"
        ):
            raise GrantError(
                f"{path!r} in `files` is a part of the cell itself. Choose a folder such as `/data`."
            )
        if mode not in ("ro", "rw"):
            raise GrantError(f'The mode of {path!r} in `files` must be "ro" or "rw", not {mode!r}.')
        mounts[folder] = mode
    return dict(sorted(mounts.items()))


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
