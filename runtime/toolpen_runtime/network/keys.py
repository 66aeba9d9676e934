"""Sealed keys: putting one into a request in its placeholder's stead, and out of every reply."""

from __future__ import annotations

import base64
import binascii
import html
import json
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote_plus

from toolpen_sdk.access.grants import Seal

# A shorter text would also be found in innocent data.
MIN_SCRUBBED_LENGTH = 8

_MIN_PLACEHOLDER_LENGTH = 12

Headers = list[tuple[bytes, bytes]]


def make_placeholder(value: str) -> str:
    """Return what a tool gets in a key's stead. It is as long, so an echo keeps its length."""
    length = max(len(value.encode()), _MIN_PLACEHOLDER_LENGTH) if value else 0
    return f"sealed{secrets.token_hex(length)}"[:length]


@dataclass(frozen=True)
class SealedKey:
    seal: Seal
    placeholder: bytes
    value: bytes = field(repr=False)

    def put_in_target(self, target: bytes) -> bytes:
        """Return a request's path and query, with the key in the seal's query parameter."""
        if not self.seal.query or self.placeholder not in target:
            return target
        path, mark, query = target.partition(b"?")
        pairs = []
        for pair in query.split(b"&"):
            name, equals, text = pair.partition(b"=")
            if unquote_plus(name.decode("latin-1")) == self.seal.query and b";" not in text:
                text = text.replace(self.placeholder, quote(self.value, safe="").encode())
            pairs.append(name + equals + text)
        return path + mark + b"&".join(pairs)

    def put_in_header(self, name: bytes, text: bytes) -> bytes:
        """Return a header's value, with the key in it if that is the seal's header."""
        if name.lower() != self.seal.header.lower().encode():
            return text
        scheme, _, token = text.partition(b" ")
        if scheme.lower() == b"basic" and self.placeholder not in token:
            try:
                credentials = base64.b64decode(token.strip(), validate=True)
            except binascii.Error:
                return text
            if self.placeholder in credentials:
                credentials = credentials.replace(self.placeholder, self.value)
                return scheme + b" " + base64.b64encode(credentials)
        return text.replace(self.placeholder, self.value)


class Scrubber:
    """Takes keys out of a stream of bytes, wherever it is cut, and keeps the stream's length.

    A key becomes its placeholder again, so that a link to a next page still works. In an encoding
    in which the placeholder does not fit, it becomes as many `x`.
    """

    def __init__(self, keys: Iterable[SealedKey]) -> None:
        self._masks: dict[bytes, bytes] = {}
        self._values: list[bytes] = []
        self._tail = b""  # The end of the stream so far, if it may be the start of a key.
        self._tail_sent = 0
        for key in keys:
            if len(key.value) >= MIN_SCRUBBED_LENGTH:
                self._values.append(key.value)
                for spelling in _spellings(key.value):
                    self.add(spelling)
                self.add(key.value, key.placeholder)
                for quoted in _url_spellings(key.value) - {key.value}:
                    self.add(quoted, _quote_to_length(key.placeholder, len(quoted)))
        self._lasting_masks = self._masks

    def forget_added(self) -> None:
        """Forget what was added for one request, so that a long connection does not grow."""
        self._masks = self._lasting_masks

    def add(self, text: bytes, mask: bytes = b"") -> None:
        """Take this text out too."""
        if len(text) >= MIN_SCRUBBED_LENGTH:
            masks = {**self._masks, text: mask if len(mask) == len(text) else b"x" * len(text)}
            # The longest first, as it may hold a shorter one.
            self._masks = dict(sorted(masks.items(), key=lambda item: -len(item[0])))

    def scrub(self, data: bytes) -> bytes:
        """Return a whole text, such as a header's value, with no key in it."""
        for text, mask in self._masks.items():
            data = data.replace(text, mask)
        return data

    def feed(self, data: bytes) -> bytes:
        """Return what is safe to pass on so far. An end that may be a key's start is held back."""
        data, sent = self.scrub(self._tail + data), self._tail_sent
        start = min((_start_of_partial(data, text) for text in self._masks), default=len(data))
        self._tail = data[start:]
        # Any letter may start one of the many encodings, and a stream must not wait on that.
        is_chance = len(self._tail) == 1 and not any(
            value.startswith(self._tail) for value in self._values
        )
        end = len(data) if is_chance else max(start, sent)
        self._tail_sent = end - start
        return data[sent:end]

    def finish(self) -> bytes:
        """Return what was held back, once the stream has properly ended."""
        held = self._tail[self._tail_sent :]
        self._tail, self._tail_sent = b"", 0
        return held


def _start_of_partial(data: bytes, text: bytes) -> int:
    """Return where the longest end of `data` that is a start of `text` begins."""
    index = data.find(text[0], max(0, len(data) - len(text) + 1))
    while index >= 0 and not text.startswith(data[index:]):
        index = data.find(text[0], index + 1)
    return len(data) if index < 0 else index


def _spellings(value: bytes) -> Iterator[bytes]:
    """Yield a key in the encodings that services apply in passing."""
    text = value.decode()
    in_json = json.dumps(text)[1:-1]
    escaped = [
        in_json,
        in_json.replace("/", r"\/"),  # PHP
        in_json.replace("+", r"\u002B"),  # .NET
        in_json.replace("=", r"\u003d"),  # Gson
        html.escape(text),
        quote(quote(text, safe=""), safe=""),  # A link inside a link
    ]
    yield from (spelling.encode() for spelling in escaped)
    yield from (value.lower(), value.upper(), binascii.hexlify(value))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        # Inside a longer text it has three spellings, less the letters shared with its neighbours.
        for offset, shared in enumerate((0, 2, 3)):
            yield encode(bytes(offset) + value)[shared : (offset + len(value)) * 4 // 3]


def _url_spellings(value: bytes) -> set[bytes]:
    upper = {quote(value), quote(value, safe=""), quote_plus(value)}
    lower = {re.sub("%..", lambda escape: escape[0].lower(), text) for text in upper}
    return {text.encode() for text in upper | lower}


def _quote_to_length(placeholder: bytes, length: int) -> bytes:
    """Return a placeholder with as many of its letters percent-encoded as make up a length."""
    count = max(0, (length - len(placeholder)) // 2)
    return b"".join(b"%%%02X" % byte for byte in placeholder[:count]) + placeholder[count:]
