"""What a message could tell a stranger, through the links that its reader's program loads."""

from __future__ import annotations

import html
import re

from toolpen_runtime.broker.flows.links import LINK, Links, find_links

_HOST = r"(?:[\w-]{1,63}\.)"
_FILE_TYPES = "gz|bz2|xz|pdf|csv|txt|json|toml|ya?ml|docx?|xlsx?|pptx?|png|jpe?g|js|ts|html|log"
# Chat programs and phones need no scheme. With no path, only a subdomain can carry anything.
_BEFORE_BARE_LINK = re.compile(
    rf"(?<![\w.@/-])(?<!://)/*(?={_HOST}{{1,40}}[a-z]{{2,24}}(?::\d+)?[/?]\S"
    rf"|{_HOST}{{2,40}}(?!(?:{_FILE_TYPES})\b)[a-z]{{2,24}}\b(?![\w.+-]{{0,64}}@|[.-]\w))",
    re.IGNORECASE,
)
# In markup a link runs to its closing quote, past blanks, and a browser mends an odd spelling.
_TARGET = re.compile(
    r"""(?:\bhref\s*=\s*|\]\(\s*)("[^"]*|'[^']*|(?:[^\s>()]|\([^\s()]*\))+)""", re.IGNORECASE
)
_IMAGE = re.compile(
    r"!\[|<\w[^<]{0,2000}?\b(?:src|srcset|background|poster)\s*=|\burl\(", re.IGNORECASE
)


def doubt_about_content(text: str, links: Links) -> str | None:
    """Return how a text could reach a stranger by way of its reader, or None if it cannot."""
    if _IMAGE.search(text):
        return "holds an image, which loads unasked"  # A row of given ones can spell anything.
    # The text may be shown as HTML. An unescaped `&copy=` in a query is no entity there.
    text = re.sub(r"&#\w{1,16};?|&\w+;", lambda entity: html.unescape(entity[0]), text)
    text = text.replace("\\", "/")  # As a browser does.
    bare = _BEFORE_BARE_LINK.sub("https://", LINK.sub(" ", text))
    targets = [target.lstrip("\"'") for target in _TARGET.findall(text)]
    found = [*find_links(text), *find_links(bare), *targets]
    if not all(link in links for link in found):
        return "holds a link that the model composed"
    return None
