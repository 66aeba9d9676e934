"""Text for messages. Other people's text stays text."""

import re

# GitHub Actions obeys `::name` at the start of a line, and wrapping can put any word there.
_LINE_COMMAND = re.compile(r"(?<!\S)::(?=[A-Za-z])")
# GitHub Actions, Azure Pipelines and TeamCity obey these anywhere in a line.
_INLINE_COMMAND = re.compile(r"(##(?:vso|teamcity)?)\[")

_JOINERS = "\u200c\u200d"
_HARMLESS_SPACES = "\n\t\xa0\u202f\u3000"


def printable(text: str) -> str:
    """Return text that is safe to show in a terminal or a CI log.

    Control and invisible characters are spelled out, and workflow commands are escaped. Line
    breaks and tabs stay.
    """
    if not text.isprintable():
        text = "".join(_printable_character(text, index) for index in range(len(text)))
    return escape_commands(text)


def escape_commands(text: str, *, is_json: bool = False) -> str:
    """Return text that a CI runner cannot take for a command such as `::error::` or `##[error]`.

    A backslash is added and nothing else changes. With `is_json`, the text parses to the same
    value as before.
    """
    if is_json:
        return _INLINE_COMMAND.sub(r"\1\\u005b", text)
    return _INLINE_COMMAND.sub(r"\1\\[", _LINE_COMMAND.sub(r"\\::", text))


def _printable_character(text: str, index: int) -> str:
    character = text[index]
    if character.isprintable() or character in _HARMLESS_SPACES:
        return character
    if character in _JOINERS and _joins_letters(text, index):
        return character
    return character.encode("unicode_escape").decode()


def _joins_letters(text: str, index: int) -> bool:
    """Tell whether a joiner is part of a word, as in Persian, Indic scripts and emoji."""
    neighbours = text[max(0, index - 1) : index] + text[index + 1 : index + 2]
    return (
        len(neighbours) == 2 and neighbours.isprintable() and not any(map(str.isascii, neighbours))
    )


def shorten(text: str, limit: int) -> str:
    """Cut a text to `limit` characters, ending in an ellipsis when something was cut."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
