"""Finding comments and strings in any version of Python. `tokenize` knows only its own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = re.compile(r"""#[^\n]*|\"\"\"|'''|["']""")
_FORMATTED_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])$", re.IGNORECASE)
_IN_STRING = re.compile(r"""[\\{}"'\n]""")
_IN_FIELD = re.compile(r"""#[^\n]*|\"\"\"|'''|["'()\[\]{}:]|!(?!=)""")


class Token(NamedTuple):
    """A comment, or a string from its opening quote."""

    start: int
    end: int
    fields: tuple[tuple[int, int], ...] = ()
    """The spans of an f-string's expressions."""
    prefix: str = ""


def comments_and_strings(text: str) -> Iterator[Token]:
    position = 0
    while match := _OPENING.search(text, position):
        is_comment = match[0].startswith("#")
        token = Token(*match.span()) if is_comment else _string(text, match.start(), match[0])
        yield token
        position = token.end


def _string(text: str, start: int, quote: str) -> Token:
    formatted = _FORMATTED_PREFIX.search(text, max(start - 2, 0), start)
    prefix = formatted[0] if formatted else ""
    fields: list[tuple[int, int]] = []
    open_fields = 0
    position = start + len(quote)
    while match := _IN_STRING.search(text, position):
        character, position = match[0], match.end()
        if text.startswith(quote, match.start()):
            return Token(start, match.start() + len(quote), tuple(fields), prefix)
        if character == "\n" and len(quote) == 1 and not open_fields:
            return Token(start, match.start())
        if character == "\\":
            is_named = prefix and "r" not in prefix.lower() and text.startswith("N{", position)
            if is_named:
                position += 2
            elif text[position : position + 1] not in "{}":
                position += 1
        elif formatted and character == "{":
            if not open_fields and text.startswith("{", position):
                position += 1
            else:
                end = _expression_end(text, position)
                fields.append((position, end))
                position = end
                open_fields += 1
        elif character == "}" and open_fields:
            open_fields -= 1
    return Token(start, len(text))


def _expression_end(text: str, position: int) -> int:
    depth = 0
    while match := _IN_FIELD.search(text, position):
        found, position = match[0], match.end()
        if found[0] in "\"'":
            position = _string(text, match.start(), found).end
        elif not depth and found in "}:!":
            return match.start()
        else:
            depth += (found in "([{") - (found in ")]}")
    return len(text)
