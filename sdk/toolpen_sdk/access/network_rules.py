"""One `network` grant: a host and port, and perhaps methods and a path."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from toolpen_sdk.errors import GrantError

WEB_PORTS = (80, 443)
READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "QUERY", "PROPFIND", "REPORT", "SEARCH"})
MAX_RULE_LENGTH = 2000

_METHODS = READING_METHODS | {
    *("*", "POST", "PUT", "PATCH", "DELETE", "TRACE"),
    *("PROPPATCH", "MKCOL", "MKCALENDAR", "COPY", "MOVE", "LOCK", "UNLOCK", "PURGE"),
}
_READING_WORDS = frozenset(
    """
    search msearch query find lookup graphql sparql count preview validate
    completions embeddings rerank translate geocode
    """.split()  # noqa: SIM905
)
_RULE = re.compile(
    r"(?:(?P<methods>[A-Za-z*]+(?:, ?[A-Za-z]+)*) +)?"
    r"(?P<host>\[[0-9A-Fa-f:.]+\]|[^:\[\]/ ]+)(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<path>/[^\s?#]*)?"
)
_LABEL = r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?"
_HOST_NAME = re.compile(rf"(\*\.)?({_LABEL}\.)*{_LABEL}")
_PATH_VARIABLE = re.compile(r"\{[^{}/]*\}|\*")


@dataclass(frozen=True)
class HostRule:
    """One `network` grant.

    The host is a name, an address, `*.suffix` or `*`. With no port, it has ports 80 and 443.
    A rule with `methods` allows only HTTP requests, as in `GET,HEAD api.example/v1/*`. In its path,
    a last `*` stands for all that follows; `{name}` or any other `*` for text within one segment.
    """

    host: str
    port: int | None = None
    methods: tuple[str, ...] = ()
    path: str = ""

    @staticmethod
    @functools.lru_cache(maxsize=8192)
    def parse(text: str) -> HostRule:
        match = _RULE.fullmatch(text) if len(text) <= MAX_RULE_LENGTH else None
        if not match or not text.isprintable() or not _is_host(plain_host(match["host"])):
            raise GrantError(
                f"{text[:200]!r} is not a `network` grant. Write `host`, `host:port`, `*.suffix`, "
                "`*` or `GET host/path/*`, with no scheme or query."
            )
        port = int(match["port"]) if match["port"] else None
        if port is not None and not 0 < port < 65536:
            raise GrantError(f"The port of the `network` grant {text!r} must be from 1 to 65535.")
        methods = set((match["methods"] or "").upper().replace(",", " ").split())
        for method in sorted(methods - _METHODS):
            raise GrantError(f"`{method}` in the `network` grant {text!r} is not an HTTP method.")
        path = match["path"] or ""
        if path and not methods:
            raise GrantError(
                f"The `network` grant {text!r} has a path but no methods. Write the host alone, "
                f"or put methods first, such as `GET,POST {text}`."
            )
        if path and normalize_path(path) != path:
            raise GrantError(f"The path of the `network` grant {text!r} may have no `.` or `..`.")
        return HostRule(plain_host(match["host"]), port, tuple(sorted(methods)), path)

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*")

    @property
    def ports(self) -> tuple[int, ...]:
        return WEB_PORTS if self.port is None else (self.port,)

    @property
    def address(self) -> str:
        """The host and port, as they are written in a grant."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    def matches(self, host: str, port: int) -> bool:
        """Tell whether the rule is about this host and port. `*.suffix` leaves out `suffix`."""
        if port not in self.ports:
            return False
        if self.is_wildcard:
            return plain_host(host).endswith(self.host[1:])
        return plain_host(host) == self.host

    def allows_method(self, method: str) -> bool:
        return not self.methods or "*" in self.methods or method in self.methods

    def allows_path(self, path: str) -> bool:
        """Tell whether the rule allows a path, which comes without its query."""
        if not self.path:
            return True
        normal = normalize_path(path)
        if normal is None:
            return False
        patterns, segments = _segment_patterns(self.path), normal.split("/")
        if self.path.endswith("*"):
            segments = segments[: len(patterns)]
        return len(segments) == len(patterns) and all(
            map(fnmatchcase, map(_unquote, segments), patterns)
        )

    def covers_path(self, other: HostRule) -> bool:
        """Tell whether this rule allows every path that `other` does."""
        mine, theirs = self.path or "/*", other.path or "/*"
        if theirs.endswith("*") and not mine.endswith("*"):
            return False
        # No grant can hold a NUL, so only a variable of this rule matches one.
        return self.allows_path(_PATH_VARIABLE.sub("\0", theirs.removesuffix("*")))

    def covers(self, other: HostRule) -> bool:
        """Tell whether this rule allows everything that `other` does."""
        return (
            all(self.matches(other.host, port) for port in other.ports)
            and all(self.allows_method(method) for method in other.methods or ["*"])
            and (bool(other.methods) or not self.methods)
            and self.covers_path(other)
        )

    def __str__(self) -> str:
        if not self.methods:
            return self.address
        return f"{','.join(self.methods)} {self.address}{self.path}"


def is_write(method: str, path: str) -> bool:
    """Tell whether a request changes something, by its look. Many APIs take a search as a POST."""
    if method == "POST":
        words = re.findall(r"[A-Z]?[a-z]+", path)
        return _READING_WORDS.isdisjoint(word.lower() for word in words)
    return method not in READING_METHODS


def plain_host(host: str) -> str:
    """Return a host in lower case and ASCII, without brackets or a last dot."""
    host = host.lower().removeprefix("[").removesuffix("]").removesuffix(".")
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host


def normalize_path(path: str) -> str | None:
    """Return a request's path with `.` and `..` resolved, however they are percent-encoded.

    Return None where servers would disagree on whether it climbs, as with `..%2F` or `..;`.
    """
    if not path.startswith("/"):
        return None
    kept: list[str] = []
    segments = path[1:].split("/")
    for segment in segments:
        text = _unquote(segment)
        if text == "..":
            del kept[-1:]
        elif _may_climb(text):
            return None
        elif text != ".":
            kept.append(segment)
    if _unquote(segments[-1]) in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)


def _may_climb(segment: str) -> bool:
    # Some servers decode twice, fold Unicode, take `\` for `/`, or drop all from a `;` or NUL on.
    text = _unquote(_unquote(segment))
    if not text.isascii():
        import unicodedata

        text = unicodedata.normalize("NFKC", text)
    return any(piece.strip() == ".." for piece in re.split(r"[/\\;?#\0]", text))


def _unquote(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote

    return unquote(text)


@functools.lru_cache(maxsize=8192)
def _segment_patterns(path: str) -> tuple[str, ...]:
    """Return an fnmatch pattern for each segment of a grant's path."""
    patterns = []
    for segment in path.removesuffix("*").split("/"):
        literals = map(_unquote, _PATH_VARIABLE.split(segment))
        patterns.append("?*".join(re.sub(r"[*?[]", r"[\g<0>]", text) for text in literals))
    if path.endswith("*"):
        patterns[-1] += "*"
    return tuple(patterns)


def _is_host(host: str) -> bool:
    if ":" not in host:
        return host == "*" or (len(host) <= 253 and bool(_HOST_NAME.fullmatch(host)))
    import ipaddress

    try:
        ipaddress.IPv6Address(host)
    except ValueError:
        return False
    return True
