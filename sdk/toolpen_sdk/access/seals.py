"""Sealed secrets: where a key may go, when the tool itself never holds it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from toolpen_sdk.access.network_rules import HostRule
from toolpen_sdk.errors import GrantError

DEFAULT_HEADER = "Authorization"

_HEADER = re.compile(r"[A-Za-z0-9_.-]{1,100}")
_PARAMETER = re.compile(r"[A-Za-z0-9_.$:\[\]~-]{1,100}")
# These say where a request goes and how it is framed.
_RESERVED_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade")


@dataclass(frozen=True, order=True)
class Seal:
    """One place for a secret: a host, and either a header or a query parameter."""

    name: str
    host: str
    header: str = DEFAULT_HEADER
    query: str = ""

    @classmethod
    def parse(cls, name: str, table: object) -> Seal:
        # No value is shown in these errors: it may be the secret, put there by mistake.
        example = f'{{"{name}": {{"host": "api.example"}}}}'
        if not isinstance(table, Mapping) or not isinstance(table.get("host"), str):
            raise GrantError(f"`secrets` must name the host that {name} goes to, as in {example}.")
        if table.keys() - {"host", "header", "query"} or len(table) > 2:
            raise GrantError(
                f"The secret {name} takes `host`, and at most one of `header` and `query`."
            )
        try:
            rule = HostRule.parse(table["host"])
        except GrantError:
            rule = None
        if rule is None or rule.is_wildcard or rule.methods:
            raise GrantError(
                f"The `host` of the secret {name} must be one host, with no scheme, path or `*`, "
                f"as in {example}."
            )
        if "query" in table:
            query = table["query"]
            if not isinstance(query, str) or not _PARAMETER.fullmatch(query):
                raise GrantError(f"The `query` of the secret {name} must be a parameter's name.")
            return cls(name, rule.address, "", query)
        header = table.get("header", DEFAULT_HEADER)
        if not isinstance(header, str) or not _HEADER.fullmatch(header):
            raise GrantError(f"The `header` of the secret {name} must be a header's name.")
        if header.lower() in _RESERVED_HEADERS:
            raise GrantError(f"The secret {name} cannot go in the header `{header}`.")
        is_default = header.lower() == DEFAULT_HEADER.lower()
        return cls(name, rule.address, DEFAULT_HEADER if is_default else header)

    def to_json(self) -> dict[str, str]:
        if self.query:
            return {"host": self.host, "query": self.query}
        if self.header != DEFAULT_HEADER:
            return {"host": self.host, "header": self.header}
        return {"host": self.host}

    def covers(self, other: Seal) -> bool:
        mine = (self.name, self.header.lower(), self.query)
        theirs = (other.name, other.header.lower(), other.query)
        return mine == theirs and HostRule.parse(self.host).covers(HostRule.parse(other.host))

    @property
    def place(self) -> str:
        """Where in a request the secret goes, in words."""
        return f"the query parameter {self.query}" if self.query else f"the header {self.header}"
