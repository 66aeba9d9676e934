"""Joining paths and URLs, where a tainted piece can replace all that comes before it."""

from __future__ import annotations

from collections.abc import Iterable

from toolpen_lint.flow.domain.operations import concatenate, map_texts, union
from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    JOINED,
    PATH,
    URL,
    Taint,
)
from toolpen_lint.flow.domain.values import (
    Text,
    Value,
    literal,
    taints_of,
    texts_of,
)

SLASH = literal("/")


def join_path(pieces: Iterable[Value]) -> Value:
    """Join paths as `os.path.join` does: a tainted piece can be absolute, and replace the rest."""
    result, *others = pieces
    for piece in others:
        if type(piece) is Text and piece.prefix.startswith("/"):
            result = piece
            continue
        is_name = piece.tainted and all(taint.safe & PATH == PATH for taint in taints_of(piece))
        stays_resolved = is_name and all(text.resolved for text in texts_of(result))
        result = concatenate((result, SLASH, joined(piece, ABSOLUTE_PATH)))
        result = resolve(result) if stays_resolved else result
    return result


def resolve(path: Value) -> Value:
    """Return a path with no `..` left in it."""
    return map_texts(path, lambda text: Text(text.parts, resolved=True))


def join_address(base: Value, relative: Value) -> Value:
    """Join URLs as `urljoin` does: a tainted one can be absolute, and replace the base."""

    def join(text: Text) -> Value:
        return text if "://" in text.prefix else concatenate((base, SLASH, joined(text, URL)))

    return union(map(join, texts_of(relative)))


def joined(value: Value, sinks: int) -> Value:
    """Note that no text put before this value rules out some sinks."""
    return map_texts(value, lambda text: _joined(text, sinks))


def _joined(text: Text, sinks: int) -> Text:
    parts = list(text.parts)
    for index, part in enumerate(parts):
        if type(part) is not Taint:
            break
        parts[index] = Taint(part.source, part.safe | sinks << JOINED, part.form, part.trace)
    return Text(tuple(parts))
