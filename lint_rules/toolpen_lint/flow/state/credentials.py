"""Recognising the keys that a request, or the client that makes it, is given."""

from __future__ import annotations

import re
from itertools import pairwise

from toolpen_lint.flow.domain.effects import Credential
from toolpen_lint.flow.domain.taint import ENVIRONMENT, WHOLE
from toolpen_lint.flow.domain.values import (
    NONE,
    Container,
    Library,
    Text,
    Value,
    options_of,
    taints_of,
)
from toolpen_sdk.access.secret_names import is_secret_name

AUTHORIZATION = "Authorization"
_CREDENTIAL_NAME = re.compile(
    r"(?i)authorization|cookie|(^|[-_])(api[-_]?key|auth|appid)$|^(key|token)$"
    r"|(access|auth|api|private|session|security|subscription|rapidapi)[-_]?(token|key)$"
)


def credentials_in(table: Value | None, place: str) -> frozenset[Credential]:
    """Return the credentials in a dictionary of headers or of query parameters."""
    found: set[Credential] = set()
    for option in options_of(table or NONE):
        if type(option) is Container:
            for name, value in option.entries.items():
                found |= credential(place, str(name), value)
    return frozenset(found)


def credentials_in_url(url: Text) -> frozenset[Credential]:
    """Return the credentials that are written into a URL's query."""
    found: set[Credential] = set()
    for before, part in pairwise(url.parts):
        named = re.search(r"[?&](\w+)=$", before) if isinstance(before, str) else None
        if named:
            found |= credential("query", named[1], Text((part,)))
    return frozenset(found)


def credential(place: str, name: str, value: Value) -> frozenset[Credential]:
    """Return what one header or parameter holds, if its name or its value shows it is a key."""
    variables = [taint for taint in taints_of(value) if taint.source.kind == ENVIRONMENT]
    is_named = _CREDENTIAL_NAME.search(name) is not None
    found = {
        Credential(place, name, taint.source.name, taint.form == WHOLE)
        for taint in variables
        if is_named or is_secret_name(taint.source.name)
    }
    if is_named and not found and value is not NONE:
        found.add(Credential(place, name))
    return frozenset(found)


def credentials_of_option(name: str, value: Value | None) -> frozenset[Credential]:
    """Return the credentials in a keyword or an attribute of a request or a client."""
    if value is None or value is NONE:
        return frozenset()
    if name == "auth" and type(value) is Library and value.name.endswith("DigestAuth()"):
        return frozenset({Credential("header", AUTHORIZATION)})
    if name in ("auth", "cookies"):
        return credential("header", AUTHORIZATION if name == "auth" else "Cookie", value)
    if name in ("headers", "params"):
        return credentials_in(value, "header" if name == "headers" else "query")
    return frozenset()
