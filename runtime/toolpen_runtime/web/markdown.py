"""Turning HTML into Markdown by a deadline, as on some pages both libraries take quadratic time."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter


def as_markdown(html: str, url: str, seconds: float) -> str:
    """Return Markdown, or bare text for a page that is too deep or too slow to convert.

    Raise TimeoutError if it cannot even be parsed in time.
    """
    deadline = time.monotonic() + seconds
    # Without an opening tag, Beautiful Soup warns of a page that looks like a path or like XML.
    soup = _Soup(f"<div>{html}", deadline)
    for tag in soup.find_all(["a", "img"]):
        attribute = "href" if tag.name == "a" else "src"
        link = tag.get(attribute)
        if isinstance(link, str):
            with suppress(ValueError):
                # A model can visit only a whole URL, and an inline image would fill its output.
                tag[attribute] = "" if link.startswith("data:") else urljoin(url, link)
    try:
        return str(_Converter(deadline).convert_soup(soup))
    except (RecursionError, TimeoutError):
        return soup.get_text("\n")


def _check(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise TimeoutError


class _Soup(BeautifulSoup):
    def __init__(self, html: str, deadline: float) -> None:
        self._deadline = deadline
        super().__init__(html, "html.parser")

    def handle_data(self, data: str) -> None:
        _check(self._deadline)
        super().handle_data(data)

    def endData(self, *arguments: Any, **options: Any) -> None:
        _check(self._deadline)  # Called for every tag and comment.
        super().endData(*arguments, **options)


class _Converter(MarkdownConverter):
    def __init__(self, deadline: float) -> None:
        super().__init__(heading_style=ATX)
        self._deadline = deadline

    def process_tag(self, *arguments: Any, **options: Any) -> Any:
        _check(self._deadline)
        return super().process_tag(*arguments, **options)  # type: ignore[misc]
