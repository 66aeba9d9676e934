"""The links that were given to the model, as against those that it composed or had echoed back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

MAX_LINKS = 20_000
MAX_LINK_LENGTH = 2000
"""A longer link is read only in part, and so never counts as given."""
MAX_VALUES = 5_000
"""How many values of one result are searched. A link that is missed only costs a question."""
MAX_CHARACTERS = 1_000_000
MIN_ECHO_LENGTH = 4

LINK = re.compile(rf"(?i:https?://|\bwww\.)[^\s<>\"`\\]{{1,{MAX_LINK_LENGTH}}}")
# People leave the scheme out. A file's name looks the same, and anyone may register report.zip.
_BEFORE_BARE_HOST = re.compile(
    r"(?<![^\s(\"'<])(?=(?:[\w-]{1,63}\.){1,8}"
    r"(?:[a-z]{2,24}/|(?:com|org|net|edu|gov|io|dev|example)\b(?![\w.+-]*@|[.-]\w)))"
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}
# A link, an escape, a program or an encoding: text from which a tool could build a link.
_NOT_WORDS = re.compile(r"//|%[0-9A-Fa-f]{2}|&#|[\\|{]|\w\(|[A-Za-z0-9+=]{25}|(?:\d{2,3}\W++){8}")
_UNREAD = "//"
"""Stands for what was too large or too odd to look into, and so may be a link."""
_SAFE_MODULES = ("datetime", "decimal", "uuid")


def find_links(text: str) -> Iterator[str]:
    """Yield each link in a text, less the punctuation of the sentence around it."""
    for match in LINK.finditer(text):
        link = match[0].partition("](")[0]
        if len(link) > MAX_LINK_LENGTH:
            yield link
            continue
        while link[-1] in ".,;:!?'*" or _is_unopened(link):
            link = link[:-1]
        yield link


def _is_unopened(link: str) -> bool:
    last = link[-1]
    return last in _CLOSERS and link.count(last) > link.count(_CLOSERS[last])


def host_of(link: str) -> str:
    authority = re.split(r"[/?#]", link.split("://", 1)[-1], maxsplit=1)[0]
    return authority.rpartition("@")[2].partition(":")[0].lower()


def texts_in(value: object) -> Iterator[str]:
    """Yield the texts and numbers in a value, breadth first, up to MAX_VALUES of them."""
    queue: list[Any] = [value]
    for item in queue:
        if hasattr(item, "__dataclass_fields__") or hasattr(item, "__pydantic_fields__"):
            item = getattr(item, "__dict__", item)
        room = max(0, MAX_VALUES - len(queue))
        if isinstance(item, str):
            yield item
        elif isinstance(item, float) or (type(item) is int and item.bit_length() < 256):
            yield str(item)
        elif isinstance(item, Mapping | list | tuple | set):
            parts: Iterable[Any] = item
            if isinstance(item, Mapping):
                odd_keys = (key for key in islice(item, room) if not is_word(key))
                parts = chain(item.values(), odd_keys)
            queue += islice(parts, room)
            if len(item) > room // 2:
                yield _UNREAD
        elif type(item).__name__.endswith("Url"):
            yield str(item)
        elif not isinstance(item, bool | None) and type(item).__module__ not in _SAFE_MODULES:
            yield _UNREAD


def is_word(key: object) -> bool:
    return isinstance(key, str) and key.isidentifier()


class Links:
    def __init__(self) -> None:
        self._given: set[str] = set()
        self._in_task: set[str] = set()
        self._written: set[str] = set()
        """The letters and digits of each text that the model has passed to a tool."""
        self._written_length = 0
        self._may_be_stored = False
        """Whether the model may have left a link somewhere, for a later result to bring back."""

    def __contains__(self, link: str) -> bool:
        return _key(link) in self._given

    def is_in_task(self, link: str) -> bool:
        return _key(link) in self._in_task

    def add_from_task(self, task: str) -> None:
        self._in_task = set(map(_key, find_links(_BEFORE_BARE_HOST.sub("https://", task))))
        self._given |= self._in_task

    def add_from_result(self, result: object) -> None:
        for link in _links_in(result):
            self._add(link)

    def add_unless_dictated(self, result: object, arguments: object) -> None:
        """Add a result's links, unless they could be the model's own words coming back."""
        if self._may_be_stored or self._could_make_a_link(arguments):
            return
        for link in _links_in(result):
            if link not in self and not self._is_echo(link):
                self._add(link)

    def note_arguments(self, spec: ToolSpec, arguments: object, task: str) -> None:
        if self._may_be_stored:
            return
        for text in texts_in(arguments):
            if text not in task:
                written = _squashed(self._without_given(text[:MAX_CHARACTERS]))
                self._written.add(written)
                self._written_length += len(written)
        is_stored = not spec.hints.read_only and self._could_make_a_link(arguments)
        self._may_be_stored = is_stored or self._written_length >= MAX_CHARACTERS

    def _add(self, link: str) -> None:
        if len(self._given) < MAX_LINKS and len(link) <= MAX_LINK_LENGTH:
            self._given.add(_key(link))

    def _without_given(self, text: str) -> str:
        def blank(match: re.Match[str]) -> str:
            link = next(find_links(match[0]))
            return match[0].removeprefix(link) if link in self else match[0]

        return LINK.sub(blank, text)

    def _could_make_a_link(self, arguments: object) -> bool:
        texts = list(texts_in(arguments))
        if sum(map(len, texts)) > MAX_CHARACTERS:
            return True
        return any(_NOT_WORDS.search(self._without_given(text)) for text in texts)

    def _is_echo(self, link: str) -> bool:
        host, whole = _squashed(host_of(link).removeprefix("www.")), _squashed(link)
        return any(
            host in written or (len(written) >= MIN_ECHO_LENGTH and written in whole)
            for written in self._written
        )


def _links_in(result: object) -> Iterator[str]:
    room = MAX_CHARACTERS
    for text in texts_in(result):
        if "://" in text or "www." in text:
            for link in find_links(text[:room]):
                yield from {link, link.replace("&amp;", "&")}
            room = max(0, room - len(text))


def _key(link: str) -> str:
    return link.removeprefix("https://").removesuffix("/")


def _squashed(text: str) -> str:
    if "%" in text:
        from urllib.parse import unquote

        text = unquote(unquote(text))
    return re.sub(r"[\W_]+", "", text).casefold()
