"""The grants that an API's address needs."""

import re
from urllib.parse import urlsplit

from toolpen_sdk.access.grants import HostRule
from toolpen_sdk.errors import GrantError
from toolpen_templates.errors import TemplateError


def network_grant(url: str) -> str:
    try:
        address = urlsplit(url)
        rule = HostRule(address.hostname or "", None if address.port in (80, 443) else address.port)
        is_plain = address.scheme in ("http", "https") and not HostRule.parse(str(rule)).is_wildcard
    except (GrantError, ValueError):
        is_plain = False
    has_secret = is_plain and bool("@" in address.netloc or address.query or address.fragment)
    if not is_plain or has_secret or not url.isprintable():
        # The URL is not shown, as it may hold a password or a key.
        raise TemplateError(
            "The API's URL must look like https://HOST/PATH, with no password or query. See --url."
        )
    return str(HostRule.parse(str(rule)))


def request_grant(method: str, url: str) -> str:
    """Return the grant of one method at just this URL, or at any path if this one is odd."""
    host, path = network_grant(url), urlsplit(url).path or "/"
    is_literal = re.fullmatch(r"(/[\w~-][\w.~-]*)*/?", path, re.ASCII)
    return f"{method} {host}{path if is_literal else ''}"


def secret_grant(name: str, url: str) -> dict[str, dict[str, str]] | list[str]:
    """Return `secrets` for a key that goes in `Authorization`. Only HTTPS carries a sealed one."""
    return {name: {"host": network_grant(url)}} if urlsplit(url).scheme == "https" else [name]
