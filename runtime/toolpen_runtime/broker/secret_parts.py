"""Which pieces of a secret are private, and how code may spell them in passing."""

from __future__ import annotations

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from toolpen_sdk.access.secret_names import is_secret_name

MIN_LENGTH = 8
"""Anything shorter would also match innocent text."""

_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[\d.]+")
_CLASS_CHANGE = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")
_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE[A-Z ]*-----(.+?)-----END", re.DOTALL)
_URL = re.compile(r"[\w+.-]+://(?:([^/:@]*)(?::([^/]+))?@)?([^/?#]*)(.*)")
_SETTING = re.compile(r"""([A-Za-z][\w.-]*) ?= ?['"]?([^;&\s'"=][^;&\s'"]*)""")
_JWT = re.compile(r"(?:\w+ )?eyJ[\w-]+\.[\w-]+\.([\w-]+)")
_PAIR = re.compile(r"[^:\s]+:(\S+)")


def is_distinctive(text: str, longest_word: int = 10) -> bool:
    """Tell whether a text is unlikely to turn up by chance, as a word or a small number may."""
    is_ordinary = len(text) <= longest_word and _WORD_OR_NUMBER.fullmatch(text)
    return len(text) >= MIN_LENGTH and not is_ordinary


def looks_random(text: str) -> bool:
    return len(_CLASS_CHANGE.findall(text)) >= max(3, len(text) // 6)


def private_parts(value: str) -> Iterator[str]:
    """Yield what must not be shown even alone: a DSN's password, say, but not its host."""
    value = value.strip()
    settings = _SETTING.findall(value)
    if value.startswith(("{", "[")) and (document := _parse_json(value)):
        yield from _parts_of_json("", document)
    elif bodies := _PEM.findall(value):
        yield from map(str.strip, bodies)
    elif url := _URL.fullmatch(value):
        user, password, host, rest = url.groups("")
        yield from _part_or_context(password, f"{user}:{password}@{host}")
        yield from _part_or_context(unquote(password), "")
        yield from _parts_of_settings(_SETTING.findall(rest))
        yield from filter(_is_token, [user, *re.split(r"[/?&=#]", rest)])
    elif len(settings) > 1:
        yield from _parts_of_settings(settings)
    elif token := _JWT.fullmatch(value):
        yield token[1]
    elif pair := _PAIR.fullmatch(value):
        yield from _part_or_context(pair[1], value)
        yield from filter(_is_token, value.split(":"))
    elif is_distinctive(value):
        yield value


def spellings(text: str) -> Iterator[str]:
    """Yield a text as it is, and as quoting and the common encodings write it."""
    raw = text.encode(errors="surrogateescape")
    yield from (text, repr(text)[1:-1], repr(raw)[2:-1], json.dumps(text)[1:-1], html.escape(text))
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw), raw.hex())
    # A host's name is written in lower case.
    yield from filter(is_distinctive, (text.lower(), text.upper()))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        # Inside a longer text, such as `user:secret`, it has three spellings. The letters at
        # their ends depend on the neighbours.
        for offset, shared in enumerate((0, 2, 3)):
            end = (offset + len(raw)) * 4 // 3
            yield encode(bytes(offset) + raw).decode()[shared:end]


def _is_token(text: str) -> bool:
    return len(text) >= 2 * MIN_LENGTH and looks_random(text)


def _part_or_context(part: str, context: str) -> Iterator[str]:
    """A password that is an ordinary word is recognised only by what stands round it."""
    if is_distinctive(part, longest_word=14):
        yield part
    elif part and is_distinctive(context):
        yield context


def _parts_of_settings(settings: list[tuple[str, str]]) -> Iterator[str]:
    for name, value in settings:
        if _names_a_secret(name, value):
            yield from _part_or_context(value, f"{name}={value}")


def _names_a_secret(name: str, value: str) -> bool:
    is_identifier = name.lower().endswith(("id", "url", "uri", "host", "email"))
    return is_secret_name(f"x_{name}") or (_is_token(value) and not is_identifier)


def _parse_json(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _parts_of_json(name: str, data: object) -> Iterator[str]:
    if isinstance(data, dict):
        for key, item in data.items():
            yield from _parts_of_json(key, item)
    elif isinstance(data, list):
        for item in data:
            yield from _parts_of_json(name, item)
    elif isinstance(data, str) and (_names_a_secret(name, data) or _URL.fullmatch(data)):
        yield from private_parts(data)
