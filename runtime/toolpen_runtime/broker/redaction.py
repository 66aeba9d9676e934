"""Keeping secrets' values out of results, errors and logs, and leaving all else as it is."""

from __future__ import annotations

import copy
import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from toolpen_runtime.broker.secret_parts import (
    MIN_LENGTH,
    is_distinctive,
    looks_random,
    private_parts,
    spellings,
)
from toolpen_runtime.cell.values import Packed, PngImage, decode, encode
from toolpen_sdk.errors import ToolResultError
from toolpen_sdk.tables import table_type

_MIN_FRAGMENT = 12
_MIN_MESSAGE_SECRET = 4
# Long keys of one type begin alike, and hold their public half.
_LONG_KEY, _MIN_LONG_KEY_FRAGMENT = 200, 32
_ELLIPSES = ("...", "…")


class Redactor:
    """Replaces each secret, its private parts and their long fragments with `[redacted NAME]`."""

    def __init__(self, secrets: Iterable[tuple[str, str]] = ()) -> None:
        self.secrets = frozenset((name, value) for name, value in secrets if value.strip())
        self.ordinary: dict[str, str] = {}
        """The secrets that innocent data may equal, by name. They stay in results."""
        self._parts: dict[str, str] = {}
        self._names: dict[str, str] = {}
        for name, value in sorted(self.secrets):
            if not is_distinctive(value.strip()):
                self.ordinary[name] = value.strip()
                continue
            parts = [part for part in private_parts(value) if len(part) >= MIN_LENGTH]
            self._parts |= dict.fromkeys(parts, name)
            for text in (value.strip(), *parts):
                forms = (form for form in spellings(text) if len(form) >= MIN_LENGTH)
                self._names |= dict.fromkeys(forms, name)
        blocks = (block for part in self._parts for _, block in _blocks(part, _MIN_FRAGMENT))
        self._signs = [*dict.fromkeys(blocks), *self._names]

    def text(self, text: str) -> str:
        """Redact a result's text."""
        if not self._is_suspect(text):
            return text
        return _replace(text, self._find(text, _MIN_FRAGMENT))

    def message(self, text: str) -> str:
        """Redact an error or printed output, where hiding too much does less harm."""
        found = self._find(text, MIN_LENGTH)
        for name, value in self.ordinary.items():
            if len(value) >= _MIN_MESSAGE_SECRET:
                matches = re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text)
                found += [(*match.span(), name) for match in matches]
        return _replace(text, found)

    def value(self, value: Any) -> Any:
        """Return a result with its types kept: the very same object, if it holds no secret.

        Raises:
            ToolResultError: It holds a secret in a type that has no room for a mark.
        """
        if not self._names or value is None or type(value) in (bool, float, PngImage):
            return value
        if type(value) is str:
            return self.text(value)
        if isinstance(value, bytes | bytearray):
            text = value.decode(errors="surrogateescape")
            clean = self.text(text)
            return value if clean is text else type(value)(clean.encode(errors="surrogateescape"))
        if isinstance(value, dict):
            return self._dict(value)
        if isinstance(value, list | tuple | set | frozenset):
            items = [self.value(item) for item in value]
            rebuild = getattr(value, "_make", type(value))
            return value if _are_same(items, value) else rebuild(items)
        if type(value) is Packed:
            return self._packed(value)
        if table_type(value):  # A host tool's.
            packed = decode(encode(value), unpack=False)
            masked = self._packed(packed)
            return value if masked is packed else masked.unpack()
        if dataclasses.is_dataclass(value) or hasattr(value, "model_dump"):
            return self._record(value)
        return self._scalar(value)

    def _dict(self, value: dict[Any, Any]) -> dict[Any, Any]:
        keys, items = list(map(self.value, value)), list(map(self.value, value.values()))
        if _are_same(keys, value) and _are_same(items, value.values()):
            return value
        clean = copy.copy(value)
        clean.clear()
        for key, item in zip(keys, items, strict=True):
            is_taken = isinstance(key, str) and key in clean
            clean[f"{key} ({len(clean)})" if is_taken else key] = item
        return clean

    def _packed(self, table: Packed) -> Packed:
        parts = [self.value(table.layout), self.value(table.summary)]
        buffers = list(map(self._mask, table.buffers))
        if _are_same([*parts, *buffers], [table.layout, table.summary, *table.buffers]):
            return table
        return Packed(table.packed_type, parts[0], parts[1], buffers)

    def _mask(self, data: memoryview) -> memoryview:
        """Overwrite each secret with asterisks, as nothing in a table's buffers may move."""
        found = self._find(str(data, "latin-1"), _MIN_FRAGMENT, as_bytes=True)
        if not found:
            return data
        masked = bytearray(data)
        for start, end, _ in found:
            masked[start:end] = b"*" * (end - start)
        return memoryview(masked)

    def _record(self, record: Any) -> Any:
        if isinstance(record, type):
            return record
        if dataclasses.is_dataclass(record):
            fields = {one.name: getattr(record, one.name) for one in dataclasses.fields(record)}
        else:
            fields = dict(record)
        clean = self._dict(fields)
        if clean is fields:
            return record
        if hasattr(record, "model_copy"):
            return record.model_copy(update=clean)
        record = copy.copy(record)
        for name, item in clean.items():
            object.__setattr__(record, name, item)
        return record

    def _scalar(self, value: Any) -> Any:
        if isinstance(value, int) and value.bit_length() > 4096:
            return value
        text = str(value)
        clean = self.text(text)
        if clean is text:
            return value
        if isinstance(value, str | PurePath):
            return type(value)(clean)
        raise ToolResultError(
            "The tool ran, but its result was withheld: it holds a secret as a value of type "
            f"`{type(value).__name__}`."
        )

    def _is_suspect(self, text: str) -> bool:
        return len(text) >= MIN_LENGTH and any(map(text.__contains__, self._signs))

    def _find(
        self, text: str, shortest: int, *, as_bytes: bool = False
    ) -> list[tuple[int, int, str]]:
        """Return the start, end and name of each secret. With `as_bytes`, a character is a byte."""
        found = []
        for form, name in self._names.items():
            sought = form.encode(errors="surrogateescape").decode("latin-1") if as_bytes else form
            start = text.find(sought)
            while start >= 0:
                found.append((start, start + len(sought), name))
                start = text.find(sought, start + len(sought))
        for part, name in self._parts.items():
            found += [(start, end, name) for start, end in _fragments(text, part, shortest)]
        return found


