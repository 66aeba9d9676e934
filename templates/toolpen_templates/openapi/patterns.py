"""Making a short text that a regular expression is likely to match. The caller checks it."""

import re
import string
from collections.abc import Iterator

MAX_LENGTH = 1000

_TOKEN = re.compile(
    r"""
    (?P<group>\((?:\?:|\?P?<\w+>|\?[a-z]+:)?(?!\?))
    | (?P<end>\)) | (?P<bar>\|)
    | (?P<anchor>[$^]|\\[AbzZ]|\(\?[a-z]+\))
    | (?P<repeat>[*+?]|\{(?P<least>\d{0,9})(?P<comma>,?)(?P<most>\d{0,9})\})[?+]?
    | (?P<letter>\[\^?\]?(?:\\.|[^\]\\])*\]|\\x\w\w|\\u\w{4}|\\.|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_LETTERS = "a1A" + string.printable


def texts_for(pattern: str, min_length: int) -> Iterator[str]:
    """Yield texts that take each repetition of a valid pattern ever more often."""
    for repeats in (1, 0, 2, 4, 8, min_length // 2, min_length - 1, min_length):
        yield _first_alternative(_TOKEN.finditer(pattern), min(repeats, MAX_LENGTH))


def _first_alternative(tokens: Iterator[re.Match[str]], repeats: int) -> str:
    """Read to the end of a group, and return a text for its first alternative that has any."""
    alternatives: list[list[str]] = [[]]
    for token in tokens:
        pieces = alternatives[-1]
        if token["end"]:
            break
        if token["bar"]:
            alternatives.append([])
        elif token["group"]:
            pieces.append(_first_alternative(tokens, repeats))
        elif token["repeat"] and pieces:
            pieces[-1] = (pieces[-1] * _count(token, repeats))[:MAX_LENGTH]
        elif token["letter"]:
            pieces.append(_letter_for(token["letter"]))
    return next(filter(None, map("".join, alternatives)), "")[:MAX_LENGTH]


def _count(token: re.Match[str], repeats: int) -> int:
    if token["least"] is None:
        least, most = {"*": (0, MAX_LENGTH), "+": (1, MAX_LENGTH), "?": (0, 1)}[token["repeat"]]
    else:
        least = int(token["least"] or 0)
        most = int(token["most"] or MAX_LENGTH) if token["comma"] else least
    return min(max(least, repeats), most, MAX_LENGTH)


def _letter_for(source: str) -> str:
    try:
        matches = re.compile(source).fullmatch
    except re.error:  # Such as a reference to a group.
        return ""
    return next(filter(matches, _LETTERS + source), "")
