"""Which variables are secrets, by their names. The linter and the test guard must agree."""

import re
from functools import lru_cache

_SECRET_WORDS = frozenset(
    {"secret", "token", "password", "passwd", "pass", "pwd", "passphrase", "apikey"}
    | {"credential", "credentials", "pat", "dsn", "jwt", "bearer", "key"}
)
# A name that ends in one of these is about a secret, and is not one.
_ABOUT_A_SECRET = frozenset(
    {"file", "path", "dir", "folder", "url", "uri", "endpoint", "address", "store", "backend"}
    | {"name", "names", "id", "type", "mode", "header", "env", "var", "prefix", "field", "param"}
    | {"limit", "length", "size", "count", "ttl", "expiry", "timeout", "seconds", "budget"}
    | {"enabled", "format", "pattern", "label", "arn", "hash", "scope"}
)
_PLAIN_KEYS = frozenset(
    {"public", "publishable", "sort", "cache", "primary", "partition", "project", "max", "page"}
)


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Tell whether a variable's name marks it as a secret, as `RATES_TOKEN` and `apiKey` do."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    if words[-2:] in (["database", "url"], ["connection", "string"], ["webhook", "url"]):
        return True
    if words in (["pwd"], ["key"], []) or words[-1] in _ABOUT_A_SECRET:
        return False
    return _PLAIN_KEYS.isdisjoint(words) and not _SECRET_WORDS.isdisjoint(words)