def _blocks(part: str, shortest: int) -> Iterator[tuple[int, str]]:
    """Cut a part into blocks so small that any fragment worth hiding holds a whole one."""
    size = (_MIN_LONG_KEY_FRAGMENT if len(part) > _LONG_KEY else shortest) // 2
    for offset in range(0, len(part) - size + 1, size):
        yield offset, part[offset : offset + size]


def _fragments(text: str, part: str, shortest: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of a text that repeat too much of a secret to be chance."""
    for offset, block in _blocks(part, shortest):
        at = text.find(block)
        while at >= 0:
            shift = at - offset
            start, end = at, at + len(block)
            while start > max(shift, 0) and text[start - 1] == part[start - 1 - shift]:
                start -= 1
            while end < min(len(text), shift + len(part)) and text[end] == part[end - shift]:
                end += 1
            # A library that shortens a value for an error leaves its ends beside an ellipsis.
            has_ellipsis = text.startswith(_ELLIPSES, end) or text.endswith(_ELLIPSES, 0, start)
            was_shortened = shortest < _MIN_FRAGMENT and has_ellipsis
            if end - start >= shortest and (was_shortened or _is_telling(text[start:end], part)):
                yield start, end
            at = text.find(block, end)


def _is_telling(fragment: str, part: str) -> bool:
    """A public prefix, such as `github_pat_`, or a word of a passphrase tells nothing."""
    size = len(fragment)
    if len(part) > _LONG_KEY:
        return size >= _MIN_LONG_KEY_FRAGMENT
    is_much = size >= 24 or size >= max(16, len(part) / 2)
    return is_much or looks_random(fragment)


def _replace(text: str, found: list[tuple[int, int, str]]) -> str:
    if not found:
        return text
    pieces, done = [], 0
    for start, end, name in sorted(found, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += [text[done:start], f"[redacted {name}]"]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _are_same(new: Iterable[object], old: Iterable[object]) -> bool:
    return all(one is other for one, other in zip(new, old, strict=True))
