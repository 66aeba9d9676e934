"""Which variables are secrets, by their names. The linter and the guard must ask for the same grant."""

import re

_SECRET_WORDS = frozenset(
    {
        "secret",
        "token",
        "password",
        "passwd",
        "pass",
        "pwd",
        "passphrase",
        "apikey",
        "credential",
        "credentials",
    }
    | {"pat", "dsn", "jwt", "bearer", "key"}
)
# A name that ends in one of these is about a secret, and is not one.
_ABOUT_A_SECRET = frozenset(
    {
        "file",
        "path",
        "dir",
        "folder",
        "url",
        "uri",
        "endpoint",
        "name",
        "names",
        "id",
        "type",
        "mode",
        "header",
        "env",
    }
    | {
        "var",
        "limit",
        "length",
        "size",
        "count",
        "ttl",
        "expiry",
        "timeout",
        "prefix",
        "field",
        "backend",
        "enabled",
    }
    | {
        "seconds",
        "format",
        "pattern",
        "param",
        "label",
        "arn",
        "budget",
        "hash",
        "address",
        "store",
        "scope",
    }
)
_PLAIN_KEYS = frozenset(
    {"public", "publishable", "sort", "cache", "primary", "partition", "project", "max", "page"}
)


def is_secret_name(name: str) -> bool:
    """Tell whether a variable's name says that its value is a secret, as `RATES_TOKEN` and `apiKey` do."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    if words[-2:] in (["database", "url"], ["connection", "string"], ["webhook", "url"]):
        return True
    if (
        words in (["pwd"], ["key"], [])
        or words[-1] in _ABOUT_A_SECRET
        or not _PLAIN_KEYS.isdisjoint(words)
    ):
        return False
    return not _SECRET_WORDS.isdisjoint(words)
