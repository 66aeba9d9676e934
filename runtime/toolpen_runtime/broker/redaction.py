"""Keeping secrets' values out of results, errors and logs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from toolpen_runtime.cell.values import PngImage

# A shorter piece of an encoded or shortened secret would also match innocent text.
_SHORTEST_PIECE = 8
_ELLIPSIS = re.compile(r"\.\.\.|…")


class Redactor:
    """Replaces each secret, as it is and in the encodings that code applies in passing, with `[redacted NAME]`."""

    def __init__(self, secrets: Iterable[tuple[str, str]] = ()) -> None:
        self.secrets = frozenset((name, value) for name, value in secrets if value.strip())
        self._marks = {
            form: f"[redacted {name}]"
            for name, value in sorted(self.secrets)
            for form in _forms(value)
        }
        self._pattern = re.compile(
            "|".join(map(re.escape, sorted(self._marks, key=len, reverse=True)))
        )

    def text(self, text: str) -> str:
        if not any(form in text for form in self._marks):
            return text
        return self._pattern.sub(lambda found: self._marks[found[0]], text)

    def message(self, text: str) -> str:
        """Redact an error's text, where a library may have shortened a value and left a part of the secret."""
        pieces = _ELLIPSIS.split(text := self.text(text), maxsplit=100)
        if len(pieces) == 1 or not self.secrets:
            return text
        for name, value in self.secrets:
            mark = f"[redacted {name}]"
            for index, piece in enumerate(pieces):
                for size in range(min(len(value), len(piece)), _SHORTEST_PIECE - 1, -1):
                    if index < len(pieces) - 1 and piece.endswith(value[:size]):
                        piece = piece[:-size] + mark
                    if index and piece.startswith(value[-size:]):
                        piece = mark + piece[size:]
                pieces[index] = piece
        return "...".join(pieces)

    def value(self, value: Any) -> Any:
        """Redact a value of the kinds that cross a cell's boundary."""
        if not self.secrets:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(map(self.value, value))
        if isinstance(value, bytes) and not isinstance(value, PngImage):
            return self.text(value.decode(errors="surrogateescape")).encode(
                errors="surrogateescape"
            )
        if isinstance(value, int) and value.bit_length() > 4096:
            return value
        # A secret may have been parsed into a number or a UUID.
        return (
            value
            if value is None or isinstance(value, bool)
            else self._marks.get(str(value), value)
        )


def _forms(value: str) -> Iterator[str]:
    import base64
    import html
    import json
    from urllib.parse import quote, quote_plus

    raw = value.encode(errors="surrogateescape")
    yield from (
        value,
        value.strip(),
        repr(value)[1:-1],
        repr(raw)[2:-1],
        json.dumps(value)[1:-1],
        html.escape(value),
    )
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw))
    pieces = [
        raw.hex(),
        value.lower(),  # As a host's name is written.
        value.upper(),
        *(
            line.strip()
            for line in value.splitlines()
            if not line.startswith("-----") and len(line) > 15
        ),
    ]
    if password := re.fullmatch(r"[\w+.-]+://[^/:@]*:([^/]+)@.*", value):
        pieces.append(password[1])
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        pieces.append(encode(raw).decode())
        # Inside a longer text, such as `user:secret`, it has three spellings, less the letters shared with neighbours.
        for offset, shared in enumerate((0, 2, 3)):
            pieces.append(
                encode(bytes(offset) + raw).decode()[shared : (offset + len(raw)) * 4 // 3]
            )
    yield from (piece for piece in pieces if len(piece) >= _SHORTEST_PIECE)
