"""What the text before a taint rules out: a fixed host, say, or an open quote."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    JOINED,
    OPTION,
    PROGRAM,
    UNQUOTED,
    URL,
    URL_PATH,
    WHOLE,
    Taint,
)
from toolpen_lint.flow.domain.values import Part

_QUOTE = re.compile(r"""(?<!\\)['"`]""")
# As in `search: words`, which is no address. Out of other text, code may well pick one.
_SCHEME_LIKE = re.compile(r"(?!ur[il]|link)[a-z]+: ")


def ends_host(text: str) -> bool:
    """Return whether what follows this text in an address can no longer change the host."""
    text = text.removesuffix("//").replace("://", "", 1)
    return "/" in text or "?" in text or "#" in text


def positioned_taints(parts: Iterable[Part]) -> list[Taint]:
    """Return a text's taints, each made safe for what its place in the text rules out."""
    taints: list[Taint] = []
    safe, past_host, quote = 0, False, ""
    for part in parts:
        if isinstance(part, str):
            quote = _open_quote(quote, part)
            # An apostrophe in a comment upsets the count, but not what stands right before.
            is_quoted = quote or _opens_string(part)
            safe = safe | UNQUOTED if is_quoted else safe & ~UNQUOTED
            if part.startswith("@") and not past_host:  # What came before is a user's name.
                taints = [taint._replace(safe=taint.safe | URL) for taint in taints]
                safe &= ~URL
            past_host = past_host or ends_host(part)
            if part:
                safe |= OPTION
            if "?" in part or "#" in part or "&" in part:
                safe |= URL_PATH
            if part != "/" or taints:
                safe |= ABSOLUTE_PATH
            if " " in part or "://" in part:
                safe |= PROGRAM
            if part.endswith(": ") and _SCHEME_LIKE.fullmatch(part):
                safe |= URL | URL_PATH
            if past_host:
                safe |= URL
            elif "://" in part:
                safe &= ~URL
            continue
        if part is not None:
            gained = safe & ~(part.safe >> JOINED)
            taints.append(
                Taint(part.source, part.safe | gained, part.form, part.trace) if gained else part
            )
        # An unknown start is taken for a base URL. Derived taints stand in no order.
        if part is None or part.form == WHOLE:
            safe |= ABSOLUTE_PATH | URL | OPTION
        if part is None:  # It may end in a quote.
            safe |= UNQUOTED
    return taints


@lru_cache(maxsize=4096)
def _open_quote(before: str, text: str) -> str:
    """Return the quote that is open after some text, given the one that was open before it."""
    for quote in _QUOTE.findall(text):
        if not before:
            before = quote
        elif before == quote:
            before = ""
    return before


def _opens_string(text: str) -> bool:
    return text.rstrip("%*").endswith(("'", '"', "`", "["))
